package server

import (
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// A stream is a call that its server has answered with notifications, and keeps open. It is a subscription,
// and no slow call: it has no timeout, holds off an idle stop, and delays nothing else.

// Streaming implements backend.Events.
func (p *process) Streaming(c *call.Call) {
	s := p.server
	if j := s.calls.jobs[c]; j != nil {
		s.calls.queue.MarkAnswered(&j.ticket)
		s.conclude(j, call.Done)
		s.calls.streams[c] = j.binding
		s.whenNoneRuns()
		s.touch()
	}
}

// endStream reports whether the call was an open stream.
func (s *Server) endStream(c *call.Call, r call.Reply) bool {
	if s.calls.streams[c] == nil {
		return false
	}
	delete(s.calls.streams, c)
	if p := s.connected(); p != nil {
		p.backend.Cancel(c, "")
	}
	s.calls.lastUsed = time.Now()
	c.Session.Reply(c, r)
	s.touch()
	return true
}

// endStreams ends those of a binding, or with nil all. None is opened again here, since only its client knows what it has had.
func (s *Server) endStreams(of *Binding, r call.Reply) {
	for c, b := range s.calls.streams {
		if of == nil || b == of {
			s.endStream(c, r)
		}
	}
}

// noteWebhook takes the result of events/subscribe, after which the process delivers events by itself.
func (p *process) noteWebhook(result jsonrpc.Object) {
	until, err := time.Parse(time.RFC3339, result.Get("refreshBefore").Text())
	if err != nil {
		until = time.Now().AddDate(100, 0, 0)
	}
	if until.After(p.webhooksUntil) {
		p.webhooksUntil = until
	}
}

// delivers reports whether a client counts on the process for events.
func (p *process) delivers() bool {
	return p != nil && (len(p.server.calls.streams) > 0 || time.Now().Before(p.webhooksUntil))
}
