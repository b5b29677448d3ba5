package server

import (
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
)

const (
	// secretWait is how long a server is waited for whose secret is being looked up.
	secretWait = 2 * time.Second
	// replacementWait is how long a new session's lists wait for the calls of an outdated process.
	replacementWait = 10 * time.Second
)

// listWaiter is a session's request that needs a list, or only the server's handshake.
type listWaiter struct {
	binding   *Binding
	kind      catalog.Kind
	handshake bool
	// patience is how long a first catalog is waited for, from the server's start.
	patience time.Duration
	done     func()
}

// AwaitHandshake calls done once the session has been given what the server says about itself, or patience has run out, or the binding has ended.
func (b *Binding) AwaitHandshake(patience time.Duration, done func()) {
	b.Server.loop.Do(func() { b.Server.await(listWaiter{binding: b, handshake: true, patience: patience, done: done}) })
}

// AwaitList is the same for one list, which a running server is asked for again if it may have changed.
func (b *Binding) AwaitList(kind catalog.Kind, patience time.Duration, done func()) {
	b.Server.loop.Do(func() {
		b.Server.recheck(kind)
		b.Server.await(listWaiter{binding: b, kind: kind, patience: patience, done: done})
	})
}

func (s *Server) await(w listWaiter) {
	s.lists.waiters = append(s.lists.waiters, w)
	s.touch()
}

func (s *Server) answerListWaiters(now time.Time) (due time.Time) {
	waiters := s.lists.waiters
	s.lists.waiters = nil
	for _, w := range waiters {
		if until := s.waitsUntil(w, now); until.After(now) {
			s.lists.waiters, due = append(s.lists.waiters, w), sooner(due, until)
			continue
		}
		if p := s.process; p != nil && !w.handshake {
			p.lists[w.kind] = p.lists[w.kind].Given()
		}
		w.done()
	}
	return due
}

func (s *Server) waitsUntil(w listWaiter, now time.Time) (until time.Time) {
	l, p, state := &s.lists, s.process, s.instance.State
	// Without stored lists, only the process that is coming can say what it has.
	lacks := l.catalog == nil || !s.storesLists() && state.Wanted()
	switch {
	case w.binding.ended:
	case s.Launch == nil && s.entry.Pending:
		return l.awaitedSince.Add(min(w.patience, secretWait))
	case s.Launch == nil && s.entry.Launch != nil, l.loading, state.Goal == instance.End:
		// Its successor, or its stored catalog, is a moment away.
		return now.Add(time.Hour)
	case p != nil && w.binding.avoids == p:
		return w.binding.terms.Since.Add(min(w.patience, replacementWait))
	case w.handshake && l.catalog == nil && (s.probe.refusal != "" || l.opened != nil && !w.binding.terms.Entry.Pin):
		// A server may not list until its client has answered a question, which that cannot before the handshake's end.
	case lacks && (state.Phase == instance.Starting || state.Phase == instance.Stopping) && (state.Failures == 0 || s.Launch.Wrapped):
		return state.StartedAt.Add(w.patience)
	case l.catalog == nil && l.need == scheduled:
		return l.awaitedSince.Add(w.patience)
	case !w.handshake && p.isReady():
		return p.lists[w.kind].AwaitedUntil()
	}
	return until
}
