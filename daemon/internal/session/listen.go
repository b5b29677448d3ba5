package session

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// filterMembers names the member of a listen's filter that asks for each notification.
var filterMembers = map[string]string{
	call.ToolsChanged:     "toolsListChanged",
	call.PromptsChanged:   "promptsListChanged",
	call.ResourcesChanged: "resourcesListChanged",
	call.EventsChanged:    "eventsListChanged",
}

// refused takes the place of a URI or task of a listen until that is acknowledged.
const refused = ""

// listen is one open subscriptions/listen. Its exported fields are part of the resume state.
type listen struct {
	ID      jsonrpc.Raw `json:"id"`
	Methods []string    `json:"methods"`
	URIs    []string    `json:"uris"`
	// tasks do not outlive a daemon.
	tasks []string

	// unconfirmed counts what the acknowledgement still waits for, and held is what waits for that.
	unconfirmed int
	held        map[jsonrpc.Raw]jsonrpc.Message
}

func (s *Session) listen(x *request) {
	filter := x.params.Get("notifications").Object()
	if !filter.IsObject() {
		x.refuse(jsonrpc.CodeInvalidParams, "%s needs notifications, an object", call.Listen)
		return
	}
	// What the gateway does not know, only the server can answer. Another session's task must not be named to it.
	unknown := filter.Without(slices.Collect(maps.Values(filterMembers))...).Without("resourceSubscriptions", "taskIds").Len() > 0
	if unknown && s.passesToModern() && (filter.Get("taskIds") == "" || s.routes[0].terms.Entry.Mode == config.PerSession) {
		x.forward(s.routes[0], &call.Call{Params: x.params})
		return
	}
	l := &listen{ID: x.id, held: map[jsonrpc.Raw]jsonrpc.Message{}}
	for _, method := range slices.Sorted(maps.Keys(filterMembers)) {
		if filter.Get(filterMembers[method]) == jsonrpc.True {
			l.Methods = append(l.Methods, method)
		}
	}
	l.URIs, l.tasks = textsOf(filter.Get("resourceSubscriptions")), textsOf(filter.Get("taskIds"))
	l.unconfirmed = len(l.URIs) + len(l.tasks) + 1
	s.listens[l.ID.Key()] = l
	// It gets no response, and lives on as a listen.
	x.end(call.Reply{Cancelled: true})

	request := func(method, member string, values []string) {
		for n, value := range values {
			s.subrequest(x.client, method, member, value, func(r call.Reply) {
				if !r.Result.Exists() {
					values[n] = refused
				}
				s.confirm(l)
			})
		}
	}
	request(call.Subscribe, "uri", l.URIs)
	request(call.Listen, "taskId", l.tasks)
	s.confirm(l)
}

func (s *Session) passesToModern() bool {
	if s.merges() || len(s.routes) == 0 {
		return false
	}
	own := cmp.Or(s.routes[0].snapshot.Catalog, s.routes[0].snapshot.Opened)
	return own == nil && s.wraps() || own != nil && own.Revision == call.ModernRevision
}

func textsOf(array jsonrpc.Raw) (all []string) {
	for _, element := range array.Elements() {
		all = append(all, strings.Clone(element.Text()))
	}
	return all
}

// array is absent if there are no texts.
func array(texts []string) jsonrpc.Raw {
	if len(texts) == 0 {
		return ""
	}
	elements := make([]jsonrpc.Raw, len(texts))
	for n, text := range texts {
		elements[n] = jsonrpc.String(text)
	}
	return jsonrpc.Array(elements)
}

// confirm counts one thing as settled, and acknowledges the listen after the last.
func (s *Session) confirm(l *listen) {
	if l.unconfirmed--; l.unconfirmed > 0 || s.listens[l.ID.Key()] != l || s.closed {
		return
	}
	isRefused := func(value string) bool { return value == refused }
	l.URIs, l.tasks = slices.DeleteFunc(l.URIs, isRefused), slices.DeleteFunc(l.tasks, isRefused)
	filter := jsonrpc.EmptyObject.Object()
	for _, method := range l.Methods {
		filter = filter.With(filterMembers[method], jsonrpc.True)
	}
	filter = filter.With("resourceSubscriptions", array(l.URIs)).With("taskIds", array(l.tasks))
	s.send(call.Acknowledged, l.tag(jsonrpc.Object{}).With("notifications", filter.Raw()), l.ID)
	s.saveState(l.ID)
	for _, m := range l.held {
		s.send(m.Method, m.Params, l.ID)
	}
	l.held = nil
}

func (l *listen) tag(params jsonrpc.Object) jsonrpc.Object {
	return call.WithMeta(params, mcp.MetaKeySubscriptionID, l.ID)
}

func (l *listen) wants(method string, params jsonrpc.Object) bool {
	switch method {
	case call.ResourceUpdated:
		updated := params.Get("uri").Text()
		return slices.ContainsFunc(l.URIs, func(uri string) bool { return uri != refused && call.Covers(uri, updated) })
	case call.TaskChanged:
		return slices.Contains(l.tasks, params.Get("taskId").Text())
	}
	return slices.Contains(l.Methods, method)
}

// notifyListens sends a notification on each listen that asked for it.
func (s *Session) notifyListens(method string, params jsonrpc.Object) {
	for _, l := range s.listens {
		switch {
		case !l.wants(method, params):
		case l.unconfirmed > 0:
			l.held[jsonrpc.Raw(method)+params.Get("uri")+params.Get("taskId")] = jsonrpc.Message{Method: method, Params: l.tag(params)}
		default:
			s.send(method, l.tag(params), l.ID)
		}
	}
}

func (s *Session) endListen(id jsonrpc.Raw) {
	l := s.listens[id.Key()]
	if l == nil {
		return
	}
	delete(s.listens, id.Key())
	s.saveState("")
	wanted := map[string]bool{}
	for _, other := range s.listens {
		for _, uri := range other.URIs {
			wanted[uri] = true
		}
	}
	for _, uri := range l.URIs {
		if !wanted[uri] {
			s.unsubscribe(uri)
		}
	}
}
