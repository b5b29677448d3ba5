package http

import (
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// withOwnRoots puts the token's project in place of any roots that a message gives. Servers
// take roots as the folders that they may use, and a client's are paths of another machine.
func (b *bearer) withOwnRoots(m jsonrpc.Message) jsonrpc.Message {
	if m.IsResponse() {
		m.Result = b.ownAnswer(m.Result)
		return m
	}
	for name, responses := range m.Params.All() {
		if !strings.EqualFold(name, "inputResponses") || !responses.IsObject() {
			continue
		}
		var own []string
		for key, answer := range responses.Object().All() {
			own = append(own, string(jsonrpc.String(key)+":"+b.ownAnswer(answer.Object()).Raw()))
		}
		// With gives this value to any repeat of the member too.
		m.Params = m.Params.With(name, jsonrpc.Raw("{"+strings.Join(own, ",")+"}"))
	}
	return m
}

// ownAnswer ignores case, as the JSON decoders of some servers do.
func (b *bearer) ownAnswer(answer jsonrpc.Object) jsonrpc.Object {
	for name := range answer.All() {
		if !strings.EqualFold(name, "roots") {
			continue
		}
		if b.Project == "" {
			return jsonrpc.Object{}.With("roots", "[]")
		}
		return call.Roots(b.Project).Result
	}
	return answer
}
