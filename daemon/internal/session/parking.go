package session

import (
	"crypto/rand"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const parkTime = 10 * time.Minute

// parking is how a modern client gets a legacy server's questions: its request
// is answered with input_required, and the call stays parked until the retry.
type parking struct {
	state string
	// id is the request that was answered with that state.
	id     jsonrpc.Raw
	expiry serial.Timer
	// reply is set if the call has ended meanwhile.
	reply *call.Reply
}

// park answers the waiting request with questions.
func (x *request) park(inputs jsonrpc.Object) {
	s, p := x.session, &parking{state: rand.Text(), id: x.id.Key()}
	x.respond(call.Reply{Result: jsonrpc.Object{}.With("resultType", jsonrpc.String(string(mcp.ResultTypeInputRequired))).
		With("inputRequests", inputs.Raw()).With("requestState", jsonrpc.String(p.state))})
	// A client that gives up has no other id to cancel.
	x.parking, s.parked[p.state], s.byID[p.id] = p, x, x
	p.expiry.Set(&s.loop, parkTime, func() { x.cancel("the user did not answer") })
}

// unpark uses the state up, and takes the request's questions back.
func (x *request) unpark() {
	s, p := x.session, x.parking
	x.parking = nil
	p.expiry.Stop()
	if delete(s.parked, p.state); s.byID[p.id] == x {
		delete(s.byID, p.id)
	}
	for _, q := range s.questions {
		if q.via == x {
			q.via = nil
		}
	}
}

// retry has a parked request answer the one that brings its answers.
func (x *request) retry(again *request) {
	s := x.session
	if x.method != again.method || x.params.Get("name").Text() != again.params.Get("name").Text() || x.params.Get("uri").Text() != again.params.Get("uri").Text() {
		again.refuse(jsonrpc.CodeInvalidParams, "the requestState belongs to another call")
		return
	}
	responses, reply := again.params.Get("inputResponses").Object(), x.parking.reply
	answered := s.takeQuestions(func(q *question) bool { return q.via == x && responses.Get(q.key).IsObject() })
	x.unpark()
	delete(s.requests, again)
	x.id, x.params, x.client, s.byID[again.id.Key()] = again.id, again.params, again.client, x
	if reply != nil {
		x.respond(*reply)
	}
	s.placeQuestions()
	for _, q := range answered {
		q.answer(call.Reply{Result: responses.Get(q.key).Object()})
	}
}

// askToOpenURLs handles a legacy server's "open these URLs, then call again", which a
// modern client must get as an input round. It reports whether it has taken the reply.
func (x *request) askToOpenURLs(refusal call.Reply) bool {
	if refusal.Code() != mcp.URL_ELICITATION_REQUIRED || !call.TakesInput(x.method) || x.client.Capabilities.Get("elicitation", "url") == "" {
		return false
	}
	s, urls := x.session, refusal.Error.Get("data", "elicitations").Elements()
	params, open := x.params.Without("requestState", "inputResponses"), len(urls)
	answer := func(r call.Reply) {
		if open--; r.Result.Get("action").Text() != "accept" && s.requests[x] {
			x.end(modernReply(x.method, refusal))
		} else if open == 0 && s.requests[x] {
			x.params = params.With("_meta", x.params.Get("_meta"))
			s.dispatch(x)
		}
	}
	for _, url := range urls {
		s.ask(&question{Question: &call.Question{Method: call.Elicit, Params: url.Object(), Answer: answer}, params: url.Object(), candidates: []*request{x}})
	}
	return len(urls) > 0
}
