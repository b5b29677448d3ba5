package session

import (
	"maps"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// filterMembers names the member of a listen's filter that asks for each notification.
var filterMembers = map[string]string{
	call.ToolsChanged:     "toolsListChanged",
	call.PromptsChanged:   "promptsListChanged",
	call.ResourcesChanged: "resourcesListChanged",
}

// listen is one open subscriptions/listen. Its exported fields are part of the resume state.
type listen struct {
	ID      jsonrpc.Raw `json:"id"`
	Methods []string    `json:"methods"`
	URIs    []string    `json:"uris"`

	// unconfirmed counts what the acknowledgement still waits for, and held is what waits for that.
	unconfirmed int
	held        map[jsonrpc.Raw]jsonrpc.Message
}

func (s *Session) listen(x *exchange) {
	filter := x.params.Get("notifications").Object()
	if !filter.IsObject() {
		x.refuse(jsonrpc.CodeInvalidParams, "%s needs notifications, an object", call.Listen)
		return
	}
	l := &listen{ID: x.id.Clone(), held: map[jsonrpc.Raw]jsonrpc.Message{}}
	for _, method := range slices.Sorted(maps.Keys(filterMembers)) {
		if filter.Get(filterMembers[method]) == jsonrpc.True {
			l.Methods = append(l.Methods, method)
		}
	}
	for _, uri := range filter.Get("resourceSubscriptions").Elements() {
		l.URIs = append(l.URIs, strings.Clone(uri.Text()))
	}
	uris := slices.Clone(l.URIs)
	l.unconfirmed = len(uris) + 1
	s.mu.Lock()
	s.listens[l.ID.Key()] = l
	s.mu.Unlock()

	for _, uri := range uris {
		params := jsonrpc.Object{}.With("uri", jsonrpc.String(uri))
		c := call.New(call.Subscribe, params, x.client, func(r call.Reply) { s.confirm(l, uri, r.Error == "") })
		s.router.Dispatch(c)
	}
	s.confirm(l, "", true)
}

// confirm takes the outcome of one subscription, and acknowledges the listen after the last.
func (s *Session) confirm(l *listen, uri string, granted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !granted {
		l.URIs = slices.DeleteFunc(l.URIs, func(other string) bool { return other == uri })
	}
	if l.unconfirmed--; l.unconfirmed > 0 || s.listens[l.ID.Key()] != l {
		return
	}
	filter := jsonrpc.EmptyObject.Object()
	for _, method := range l.Methods {
		filter = filter.With(filterMembers[method], jsonrpc.True)
	}
	if len(l.URIs) > 0 {
		uris := make([]jsonrpc.Raw, len(l.URIs))
		for n, uri := range l.URIs {
			uris[n] = jsonrpc.String(uri)
		}
		filter = filter.With("resourceSubscriptions", jsonrpc.Array(uris))
	}
	acknowledgement := jsonrpc.Message{Method: call.Acknowledged, Params: l.tag(jsonrpc.Object{}).With("notifications", filter.Raw())}
	// From this frame on the listen lives in the resume state, not among the shim's requests.
	s.out.add(acknowledgement.Size(), func(f *Frame) {
		f.Messages, f.Settled, f.ResumeState = acknowledgement.AppendLine(f.Messages), append(f.Settled, l.ID.Bytes()), s.resumeState()
	})
	for _, m := range l.held {
		s.notify(m.Method, m.Params)
	}
	l.held = nil
}

func (l *listen) tag(params jsonrpc.Object) jsonrpc.Object {
	return call.WithMeta(params, mcp.MetaKeySubscriptionID, l.ID)
}

// notifyListens sends a notification on each listen that asked for it. The lock is held.
func (s *Session) notifyListens(method string, params jsonrpc.Object) {
	uri := params.Get("uri")
	covers := func(subscribed string) bool { return call.Covers(subscribed, uri.Text()) }
	for _, l := range s.listens {
		switch {
		case !slices.Contains(l.Methods, method) && (method != call.ResourceUpdated || !slices.ContainsFunc(l.URIs, covers)):
		case l.unconfirmed > 0:
			l.held[jsonrpc.Raw(method)+uri] = jsonrpc.Message{Method: method, Params: l.tag(params)}
		default:
			s.notify(method, l.tag(params))
		}
	}
}

func (s *Session) endListen(id jsonrpc.Raw) {
	s.mu.Lock()
	l := s.listens[id.Key()]
	s.mu.Unlock()
	if l == nil {
		return
	}
	var unwanted []string
	s.remember(func() {
		delete(s.listens, id.Key())
		unwanted = slices.Clone(l.URIs)
		for _, other := range s.listens {
			unwanted = slices.DeleteFunc(unwanted, func(uri string) bool { return slices.Contains(other.URIs, uri) })
		}
	})
	for _, uri := range unwanted {
		s.router.Unsubscribe(uri)
	}
}
