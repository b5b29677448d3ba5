package session

import (
	"cmp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// A wrapped server's session answers with what that server has said.

// wrappedCatalog is nil unless the session wraps a server whose handshake is known.
func (s *Session) wrappedCatalog() *catalog.Catalog {
	if !s.wraps() || len(s.routes) == 0 {
		return nil
	}
	return cmp.Or(s.routes[0].snapshot.Catalog, s.routes[0].snapshot.Opened)
}

// speaksAsWrapped reports whether a legacy client has agreed on the wrapped server's own revision, so that nothing needs translating.
func (s *Session) speaksAsWrapped(client *call.Client) bool {
	own := s.wrappedCatalog()
	return own != nil && own.Revision <= client.Revision
}

// describeAsWrapped reports whether it has answered the handshake.
func (s *Session) describeAsWrapped(x *request) bool {
	own := s.wrappedCatalog()
	switch {
	case own == nil && s.wraps() && len(s.routes) > 0 && x.client.Modern() && s.routes[0].snapshot.Refusal != "":
		x.end(call.Reply{Error: s.routes[0].snapshot.Refusal})
		return true
	case own == nil:
		if !s.hasFailed() {
			return false
		}
		x.end(call.Unavailable("%s: %s", s.routes[0].name, s.routes[0].snapshot.LastError))
		s.showFailure(true)
		return true
	case x.client.Modern() && own.Revision != call.ModernRevision:
		// The client falls back to initialize, as it would without the gateway.
		x.end(call.Reply{Error: cmp.Or(own.DiscoverError, call.MethodNotFound.Error)})
		return true
	case !x.client.Modern() && own.Revision == call.ModernRevision:
		return false
	}
	result := s.routes[0].snapshot.Carried(own, own.Result.Object())
	if shown := s.routes[0].snapshot; shown.Catalog != nil && shown.Instructions() != own.Instructions {
		result = result.Without("instructions")
	}
	if !x.client.Modern() {
		result = result.With("protocolVersion", jsonrpc.String(min(own.Revision, x.client.Revision)))
	}
	x.end(call.Reply{Result: result})
	return true
}

// refuseListAsWrapped reports whether it has answered the request for a list that the server does not have.
func (s *Session) refuseListAsWrapped(x *request, kind catalog.Kind) bool {
	own := s.wrappedCatalog()
	switch {
	case own == nil && s.hasFailed():
		s.showFailure(false)
		x.end(call.Unavailable("%s: %s", s.routes[0].name, s.routes[0].snapshot.LastError))
	case own == nil || len(own.Lists[kind].Items) > 0 || own.Declares(kind) && own.Lists[kind].Refusal == "":
		return false
	default:
		x.end(call.Reply{Error: cmp.Or(own.Lists[kind].Refusal, call.MethodNotFound.Error)})
	}
	return true
}

func (s *Session) hasFailed() bool {
	return s.wraps() && len(s.routes) > 0 && s.routes[0].snapshot.State == instance.Failed
}

// showFailure puts a failed start where the client would have shown it: on stderr and, if that is fatal, in the exit status.
func (s *Session) showFailure(fatal bool) {
	if !s.hasFailed() || s.routes[0].snapshot.Fault == s.shownFault && !fatal {
		return
	}
	s.shownFault = s.routes[0].snapshot.Fault
	status := 0
	if fatal {
		status = max(1, s.shownFault.ExitStatus)
	}
	rt, text := s.routes[0], s.shownFault.Stderr
	if text == "" {
		text = "mcpmux: " + rt.name + ": " + s.shownFault.Text + "\n"
	} else if rt.heardStderr || s.Options.Parent != nil && rt.terms.Entry.Mode == config.PerSession {
		text = ""
	}
	rt.heardStderr = false
	s.frontend.ShowStderr(text, status)
}

// Stderr implements server.Session. Only the client that has the server in its own config would have got it.
func (rt *route) Stderr(text string) {
	s := rt.session
	s.loop.Do(func() {
		if s.wraps() && !s.closed {
			rt.heardStderr = true
			s.frontend.ShowStderr(text, 0)
		}
	})
}
