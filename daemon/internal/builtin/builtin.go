// Package builtin holds the gateway's own tools: their definitions and their
// results. Which of them a session gets is left to package view.
package builtin

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/daemon/internal/builtin/tenant"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// The names of the tools.
const (
	Status = "gateway_status"
	Search = "search_tools"
	Relay  = "call_tool"
	Tenant = "get_tenant_context"
)

const (
	noArguments = `"inputSchema":{"type":"object","properties":{}}`
	readOnly    = `"annotations":{"readOnlyHint":true}`
)

// Definitions are the tools as they are listed, by name.
var Definitions = map[string]jsonrpc.Raw{
	Status: `{"name":"` + Status + `","description":"Show each MCP server behind the mcpmux gateway: whether it is ready, ` +
		`how many tools and resources it has, and its last error with the command that fixes it.",` + noArguments + `,` + readOnly + `}`,
	Search: `{"name":"` + Search + `","description":"Find tools of the MCP servers behind this gateway. ` +
		`Returns the whole definitions of the best matches; run one with ` + Relay + `.",` +
		`"inputSchema":{"type":"object","properties":{"query":{"type":"string","description":"What the tool should do, or its name"},` +
		`"limit":{"type":"integer","minimum":1,"maximum":100,"default":5}},"required":["query"]},` + readOnly + `}`,
	Relay: `{"name":"` + Relay + `","description":"Run a tool that ` + Search + ` found.",` +
		`"inputSchema":{"type":"object","properties":{"name":{"type":"string","description":"The tool's name, as found"},` +
		`"arguments":{"type":"object","description":"Arguments that fit the tool's inputSchema","additionalProperties":true}},"required":["name"]}}`,
	Tenant: `{"name":"` + Tenant + `","description":"List the Out of the Blue tenants that the user is authorized for, ` +
		`with the context of each, such as time zone and currency.",` + noArguments + `,` + readOnly + `}`,
}

// Text is a tool result with one block for each text.
func Text(texts ...string) call.Reply {
	blocks := make([]jsonrpc.Raw, len(texts))
	for i, text := range texts {
		blocks[i] = `{"type":"text","text":` + jsonrpc.String(text) + `}`
	}
	return call.Reply{Result: jsonrpc.Object{}.With("content", jsonrpc.Array(blocks))}
}

// Failure is a tool error, which the model gets to read.
func Failure(format string, args ...any) call.Reply {
	return call.Reply{Result: Text(fmt.Sprintf(format, args...)).Result.With("isError", jsonrpc.True)}
}

// ServerStatus is one element of the result of gateway_status.
type ServerStatus struct {
	Name      string   `json:"name"`
	Ready     bool     `json:"ready"`
	State     string   `json:"state"`
	Mode      string   `json:"mode"`
	Tools     int      `json:"tools"`
	Resources int      `json:"resources"`
	Prompts   int      `json:"prompts"`
	LastError string   `json:"lastError,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

// StatusResult is the result of gateway_status. Faults of whole files follow in blocks of their own.
func StatusResult(servers []ServerStatus, problems []string) call.Reply {
	text, err := json.Marshal(servers, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return Failure("encoding the status: %v", err)
	}
	return Text(append([]string{string(text)}, problems...)...)
}

// SearchRequest reads the arguments of search_tools.
func SearchRequest(arguments jsonrpc.Raw) (query string, limit int, err error) {
	const defaultLimit, maxLimit, maxQueryBytes = 5, 100, 4096
	query, limit = arguments.Get("query").Text(), defaultLimit
	if query == "" || len(query) > maxQueryBytes {
		return "", 0, fmt.Errorf("query must be a text of 1 to %d bytes", maxQueryBytes)
	}
	if given := arguments.Get("limit"); given != "" && given != jsonrpc.Null {
		var number float64
		if err := json.Unmarshal(given.Bytes(), &number); err != nil || number < 1 {
			return "", 0, fmt.Errorf("limit must be a number from 1 to %d", maxLimit)
		}
		limit = int(min(number, maxLimit))
	}
	return query, limit, nil
}

// SearchResult is the result of search_tools.
func SearchResult(definitions []jsonrpc.Raw) call.Reply {
	return Text(string(`{"tools":` + jsonrpc.Array(definitions) + `}`))
}

// RunTenant answers a call of get_tenant_context.
func RunTenant(ctx context.Context, block plan.Tenant) call.Reply {
	text, err := tenant.Context(ctx, block)
	if err != nil {
		return Failure("%v", err)
	}
	return Text(text)
}

// SearchTools is the whole list of a session that searches.
func SearchTools() []jsonrpc.Raw {
	return []jsonrpc.Raw{Definitions[Status], Definitions[Search], Definitions[Relay]}
}
