package session

import (
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/view"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Notify implements call.Peer.
func (rt *route) Notify(c *call.Call, method string, params jsonrpc.Object) {
	s := rt.session
	s.loop.Do(func() {
		if call.StreamOf(params) == call.OwnRequest {
			rt.notifyStream(s.byCall[c], method, params)
			return
		}
		if method == call.ResourceUpdated {
			rt.notifyUpdate(params)
			return
		}
		if method == call.TaskChanged {
			params = rt.exposeTaskResult(params)
		}
		if method != call.Progress {
			params = rt.exposeTaskIDs(params)
		}
		// What belongs to a call is passed on only while its request waits.
		if x := s.byCall[c]; c == nil || x != nil && x.id != "" {
			s.notify(x, method, params)
		}
	})
}

func (rt *route) notifyStream(x *request, method string, params jsonrpc.Object) {
	if x == nil || x.id == "" {
		return
	}
	if x.streams = true; x.method == call.StreamEvents {
		params = view.Occurrences(params, x.call.Params.Get("name"), x.params.Get("name"))
	}
	if rt.session.send(method, call.Retag(params, call.OwnRequest, x.id), x.id); rt.session.answered != nil {
		x.endStream()
	}
}

// isListened reports whether a modern client gets a notification only on a listen, or else not at all.
func isListened(method string) bool {
	return filterMembers[method] != "" || slices.Contains([]string{call.ResourceUpdated, call.TaskChanged, call.TaskStatus, call.LogMessage, call.Progress, call.ElicitationDone}, method)
}

// notify sends a notification that belongs to a request, or with nil to none, if the client wants it.
func (s *Session) notify(x *request, method string, params jsonrpc.Object) {
	switch {
	case x == nil && !s.merges() && s.client != nil && !isListened(method):
		s.send(method, params, "")
	case x == nil && !s.isLegacy():
		s.notifyListens(method, params)
	case x == nil || !x.client.Modern():
		var related jsonrpc.Raw
		if x != nil {
			related = x.id
		}
		if wantsLegacy(s.client, method, params) {
			s.send(method, params, related)
		}
	case method == call.LogMessage && (x.client.LogLevel == "" || !admits(x.client.LogLevel, params)):
	case method != call.Progress:
		s.send(method, params, x.id)
	default:
		// A retry has a token of its own, or none.
		if token := x.params.Get("_meta").Get("progressToken"); token != "" {
			s.send(method, params.With("progressToken", token), x.id)
		}
	}
}

func (s *Session) send(method string, params jsonrpc.Object, relatedRequest jsonrpc.Raw) {
	if m := (jsonrpc.Message{Method: method, Params: params}); !s.closed && s.excess(m) == nil {
		s.frontend.Send(m, relatedRequest)
	}
}

func admits(level string, logMessage jsonrpc.Object) bool {
	return call.Severity(logMessage.Get("level").Text()) >= call.Severity(level)
}
