package server

import (
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
)

// Runs reports whether a call runs that was sent at such a time. It waits, so no loop may call it.
func (s *Server) Runs(matters func(sent time.Time) bool) (runs bool) {
	s.loop.Wait(func() {
		for _, j := range s.calls.jobs {
			runs = runs || !j.ticket.Waits() && matters(j.Sent)
		}
	})
	return runs
}

// Pause keeps the server's calls in their queue, or sends those that may go now. It waits, so no loop may call it.
func (s *Server) Pause(paused bool) {
	s.loop.Wait(func() {
		s.calls.paused = paused
		s.send()
	})
}

// FailRunning gives up all running calls, and ends the streams. It waits, so no loop may call it.
func (s *Server) FailRunning(failure call.Reply) {
	s.loop.Wait(func() {
		for _, j := range s.calls.jobs {
			if !j.ticket.Waits() {
				s.abort(j, failure, failure.Message())
			}
		}
		s.endStreams(nil, call.StreamEnd)
	})
}
