package server

import (
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/server/queue"
	"github.com/mcpmux/mcpmux/daemon/internal/view"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const settingsChanged = "was replaced, since its settings have changed"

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
	Entry *plan.Server
	// Held keeps its calls in the queue.
	Held bool
	// Since is when it began, and zero if it goes on from an earlier daemon. Asleep says that the server slept then.
	Since  time.Time
	Asleep bool
	// Client is nil while it has sent nothing but server/discover.
	Client *call.Client
}

// Binding joins one session to one server. Its methods never block, and take effect in the order called.
type Binding struct {
	Server  *Server
	session Session
	account *budget.Account

	// The rest belongs to the server's loop.
	terms    Terms
	source   view.Source
	lane     queue.Lane[*job]
	uris     map[string]bool
	logLevel string
	// avoids is the process whose program had changed when the session came.
	avoids *process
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
		if s.bindings[b] = true; s.process != nil {
			s.process.sessions++
		}
		s.endProbe(terms.Client)
		s.welcome(b)
		b.publish(true)
		s.touch()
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
		b.Server.endProbe(terms.Client)
		b.publish(true)
		b.resume()
	})
}

func (b *Binding) isHeld() bool { return b.terms.Held || b.awaitsCalls || b.ended }

func (b *Binding) resume() {
	if !b.isHeld() && !b.lane.IsEmpty() {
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
		b.session.Stake().lose(s.process, settingsChanged)
	}
	s.endStreams(b, call.StreamEnd)
	b.handOn()
	for uri := range b.uris {
		b.unwatch(uri)
	}
	if p := s.connected(); p != nil {
		p.backend.Forget(b.session)
	}
	s.farewell()
	s.touch()
}

// handOn moves the waiting calls of a binding that has ended.
func (b *Binding) handOn() {
	if b.awaitsCalls {
		return
	}
	s, successor := b.Server, b.successor
	var moved []*job
	for _, j := range b.lane.Waiting() {
		if successor == nil {
			s.finish(j, call.Unavailable("%s: was removed before the call could run", s.Name))
		} else {
			s.remove(j)
			moved = append(moved, newJob(j.Call, j.ticket.Arrival, j.charged))
		}
	}
	if successor != nil {
		successor.Server.loop.Do(func() { successor.takeOver(moved) })
	}
}

func (b *Binding) takeOver(moved []*job) {
	// Backwards, each goes straight to the head of the lane.
	for _, j := range slices.Backward(moved) {
		b.Server.enqueue(b, j)
	}
	if b.awaitsCalls = false; b.ended {
		b.handOn()
	}
	b.resume()
}

// mostUnsent bounds the notifications that wait for a server's start.
const mostUnsent = 64

// Notify passes a client's notification on. It wakes a server that sleeps, but starts none that is lazy.
func (b *Binding) Notify(method string, params jsonrpc.Object) {
	s := b.Server
	s.loop.Do(func() {
		if s.wake(); s.connected() != nil && s.instance.Phase != instance.Stopping {
			s.process.backend.Notify(method, params)
		} else if s.instance.Wanted() && method != call.RootsChanged && len(s.unsent) < mostUnsent {
			// A new process asks for the roots by itself.
			s.unsent = append(s.unsent, jsonrpc.Message{Method: method, Params: params})
		}
	})
}

// AdmitLogs has the server send log messages of that level, from this process and all later ones.
func (b *Binding) AdmitLogs(level string) {
	s := b.Server
	s.loop.Do(func() {
		b.logLevel = level
		if s.wake(); s.connected() != nil {
			s.process.backend.AdmitLogs(level)
		}
	})
}

func (s *Server) wake() {
	if s.asleep {
		s.demand()
	}
}
