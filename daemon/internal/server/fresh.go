package server

import (
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/instance"
)

// A new session gets the server that a fresh start would give it, as far as no other session's state stands against that.

// firstStartPatience is how long a start may have taken before a new session does not join it. It doubles for each start in a row that is given up.
const firstStartPatience = 2 * time.Second

// welcome starts, wakes or replaces the process for a session that has just been bound.
func (s *Server) welcome(b *Binding) {
	s.tryAgain()
	switch p := s.process; {
	case b.terms.Asleep && s.policy().Sleeps && p == nil && s.left == nil:
		s.asleep = true
	case s.left != nil || s.asleep || s.startsWithSession() && p == nil:
		s.demand()
	case p == nil || p.link == nil || s.owner != nil || !b.terms.Since.After(p.startedAt) || s.instance.Phase == instance.Stopping:
	case b.terms.Entry.Launch.Stamps != p.stamps:
		b.avoids = p
		s.outdate("its program or .env file has changed")
	case b.terms.Since.Sub(p.spawnedAt) >= firstStartPatience<<s.redone:
		s.redoStart()
	}
}

// redoStart is for a wrapped server's start that may hang for a cause which is gone. No timeout would end it.
func (s *Server) redoStart() {
	if s.Launch.Wrapped && s.instance.Phase == instance.Starting && s.process != nil && s.process.link != nil {
		s.redone++
		s.replace("it had not started when a new session came")
	}
}

// farewell follows on the end of a binding. A start that only newer sessions wait for is one that their clients would have made again.
func (s *Server) farewell() {
	for b := range s.bindings {
		if s.process == nil || !b.terms.Since.After(s.process.startedAt) {
			return
		}
	}
	if len(s.bindings) > 0 {
		s.redoStart()
	}
}

// isTooOldFor reports whether the process must not serve the session. One with unfetched tasks, or that delivers events, has state, and so stays.
func (p *process) isTooOldFor(b *Binding) bool {
	return p.server.Launch.Renews && b.terms.Since.After(p.startedAt) && !b.terms.Entry.IsVisited() &&
		!p.delivers() && p.backend.TasksNeed(time.Second) <= 0
}

// renewForWaiting comes after the calls of older sessions have been sent, so that no stream of new sessions can starve them.
func (s *Server) renewForWaiting() {
	for j := range s.calls.queue.Heads() {
		if !j.binding.isHeld() && s.process.isTooOldFor(j.binding) {
			s.outdate("a session that is newer than it has called")
			return
		}
	}
}
