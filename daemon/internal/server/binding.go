package server

import (
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/view"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Session is the far end of a binding.
type Session interface {
	call.Peer
	ID() string
	// Changed gives the server as it now is. It never blocks.
	Changed(*Binding, Snapshot)
	// Stderr passes on what a wrapped server has written there. It never blocks.
	Stderr(text string)
	// Stake is the same for all its bindings for one entry.
	Stake() *Stake
}

// Terms are what a session binds with.
type Terms struct {
	// Entry has the session's own filters and pins.
	Entry plan.Server
	// Held keeps its calls in the queue.
	Held bool
}

// Binding joins one session to one server. Its methods never block, and take effect in the order called.
type Binding struct {
	Server  *Server
	session Session
	account *budget.Account

	// The rest belongs to the server's loop.
	terms  Terms
	source view.Source
	lane   lane
	uris   map[string]bool
	// awaitsCalls is set until the previous binding has handed its waiting calls on.
	awaitsCalls bool
	// successor takes the waiting calls once this binding has ended.
	successor *Binding
	ended     bool
}

// Bind adds a session. If it was bound to another server for that entry, its waiting calls come along, ahead of new ones.
func (s *Server) Bind(session Session, account *budget.Account, terms Terms, previous *Binding) *Binding {
	b := &Binding{Server: s, session: session, account: account, terms: terms, awaitsCalls: previous != nil, uris: map[string]bool{}}
	s.loop.Do(func() {
		if s.Launch != nil && s.Launch.Mode == config.PerSession {
			s.owner = b
		}
		s.join()
		s.bindings[b] = true
		b.publish(true)
		if s.left != nil {
			s.demand()
		}
		s.update()
	})
	if previous != nil {
		previous.Server.loop.Do(func() { previous.end(b) })
	}
	return b
}

// SetTerms applies a changed entry, or holds or releases the calls.
func (b *Binding) SetTerms(terms Terms) {
	b.Server.loop.Do(func() {
		b.terms = terms
		b.publish(true)
		b.resume()
	})
}

func (b *Binding) isHeld() bool { return b.terms.Held || b.awaitsCalls || b.ended }

func (b *Binding) resume() {
	if !b.isHeld() && b.lane.jobs.Len() > 0 {
		b.Server.demand()
		b.Server.send()
	}
}

// Unbind is for an entry that was removed. Its running calls may finish.
func (b *Binding) Unbind() { b.Server.loop.Do(func() { b.end(nil) }) }

// Leave is for a session that has ended. All its calls are cancelled.
func (b *Binding) Leave() {
	s := b.Server
	s.loop.Do(func() {
		b.ended = true
		for _, j := range s.calls.jobs {
			if j.binding == b {
				s.abort(j, call.Reply{Cancelled: true}, "the session has ended")
			}
		}
		b.end(nil)
	})
}

func (b *Binding) end(successor *Binding) {
	s := b.Server
	b.ended, b.successor = true, successor
	delete(s.bindings, b)
	if s.process != nil {
		b.session.Stake().lose(s.process, "was replaced, since its settings have changed")
	}
	b.handOn()
	for uri := range b.uris {
		b.unwatch(uri)
	}
	if p := s.connected(); p != nil {
		p.backend.Forget(b.session)
	}
	s.update()
}

// handOn moves the waiting calls of a binding that has ended.
func (b *Binding) handOn() {
	if b.awaitsCalls {
		return
	}
	s, successor := b.Server, b.successor
	var moved []job
	for _, j := range b.lane.all() {
		if successor == nil {
			s.finish(j, call.Unavailable("%s: was removed before the call could run", s.name))
		} else {
			s.remove(j)
			moved = append(moved, job{Call: j.Call, arrival: j.arrival, charged: j.charged})
		}
	}
	if successor != nil {
		successor.Server.loop.Do(func() { successor.takeOver(moved) })
	}
}

func (b *Binding) takeOver(moved []job) {
	// Backwards, each goes straight to the head of the lane.
	for _, j := range slices.Backward(moved) {
		b.Server.enqueue(b, &j)
	}
	if b.awaitsCalls = false; b.ended {
		b.handOn()
	}
	b.resume()
}

// Notify passes a client's notification on, if the server runs.
func (b *Binding) Notify(method string, params jsonrpc.Object) {
	b.Server.loop.Do(func() {
		if p := b.Server.connected(); p != nil {
			p.backend.Notify(method, params)
		}
	})
}

// AdmitLogs has a running server send log messages of that level.
func (b *Binding) AdmitLogs(level string) {
	b.Server.loop.Do(func() {
		if p := b.Server.connected(); p != nil {
			p.backend.AdmitLogs(level)
		}
	})
}
