package server

import (
	"cmp"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// A probe is the time in which a client has sent only server/discover to a server of its own.
// If that refuses, the same process is to get the client's initialize, as it would without the gateway.
type probe struct {
	// fallback is nil if there is no probe, or no longer.
	fallback *backend.Fallback
	refusal  jsonrpc.Raw
}

func (p *probe) begin(s *Server) {
	p.fallback = backend.NewFallback(func(refusal jsonrpc.Raw) {
		if p.fallback != nil {
			p.refusal = cmp.Or(refusal, call.MethodNotFound.Error)
			s.touch()
		}
	})
}

// endProbe takes the client as it has turned out to be, or nil while it has yet to.
func (s *Server) endProbe(client *call.Client) {
	if s.probe.fallback == nil || client == nil {
		return
	}
	s.client, _ = Client{Client: client}.declaredTo(s.Launch)
	s.probe.fallback.Settle(s.client)
	s.probe = probe{}
}
