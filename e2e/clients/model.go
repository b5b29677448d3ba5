//go:build clients && linux

package clients

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// modelAPI is the part of one vendor's streaming API that a tool call needs.
type modelAPI interface {
	// read finds the tools that a request offers, and the tool result that it carries.
	read(request jsonrpc.Raw) (tools []tool, result jsonrpc.Raw)
	callEvents(t tool, arguments string) []string
	doneEvents() []string
}

type tool struct {
	namespace, name string
	// definition is all that the model is told about it.
	definition jsonrpc.Raw
}

// model calls one tool when it is offered, and ends the turn once it has the result.
type model struct {
	api  modelAPI
	call Call

	mu      sync.Mutex
	offered []tool
	result  jsonrpc.Raw
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range m.answer(jsonrpc.Own(body)) {
		if kind := jsonrpc.Raw(event).Get("type").Text(); kind != "" {
			_, _ = fmt.Fprintf(w, "event: %s\n", kind)
		}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", event)
	}
}

func (m *model) answer(request jsonrpc.Raw) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	tools, result := m.api.read(request)
	if result != "" {
		m.result = result
		return m.api.doneEvents()
	}
	if len(tools) > 0 {
		m.offered = tools
	}
	for _, t := range tools {
		if strings.HasSuffix(t.name, m.call.Tool) {
			if m.call.Before != nil {
				m.call.Before()
			}
			return m.api.callEvents(t, m.call.Arguments)
		}
	}
	return m.api.doneEvents()
}

func (m *model) outcome() (result string, offered []tool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return string(m.result), m.offered
}

type anthropicAPI struct{}

func (anthropicAPI) read(request jsonrpc.Raw) (tools []tool, result jsonrpc.Raw) {
	for _, t := range request.Get("tools").Elements() {
		tools = append(tools, tool{name: t.Get("name").Text(), definition: t})
	}
	for _, message := range request.Get("messages").Elements() {
		for _, block := range message.Get("content").Elements() {
			if block.Get("type").Text() == "tool_result" {
				result = block
			}
		}
	}
	return tools, result
}

func (a anthropicAPI) callEvents(t tool, arguments string) []string {
	return a.message("tool_use",
		fmt.Sprintf(`{"type":"tool_use","id":"toolu_1","name":%q,"input":{}}`, t.name),
		fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, jsonrpc.String(arguments)))
}

func (a anthropicAPI) doneEvents() []string {
	return a.message("end_turn", `{"type":"text","text":""}`, `{"type":"text_delta","text":"done"}`)
}

func (anthropicAPI) message(stopReason, block, delta string) []string {
	return []string{
		`{"type":"message_start","message":{"id":"msg_` + stopReason + `","type":"message","role":"assistant","model":"stand-in","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stopReason + `"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	}
}

type openAIAPI struct{}

func (openAIAPI) read(request jsonrpc.Raw) (tools []tool, result jsonrpc.Raw) {
	for _, namespace := range request.Get("tools").Elements() {
		for _, t := range namespace.Get("tools").Elements() {
			tools = append(tools, tool{namespace.Get("name").Text(), t.Get("name").Text(), t})
		}
	}
	for _, item := range request.Get("input").Elements() {
		if item.Get("type").Text() == "function_call_output" {
			result = item
		}
	}
	return tools, result
}

func (o openAIAPI) callEvents(t tool, arguments string) []string {
	return o.response(fmt.Sprintf(`{"type":"function_call","call_id":"call_1","namespace":%q,"name":%q,"arguments":%s}`,
		t.namespace, t.name, jsonrpc.String(arguments)))
}

func (o openAIAPI) doneEvents() []string {
	return o.response(`{"type":"message","role":"assistant","content":[{"type":"output_text","text":"done"}]}`)
}

func (openAIAPI) response(item string) []string {
	return []string{
		`{"type":"response.created","response":{"id":"resp_1"}}`,
		`{"type":"response.output_item.done","item":` + item + `}`,
		`{"type":"response.completed","response":{"id":"resp_1"}}`,
	}
}

type googleAPI struct{}

func (googleAPI) read(request jsonrpc.Raw) (tools []tool, result jsonrpc.Raw) {
	for _, group := range request.Get("tools").Elements() {
		for _, t := range group.Get("functionDeclarations").Elements() {
			tools = append(tools, tool{name: t.Get("name").Text(), definition: t})
		}
	}
	for _, content := range request.Get("contents").Elements() {
		for _, part := range content.Get("parts").Elements() {
			if response := part.Get("functionResponse"); response != "" {
				result = response
			}
		}
	}
	return tools, result
}

func (g googleAPI) callEvents(t tool, arguments string) []string {
	return g.candidate(fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, t.name, arguments))
}

func (g googleAPI) doneEvents() []string { return g.candidate(`{"text":"done"}`) }

func (googleAPI) candidate(part string) []string {
	return []string{`{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}]}`}
}
