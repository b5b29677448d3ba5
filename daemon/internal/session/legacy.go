package session

import (
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// legacyState is what a client that opened with initialize has set up.
type legacyState struct {
	// ready is set once it has confirmed the handshake, or gone on to a request.
	ready bool
	// early holds the questions that wait for it to be ready.
	early      []jsonrpc.Message
	asked      map[jsonrpc.Raw]func(call.Reply)
	subscribed map[string]bool
}

func (s *Session) legacyRequest(x *exchange, m jsonrpc.Message) {
	switch m.Method {
	case call.Ping:
		x.reply(call.Done)
		return
	case call.Initialize:
		s.initialize(x, m.Params)
		return
	}
	if x.revision, x.client = s.agreed(); x.revision == "" {
		// A script may skip the handshake; nothing depends on it.
		s.greetLegacy(call.LegacyRevisions[0], "", "")
		x.revision, x.client = s.agreed()
	}
	s.initialized()
	switch m.Method {
	case call.SetLogLevel:
		s.setLogLevel(x, strings.Clone(m.Params.Get("level").Text()))
	case call.Subscribe:
		uri := strings.Clone(m.Params.Get("uri").Text())
		x.start(m.Method, m.Params, func(r call.Reply) call.Reply {
			if r.Result.Exists() {
				s.remember(func() { s.legacy.subscribed[uri] = true })
			}
			return r
		})
	case call.Unsubscribe:
		uri := m.Params.Get("uri").Text()
		s.remember(func() { delete(s.legacy.subscribed, uri) })
		s.router.Unsubscribe(uri)
		x.reply(call.Done)
	default:
		x.start(m.Method, m.Params, nil)
	}
}

func (s *Session) agreed() (revision string, client *call.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.revision, s.client
}

func (s *Session) initialize(x *exchange, params jsonrpc.Object) {
	revision := strings.Clone(params.Get("protocolVersion").Text())
	if !slices.Contains(call.LegacyRevisions, revision) {
		revision = call.LegacyRevisions[0]
	}
	s.greetLegacy(revision, params.Get("capabilities"), params.Get("clientInfo"))
	x.revision, x.client = s.agreed()
	x.start(call.Discover, jsonrpc.Object{}, func(r call.Reply) call.Reply {
		if r.Result.Exists() {
			result := jsonrpc.Object{}.With("protocolVersion", jsonrpc.String(revision))
			for name, value := range r.Result.All() {
				result = result.With(name, value)
			}
			r.Result = result
		}
		return r
	})
}

func (s *Session) greetLegacy(revision string, capabilities, info jsonrpc.Raw) {
	client := &call.Client{Capabilities: jsonrpc.EmptyObject, ObjectOutputOnly: true}
	if capabilities.IsObject() {
		client.Capabilities = capabilities.Clone()
	}
	if info.IsObject() {
		client.Info = info.Clone()
	}
	if revision == mcp.ProtocolVersion20251125 {
		client.Tasks = call.CoreTasks
	}
	s.router.Greet(client)
	s.remember(func() { s.revision, s.client = revision, client })
}

func (s *Session) setLogLevel(x *exchange, level string) {
	if call.Severity(level) < 0 {
		x.refuse(jsonrpc.CodeInvalidParams, "unknown log level %q", level)
		return
	}
	s.remember(func() { s.client = withLogLevel(s.client, level) })
	s.router.AdmitLogs(level)
	x.reply(call.Done)
}

func withLogLevel(client *call.Client, level string) *call.Client {
	changed := *client
	changed.LogLevel = level
	return &changed
}

// notifyLegacy sends a notification if the client wants and knows it. The lock is held.
func (s *Session) notifyLegacy(method string, params jsonrpc.Object) {
	switch method {
	case call.LogMessage:
		if !admits(s.client.LogLevel, params) {
			return
		}
	case call.TaskStatus, call.ElicitationDone:
		if s.revision < mcp.ProtocolVersion20251125 {
			return
		}
	}
	s.notify(method, params)
}
