package session

import (
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func (s *Session) legacyRequest(x *request) {
	switch x.method {
	case call.Ping:
		x.end(call.Done)
		return
	case call.Initialize:
		client := newLegacyClient(x.params.Get("protocolVersion").Text(), x.params.Get("capabilities"), x.params.Get("clientInfo"))
		client.Rest = x.params.Without("protocolVersion", "capabilities", "clientInfo").Raw().Clone()
		s.introduce(client)
		x.client = s.client
		s.describe(x)
		return
	}
	if !s.isLegacy() {
		// A script may skip the handshake; nothing depends on it.
		s.introduce(newLegacyClient("", "", ""))
	}
	if x.client = s.client; !s.initialized {
		s.confirmHandshake()
	}
	switch x.method {
	case call.SetLogLevel:
		s.setLogLevel(x, strings.Clone(x.params.Get("level").Text()))
	case call.Unsubscribe:
		s.unsubscribe(x.params.Get("uri").Text())
		x.end(call.Done)
	default:
		s.dispatch(x)
	}
}

func newLegacyClient(revision string, capabilities, info jsonrpc.Raw) *call.Client {
	client := &call.Client{Revision: call.LegacyRevisions[max(0, slices.Index(call.LegacyRevisions, revision))], Capabilities: jsonrpc.EmptyObject}
	if capabilities.IsObject() {
		client.Capabilities = capabilities.Clone()
	}
	if info.IsObject() {
		client.Info = info.Clone()
	}
	if client.Revision == mcp.ProtocolVersion20251125 {
		client.Tasks = call.CoreTasks
	}
	return client
}

func (s *Session) confirmHandshake() {
	s.initialized = true
	s.askForRootsEarly()
	s.placeQuestions()
}

// legacyReply fits a reply to the client, unless it comes from a wrapped server that speaks its revision.
func (s *Session) legacyReply(x *request, r call.Reply) call.Reply {
	if s.speaksAsWrapped(x.client) {
		return r
	}
	return downgrade(x.client.Revision, x.method, r)
}

func (s *Session) setLogLevel(x *request, level string) {
	if own := s.wrappedCatalog(); own != nil && own.Capabilities.Get("logging") == "" {
		x.end(call.MethodNotFound)
		return
	}
	if call.Severity(level) < 0 {
		x.refuse(jsonrpc.CodeInvalidParams, "unknown log level %q", level)
		return
	}
	changed := *s.client
	changed.LogLevel = level
	s.client = &changed
	s.saveState("")
	for _, rt := range s.routes {
		rt.binding.AdmitLogs(level)
	}
	x.end(call.Done)
}

// wantsLegacy reports whether a legacy client wants and knows a notification.
func wantsLegacy(client *call.Client, method string, params jsonrpc.Object) bool {
	switch method {
	case call.LogMessage:
		return admits(client.LogLevel, params)
	case call.TaskStatus, call.ElicitationDone:
		return client.Revision >= mcp.ProtocolVersion20251125
	}
	return true
}
