package backend

import (
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// emptyRoundPause keeps a server that asks nothing, again and again, from spinning.
const emptyRoundPause = 100 * time.Millisecond

// modern is the era of a server that takes version and capabilities with each request.
type modern struct{ *Backend }

func (modern) params(params jsonrpc.Object, client *call.Client) jsonrpc.Object {
	capabilities, level := client.Capabilities, client.LogLevel
	if !client.Retries {
		// A legacy client has no tasks of this form.
		capabilities = capabilities.Object().Without("tasks").Edit(func(extensions jsonrpc.Raw) jsonrpc.Raw {
			return extensions.Object().Without(call.TasksExtension).Raw()
		}, "extensions").Raw()
	}
	meta := params.Get("_meta").Object().
		With(mcp.MetaKeyProtocolVersion, `"`+call.ModernRevision+`"`).
		With(mcp.MetaKeyClientCapabilities, capabilities).
		With(mcp.MetaKeyClientInfo, client.Info)
	if level != "" {
		meta = meta.With(mcp.MetaKeyLogLevel, jsonrpc.String(level))
	}
	return params.With("_meta", meta.Raw())
}

func (modern) admitLogs(string) {}

func (m modern) start(c *call.Call) { m.send(&request{call: c}, c.Params) }

func (m modern) finish(c *call.Call, r call.Reply) {
	if c.Client.Retries || c.Caller == nil || r.Result.Get("resultType").Text() != string(mcp.ResultTypeInputRequired) {
		c.Finish(r)
		return
	}
	params := c.Params.Without("inputResponses").With("requestState", r.Result.Get("requestState"))
	retry := func(params jsonrpc.Object) {
		if round := (jsonrpc.Message{Params: params}); m.fits(round) {
			m.send(&request{call: c, continued: true}, params)
		} else {
			c.Finish(call.Reply{Error: m.tooLarge(round).Raw()})
		}
	}
	requests := r.Result.Get("inputRequests").Object()
	if requests.Len() == 0 {
		time.AfterFunc(emptyRoundPause, func() { retry(params) })
		return
	}
	m.askAll(c, requests, func(answers jsonrpc.Object) { retry(params.With("inputResponses", answers.Raw())) })
}

// askAll plays an input round for a client that cannot. The first refusal ends the call.
func (m modern) askAll(c *call.Call, requests jsonrpc.Object, done func(answers jsonrpc.Object)) {
	questions := make([]*question, requests.Len())
	for i := range questions {
		c.Pause()
		questions[i] = &question{release: c.Resume}
	}
	if !c.Hold(func(string) {
		for _, q := range questions {
			q.withdraw()
		}
	}) {
		return
	}
	var mu sync.Mutex
	var answers jsonrpc.Object
	open, next := len(questions), 0
	for key, input := range requests.All() {
		what := call.Question{Method: input.Get("method").Text(), Params: input.Get("params").Object()}
		questions[next].ask(c.Caller, what, func(r call.Reply) {
			if r.Error != "" {
				c.Abort(call.Unavailable("%s: needs an answer to %s, and got: %s", m.config.Name, what.Method, r.Message()))
				return
			}
			mu.Lock()
			answers = answers.With(key, r.Result.Raw())
			open--
			all := open == 0
			mu.Unlock()
			if all {
				done(answers)
			}
		})
		next++
	}
}
