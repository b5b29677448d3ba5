package server

import (
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/redact"
)

const (
	// refreshWait is how long a list that is being fetched again is waited for.
	refreshWait = time.Second
	// secretWait is how long a server is waited for whose secret is being looked up.
	secretWait = 2 * time.Second
)

// listNeed says whether a server is to start just to give its lists. It goes through these in order.
type listNeed int

const (
	undecided listNeed = iota
	scheduled          // it waits for its turn
	listing
	met
)

// lists is what a server lists, whether or not it runs.
type lists struct {
	// catalog is the running process's or else the stored one, and nil if there is neither.
	catalog, stored *catalog.Catalog
	loading         bool
	// asks is catalog.Catalog.Asks.
	asks bool
	need listNeed
	// mustRun marks a wrapped server that is of no use unless it runs.
	mustRun bool
	// awaitedSince is when the wait for a first catalog began.
	awaitedSince time.Time
	waiters      []listWaiter
	alarm        serial.Timer
	alarmAt      time.Time
}

func (s *Server) loadCatalog() {
	if stored := s.services.Catalogs.InUse(s.catalogKey); stored != nil {
		s.takeStored(stored)
		return
	}
	loaded := make(chan struct{})
	s.lists.loading, s.instance.After = true, append(s.instance.After, loaded)
	go func() {
		defer close(loaded)
		stored := s.services.Catalogs.Load(s.catalogKey)
		s.loop.Wait(func() {
			if s.lists.loading = false; stored != nil {
				s.takeStored(stored)
			}
			for b := range s.bindings {
				b.publish(true)
			}
			s.update()
		})
	}()
}

// takeStored takes a catalog from the disk, or from another server with the same key.
func (s *Server) takeStored(stored *catalog.Catalog) {
	l := &s.lists
	l.asks = l.asks || stored.Asks && s.calls.queue.windowed
	if stored.Build != s.entry.Launch.Build {
		return
	}
	if l.stored == nil {
		s.instance.Legacy = stored.Revision != call.ModernRevision
	}
	if l.stored = stored; s.process == nil || !s.process.listed {
		l.catalog = stored
	}
}

// store saves the process's catalog, unless one session's calls may have shaped what another would be shown.
func (s *Server) store() {
	p := s.process
	if p == nil || !p.listed || p.lists[catalog.Tools].failure != "" {
		return
	}
	saved := *p.catalog
	if p.used && (s.Launch.Mode == config.PerSession || s.Launch.Known) {
		if s.lists.stored == nil {
			return
		}
		saved = *s.lists.stored
	}
	if saved.Asks = s.lists.asks; p.backend.KnowsRoots() {
		saved.Lists[catalog.Resources] = catalog.List{}
	}
	s.lists.stored = s.services.Catalogs.Put(s.catalogKey, &saved, redact.New(s.Launch.Credentials))
	s.registry.shareCatalog(s, s.lists.stored)
	if s.awaitsFallback() {
		fallback := *s.client
		fallback.Revision = call.LegacyRevisions[0]
		s.services.Catalogs.Put(catalogKey(s.Launch, fallback), s.lists.stored, redact.New(s.Launch.Credentials))
	}
}

// awaitsFallback reports whether a modern client has met a wrapped legacy server, and so is about to send initialize.
func (s *Server) awaitsFallback() bool {
	return s.client.Modern() && s.lists.catalog.Revision != call.ModernRevision
}

// fallBackToStored forgets what a process that has ended had added, but for its resources.
func (s *Server) fallBackToStored(p *process) {
	if l := &s.lists; p.listed && l.stored != nil {
		if l.catalog = l.stored; !p.catalog.Lists[catalog.Resources].Equal(l.stored.Lists[catalog.Resources]) {
			l.catalog = l.stored.With(catalog.Resources, p.catalog.Lists[catalog.Resources])
		}
	}
}

// checkCatalog has a lazy server started just to list, if its catalog is missing or may be out of date.
func (s *Server) checkCatalog() {
	l, state := &s.lists, s.instance.State
	if s.Launch == nil || l.loading {
		return
	}
	if l.catalog != nil && s.process == nil && l.catalog.Build != s.entry.Launch.Build {
		if l.catalog, l.stored, l.awaitedSince = nil, nil, time.Now(); l.need == met {
			l.need = undecided
		}
	}
	switch {
	case l.need == listing && state.Goal != instance.List && state.Phase != instance.Starting:
		l.need = met
		s.registry.listed(s)
	case l.need != undecided || state.Goal != instance.Rest || len(s.bindings) == 0:
	case s.mustList():
		l.need = scheduled
		s.registry.schedule(s, l.catalog != nil)
	default:
		l.need = met
	}
	if s.Launch.Wrapped && !l.mustRun && l.catalog != nil && len(s.bindings) > 0 && !s.awaitsFallback() &&
		(len(l.catalog.Lists[catalog.Tools].Items) == 0 || l.catalog.Capabilities.Get("experimental").Object().Len() > 0) {
		l.mustRun = true
		s.instance.Handle(instance.Needed)
	}
}

func (s *Server) mustList() bool {
	if s.lists.catalog == nil {
		return s.instance.Phase != instance.Failed
	}
	return !s.Launch.Known && s.lists.stored != nil && !s.services.Catalogs.Confirmed(s.catalogKey)
}

// list is the server's turn to start for its lists. Another may have stored them meanwhile.
func (s *Server) list() {
	s.loop.Do(func() {
		if s.mustList() {
			s.instance.Handle(instance.ListsNeeded)
		}
		s.lists.need = listing
		s.update()
	})
}

// listWaiter is a session's request that needs a list.
type listWaiter struct {
	binding *Binding
	kind    catalog.Kind
	// patience is how long a first catalog is waited for, from the server's start.
	patience time.Duration
	// fresh also waits for a fetch that is under way.
	fresh bool
	done  func()
}

// AwaitCatalog calls done once the session has been given the server's catalog, or patience has run out, or the binding has ended.
func (b *Binding) AwaitCatalog(patience time.Duration, done func()) {
	b.Server.loop.Do(func() { b.Server.awaitList(listWaiter{binding: b, patience: patience, done: done}) })
}

// AwaitList is AwaitCatalog for one list, which a running server is asked for again if it may have changed. It wakes no server.
func (b *Binding) AwaitList(kind catalog.Kind, patience time.Duration, done func()) {
	s := b.Server
	s.loop.Do(func() {
		s.recheck(kind)
		s.awaitList(listWaiter{binding: b, kind: kind, patience: patience, fresh: true, done: done})
	})
}

func (s *Server) awaitList(w listWaiter) {
	left := s.timeLeft(w)
	if left <= 0 {
		w.done()
		return
	}
	s.lists.waiters = append(s.lists.waiters, w)
	if !s.lists.alarm.IsSet() || left < time.Until(s.lists.alarmAt) {
		s.lists.alarmAt = time.Now().Add(left)
		s.lists.alarm.Set(&s.loop, left, s.answerListWaiters)
	}
}

func (s *Server) answerListWaiters() {
	waiters := s.lists.waiters
	s.lists.waiters = nil
	s.lists.alarm.Stop()
	for _, w := range waiters {
		s.awaitList(w)
	}
}

func (s *Server) timeLeft(w listWaiter) time.Duration {
	l, state := &s.lists, s.instance.State
	switch {
	case w.binding.ended:
		return 0
	case s.Launch == nil && s.entry.Pending:
		return min(w.patience, secretWait) - time.Since(l.awaitedSince)
	case s.Launch == nil && s.entry.Launch != nil, l.loading:
		// Its successor, or its stored catalog, is a moment away.
		return time.Hour
	case l.catalog == nil && (state.Phase == instance.Starting || state.Phase == instance.Stopping) && (state.Failures == 0 || s.Launch.Wrapped):
		return w.patience - time.Since(state.StartedAt)
	case l.catalog == nil && l.need == scheduled:
		return w.patience - time.Since(l.awaitedSince)
	case w.fresh && s.process.isReady() && s.process.lists[w.kind].isAwaited():
		return refreshWait - time.Since(s.process.lists[w.kind].staleSince)
	}
	return 0
}
