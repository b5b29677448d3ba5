package http

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/mcpheader"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// markedTools holds the tools and events of a stateless server that want arguments repeated in headers.
type markedTools struct {
	log *logs.Server

	mu     sync.Mutex
	byName map[marked]*mcp.Tool
}

// marked names a tool or an event, with the method that lists it.
type marked struct{ list, name string }

// listOf returns the method that lists what a request names, if that can have marks.
func listOf(method string) string {
	switch {
	case method == call.CallTool:
		return call.ListTools
	case call.NamesEvent(method):
		return call.ListEvents
	}
	return ""
}

// learn reads one page of tools. It leaves out those with a faulty x-mcp-header, as the spec demands.
func (t *markedTools) learn(list string, page jsonrpc.Raw) jsonrpc.Raw {
	definitions := page.Elements()
	usable := slices.DeleteFunc(definitions, func(definition jsonrpc.Raw) bool {
		name := definition.Get("name").Text()
		tool, err := mcpheader.MarkedTool(definition)
		if err != nil {
			t.log.Note("mcpmux", fmt.Sprintf("the tool %q is left out: %v", name, err))
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		if delete(t.byName, marked{list, name}); tool != nil {
			t.byName[marked{list, tool.Name}] = tool
		}
		return err != nil
	})
	if len(usable) == len(definitions) {
		return page
	}
	return jsonrpc.Array(usable)
}

func (t *markedTools) headers(m jsonrpc.Message) http.Header {
	t.mu.Lock()
	tool := t.byName[marked{listOf(m.Method), mcpheader.Name(m).Text()}]
	t.mu.Unlock()
	return mcpheader.For(m, tool)
}

// relearnTools lists the tools if a call was refused for its headers, and reports whether those are now different.
func (l *link) relearnTools(x *exchange, fault error) bool {
	const mostPages = 100
	refused, ok := errors.AsType[*refusal](fault)
	if !ok || refused.status != http.StatusBadRequest || refused.code() != mcp.HEADER_MISMATCH || listOf(x.message.Method) == "" {
		return false
	}
	params := jsonrpc.Object{}.With("_meta", x.message.Params.Get("_meta").Object().Without("progressToken").Raw())
	for range mostPages {
		cursor := l.listTools(x, params).Get("nextCursor")
		if cursor.Text() == "" || cursor == params.Get("cursor") {
			break
		}
		params = params.With("cursor", cursor)
	}
	return !maps.EqualFunc(x.headers, l.tools.headers(x.message), slices.Equal)
}

// listTools asks for one page on behalf of a call. A fault gives no result.
func (l *link) listTools(x *exchange, params jsonrpc.Object) jsonrpc.Object {
	id := jsonrpc.String("mcpmux-tools-" + string(x.message.ID))
	list := l.newExchange(jsonrpc.Message{ID: id, Method: listOf(x.message.Method), Params: params})
	list.result = make(chan jsonrpc.Object, 1)
	defer context.AfterFunc(x.ctx, list.abort)()
	l.mu.Lock()
	l.pending[id.Key()] = list
	l.mu.Unlock()
	_ = l.post(list)
	l.settle(id)
	select {
	case result := <-list.result:
		return result
	default:
		return jsonrpc.Object{}
	}
}
