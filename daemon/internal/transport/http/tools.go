package http

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// toolHeaders knows which tools of a modern server want arguments repeated in headers.
type toolHeaders struct {
	log *logs.Server

	mu    sync.Mutex
	tools map[string]*mcp.Tool
}

// learn reads one page of tools. It leaves out those with a faulty x-mcp-header, as the spec demands.
func (t *toolHeaders) learn(page jsonrpc.Raw) jsonrpc.Raw {
	t.mu.Lock()
	defer t.mu.Unlock()
	definitions := page.Elements()
	listed := len(definitions)
	definitions = slices.DeleteFunc(definitions, func(definition jsonrpc.Raw) bool {
		members := definition.Object()
		name, schema := members.Get("name"), members.Get("inputSchema")
		delete(t.tools, name.Text())
		if !strings.Contains(string(schema), "x-mcp-header") {
			return false
		}
		tool := &mcp.Tool{Name: name.Clone().Text(), RawInputSchema: []byte(schema)}
		if err := mcp.ValidateParamHeaderAnnotations(tool); err != nil {
			t.log.Note("mcpmux", fmt.Sprintf("the tool %q is left out: %v", tool.Name, err))
			return true
		}
		if t.tools == nil {
			t.tools = map[string]*mcp.Tool{}
		}
		t.tools[tool.Name] = tool
		return false
	})
	if len(definitions) == listed {
		return page
	}
	return jsonrpc.Array(definitions)
}

// describe sets the headers that repeat parts of a modern request.
func (t *toolHeaders) describe(header http.Header, x *exchange) {
	header.Set(mcp.HeaderProtocolVersion, x.version)
	header.Set(mcp.HeaderMethod, x.message.Method)
	var name jsonrpc.Raw
	switch params := x.message.Params; {
	case x.is(mcp.MethodToolsCall), x.is(mcp.MethodPromptsGet):
		name = params.Get("name")
	case x.is(mcp.MethodResourcesRead):
		name = params.Get("uri")
	case strings.HasPrefix(x.message.Method, "tasks/"):
		name = params.Get("taskId")
	}
	if name.IsString() {
		encoded, _ := mcp.EncodeHeaderValue(name.Text())
		header.Set(mcp.HeaderName, encoded)
	}
	for name, value := range t.arguments(x) {
		header.Set(name, value)
	}
}

func (t *toolHeaders) arguments(x *exchange) map[string]string {
	t.mu.Lock()
	tool := t.tools[x.message.Params.Get("name").Text()]
	t.mu.Unlock()
	if tool == nil || !x.is(mcp.MethodToolsCall) {
		return nil
	}
	return mcp.GenerateParamHeaders(tool, x.message.Params.Raw().Bytes())
}

// relearnTools lists the tools after a call was refused for its headers, and reports whether those are now different.
func (r *remote) relearnTools(call *exchange) bool {
	const mostPages = 100
	before := r.tools.arguments(call)
	params := jsonrpc.Object{}.With("_meta", call.message.Params.Get("_meta").Object().Without("progressToken").Raw())
	for range mostPages {
		id := jsonrpc.String("mcpmux-tools-" + string(call.message.ID))
		list := r.newExchange(jsonrpc.Message{ID: id, Method: string(mcp.MethodToolsList), Params: params})
		list.reply = make(chan jsonrpc.Message, 1)
		page := r.ask(call, list)
		cursor := page.Get("nextCursor")
		if cursor.Text() == "" || cursor == params.Get("cursor") {
			break
		}
		params = params.With("cursor", cursor)
	}
	return !maps.Equal(before, r.tools.arguments(call))
}

// ask makes a request of the link's own on behalf of a call. A fault gives no result.
func (r *remote) ask(call, own *exchange) jsonrpc.Object {
	defer own.abort()
	defer context.AfterFunc(call.ctx, own.abort)()
	r.mu.Lock()
	r.pending[own.message.ID] = own
	r.mu.Unlock()
	defer r.settle(own.message.ID)
	_ = r.carrier.send(own)
	select {
	case response := <-own.reply:
		return response.Result
	default:
		return jsonrpc.Object{}
	}
}
