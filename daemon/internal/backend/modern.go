package backend

import (
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// emptyRoundPause keeps a server that asks nothing, again and again, from spinning.
const emptyRoundPause = 100 * time.Millisecond

// modernParams adds the version and capabilities that a modern server takes with each request.
func modernParams(params jsonrpc.Object, client *call.Client) jsonrpc.Object {
	capabilities := client.Capabilities
	if !client.Modern() {
		capabilities = call.WithoutTasks(capabilities.Object()).Raw()
	}
	meta := params.Get("_meta").Object().
		With(mcp.MetaKeyProtocolVersion, `"`+call.ModernRevision+`"`).
		With(mcp.MetaKeyClientCapabilities, capabilities).
		With(mcp.MetaKeyClientInfo, client.Info)
	if client.LogLevel != "" {
		meta = meta.With(mcp.MetaKeyLogLevel, jsonrpc.String(client.LogLevel))
	}
	return params.With("_meta", meta.Raw())
}

// round is an input round that the gateway plays for a client that cannot.
type round struct {
	questions []*question
	pause     serial.Timer
}

func (r *round) end(b *Backend) {
	if r == nil {
		return
	}
	r.pause.Stop()
	for _, q := range r.questions {
		b.withdraw(q)
	}
}

// playRound reports whether the reply asks for input. If so, it asks the client and calls again. The first refusal ends the call.
func (b *Backend) playRound(r *request, reply call.Reply) bool {
	if reply.Result.Get("resultType").Text() != string(mcp.ResultTypeInputRequired) {
		return false
	}
	r.round = &round{}
	params, requests := r.call.Params.Without("inputResponses").With("requestState", reply.Result.Get("requestState")), reply.Result.Get("inputRequests").Object()
	var answers jsonrpc.Object
	open := requests.Len()
	retry := func() {
		params = params.With("inputResponses", answers.Raw())
		if fault := Oversized(b.config.Name, "answer", jsonrpc.Message{Params: params}, b.config.MaxRequestBytes); fault != nil {
			b.finish(r, call.Reply{Error: fault.Raw()})
		} else {
			b.send(r, params)
		}
	}
	if open == 0 {
		r.round.pause.Set(b.config.Loop, emptyRoundPause, retry)
	}
	for key, input := range requests.All() {
		what := call.Question{Method: input.Get("method").Text(), Params: input.Get("params").Object(), Calls: []*call.Call{r.call}}
		r.round.questions = append(r.round.questions, b.put(r.session, what, func(answer call.Reply) {
			answers, open = answers.With(key, answer.Result.Raw()), open-1
			if answer.Error != "" {
				b.finish(r, call.Unavailable("%s: needs an answer to %s, and got: %s", b.config.Name, what.Method, answer.Message()))
			} else if open == 0 {
				retry()
			}
		}))
	}
	return true
}
