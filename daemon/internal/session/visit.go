package session

import (
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// askToVisit handles a legacy server's "visit these URLs, then call again", which a
// modern client must get as an input round. It reports whether it has taken the reply.
func (x *exchange) askToVisit(refusal call.Reply) bool {
	if refusal.Error == "" || refusal.Code() != mcp.URL_ELICITATION_REQUIRED || !call.TakesInput(x.method) {
		return false
	}
	s, visits := x.session, refusal.Error.Get("data", "elicitations").Elements()
	s.mu.Lock()
	client, params := x.client, x.params.Without("requestState", "inputResponses")
	if len(visits) == 0 || s.closed || client.Capabilities.Get("elicitation", "url") == "" {
		s.mu.Unlock()
		return false
	}
	again := call.New(x.method, params, client, x.finish)
	again.Caller, x.call = x, again
	s.mu.Unlock()

	var accepted atomic.Int64
	for _, visit := range visits {
		x.askModern(call.Question{Method: call.Elicit, Params: visit.Object()}, func(answer call.Reply) {
			if answer.Result.Get("action").Text() != "accept" {
				again.Finish(call.Reply{Error: refusal.Error.Object().With("code", jsonrpc.Int(jsonrpc.CodeInternalError)).Raw()})
			} else if accepted.Add(1) == int64(len(visits)) {
				s.router.Dispatch(again)
			}
		})
	}
	return true
}
