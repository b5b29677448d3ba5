package http

import (
	"net/http"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/session"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/mcpheader"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const sessionHeader = mcp.HeaderSessionID

// isStateless tells the eras apart. A legacy session may have a revision in its _meta too.
func isStateless(header http.Header, m jsonrpc.Message) bool {
	switch version := mcpheader.Version(m); {
	case m.Method == call.Discover || m.Method == call.Listen || version == call.ModernRevision:
		return true
	case m.Method == call.Initialize:
		return false
	default:
		return header.Get(mcp.HeaderProtocolVersion) == call.ModernRevision || version != "" && header.Get(sessionHeader) == ""
	}
}

func checkLegacyVersion(header http.Header) *refusal {
	if version := header.Get(mcp.HeaderProtocolVersion); version != "" && !slices.Contains(call.LegacyRevisions, version) {
		return refuse(http.StatusBadRequest, "a session cannot have the %s %.40q; it can have one of %v", mcp.HeaderProtocolVersion, version, call.LegacyRevisions)
	}
	return nil
}

func mismatch(m jsonrpc.Message, cause any) *refusal {
	return badRequest(m, jsonrpc.Errorf(mcp.HEADER_MISMATCH, "%.500v", cause))
}

// checkStateless holds the headers of a request against its body, but for those that depend on the tool.
func checkStateless(header http.Header, m jsonrpc.Message) *refusal {
	if version := mcpheader.Version(m); version != "" && version != header.Get(mcp.HeaderProtocolVersion) {
		return mismatch(m, "the header "+mcp.HeaderProtocolVersion+" is missing, or differs from the revision in _meta")
	}
	if fault := session.CheckStateless(m); fault != nil {
		return badRequest(m, fault)
	}
	name := func() (string, bool) { return mcpheader.Name(m).Text(), mcpheader.Name(m).IsString() }
	if err := mcp.ValidateStandardHeadersFunc(header.Get, call.ModernRevision, mcp.MCPMethod(m.Method), name); err != nil {
		return mismatch(m, err)
	}
	if named, _ := mcp.DecodeHeaderValue(header.Get(mcp.HeaderName)); call.NamesEvent(m.Method) && named != mcpheader.Name(m).Text() {
		return mismatch(m, "the header "+mcp.HeaderName+" is missing, or differs from the event's name")
	}
	return nil
}

func checkParamHeaders(header http.Header, m jsonrpc.Message, s *session.Session) *refusal {
	if m.Method != call.CallTool {
		return nil
	}
	// A client sends no headers for a tool whose marks are invalid.
	tool, _ := mcpheader.MarkedTool(s.Tool(mcpheader.Name(m).Text()))
	if tool == nil {
		return nil
	}
	lookUp := func(name string) (string, bool) { return header.Get(name), len(header.Values(name)) > 0 }
	if err := mcp.ValidateParamHeadersLookup(lookUp, tool, m.Params.Raw().Bytes()); err != nil {
		return mismatch(m, err)
	}
	return nil
}
