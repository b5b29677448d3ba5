package session

import (
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	resultComplete    = `"` + jsonrpc.Raw(mcp.ResultTypeComplete) + `"`
	supportedVersions = `["` + call.ModernRevision + `"]`
)

func (s *Session) modernRequest(x *request, meta jsonrpc.Object) {
	if fault := checkMeta(meta); fault != nil {
		x.end(call.Reply{Error: fault.Raw()})
		return
	}
	x.client = s.modernClient(meta)
	s.endProbing(x.method != call.Discover)
	// What says who the client is travels beside the call, not in it.
	if meta = meta.Without(mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientCapabilities, mcp.MetaKeyClientInfo, mcp.MetaKeyLogLevel); meta.Len() > 0 {
		x.params = x.params.With("_meta", meta.Raw())
	} else {
		x.params = x.params.Without("_meta")
	}
	switch x.method {
	case call.Initialize, call.Ping, call.SetLogLevel, call.Subscribe, call.Unsubscribe:
		x.refuse(jsonrpc.CodeMethodNotFound, "revision %s has no method %s", call.ModernRevision, x.method)
	case call.Discover:
		s.describe(x)
	case call.Listen:
		s.listen(x)
	default:
		// Any other requestState is a modern server's own, or is refused on its way to a legacy one.
		if parked := s.parked[x.params.Get("requestState").Text()]; parked != nil {
			parked.retry(x)
		} else {
			s.dispatch(x)
		}
	}
}

func checkMeta(meta jsonrpc.Object) *jsonrpc.Error {
	version, level := meta.Get(mcp.MetaKeyProtocolVersion), meta.Get(mcp.MetaKeyLogLevel)
	switch {
	case !version.IsString():
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "_meta must have %s", mcp.MetaKeyProtocolVersion)
	case version.Text() != call.ModernRevision:
		return &jsonrpc.Error{
			Code: mcp.UNSUPPORTED_PROTOCOL_VERSION, Message: "Unsupported protocol version",
			Data: `{"supported":` + supportedVersions + `,"requested":` + version + `}`,
		}
	case !meta.Get(mcp.MetaKeyClientCapabilities).IsObject():
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "_meta must have %s", mcp.MetaKeyClientCapabilities)
	case level != "" && call.Severity(level.Text()) < 0:
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "unknown log level %s", level)
	}
	return nil
}

// modernClient returns who a request is from, which is nearly always who the last one was from.
func (s *Session) modernClient(meta jsonrpc.Object) *call.Client {
	capabilities, info, level := meta.Get(mcp.MetaKeyClientCapabilities), meta.Get(mcp.MetaKeyClientInfo), meta.Get(mcp.MetaKeyLogLevel).Text()
	last := s.client
	if last != nil && last.Modern() && last.Capabilities == capabilities && last.Info == info && last.LogLevel == level {
		return last
	}
	client := newModernClient(capabilities.Clone(), info.Clone())
	client.LogLevel = strings.Clone(level)
	if last == nil {
		s.introduce(client)
	} else if last.Modern() {
		s.client = client
		s.saveState("")
	}
	return client
}

func newModernClient(capabilities, info jsonrpc.Raw) *call.Client {
	client := &call.Client{Capabilities: capabilities, Info: info}
	if capabilities.Get("extensions", call.TasksExtension) != "" {
		client.Tasks = call.ExtensionTasks
	}
	return client
}

// modernReply adds what the revision requires and a legacy server does not send, and replaces the codes that it forbids.
func modernReply(method string, r call.Reply) call.Reply {
	if r.Error != "" {
		switch r.Code() {
		case mcp.RESOURCE_NOT_FOUND:
			r.Error = r.Error.Object().With("code", jsonrpc.Int(jsonrpc.CodeInvalidParams)).Raw()
		case mcp.URL_ELICITATION_REQUIRED:
			r.Error = r.Error.Object().With("code", jsonrpc.Int(jsonrpc.CodeInternalError)).Raw()
		}
		return r
	}
	r.Result = r.Result.WithDefault("resultType", resultComplete)
	switch method {
	case call.Discover, call.ListTools, call.ListPrompts, call.ListResources, call.ListTemplates, call.ReadResource, call.ListSkills, call.GetSkill, call.ReadDirectory:
		if r.Result.Get("resultType") == resultComplete {
			// A list is one user's, and a saved config can change it at any moment.
			r.Result = r.Result.WithDefault("ttlMs", "0").WithDefault("cacheScope", `"private"`)
		}
	}
	return r
}
