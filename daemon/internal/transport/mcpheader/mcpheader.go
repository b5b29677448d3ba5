// Package mcpheader says which HTTP headers repeat parts of a stateless request:
// a client sets them, and a server checks them against the body.
package mcpheader

import (
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Version returns the revision that a stateless request names, and "" for any other message.
func Version(m jsonrpc.Message) string {
	return m.Params.Get("_meta").Get(mcp.MetaKeyProtocolVersion).Text()
}

// Name returns the member of a request that Mcp-Name repeats, if there is one.
func Name(m jsonrpc.Message) jsonrpc.Raw {
	switch method := mcp.MCPMethod(m.Method); {
	case method == mcp.MethodToolsCall, method == mcp.MethodPromptsGet, call.NamesEvent(m.Method):
		return m.Params.Get("name")
	case method == mcp.MethodResourcesRead:
		return m.Params.Get("uri")
	case strings.HasPrefix(m.Method, "tasks/"):
		return m.Params.Get("taskId")
	}
	return ""
}

// MarkedTool reads a tool's definition for its x-mcp-header marks. It returns nil if there are none.
func MarkedTool(definition jsonrpc.Raw) (*mcp.Tool, error) {
	schema := definition.Get("inputSchema")
	if !strings.Contains(string(schema), "x-mcp-header") {
		return nil, nil
	}
	tool := &mcp.Tool{Name: definition.Get("name").Clone().Text(), RawInputSchema: []byte(schema)}
	if err := mcp.ValidateParamHeaderAnnotations(tool); err != nil {
		return nil, err
	}
	return tool, nil
}

// For returns the headers of a stateless request. tool is what MarkedTool gave for the tool or event that it names, or nil.
func For(m jsonrpc.Message, tool *mcp.Tool) http.Header {
	header := http.Header{mcp.HeaderProtocolVersion: {Version(m)}, mcp.HeaderMethod: {m.Method}}
	if name := Name(m); name.IsString() {
		encoded, _ := mcp.EncodeHeaderValue(name.Text())
		header.Set(mcp.HeaderName, encoded)
	}
	if tool != nil {
		for name, value := range mcp.GenerateParamHeaders(tool, m.Params.Raw().Bytes()) {
			header.Set(name, value)
		}
	}
	return header
}
