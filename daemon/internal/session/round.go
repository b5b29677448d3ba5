package session

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	// statePrefix tells the gateway's requestState from a modern server's, which passes through.
	statePrefix = "mcpmux-"
	parkTime    = 10 * time.Minute
	// gatherTime lets questions that are asked together reach the user together.
	gatherTime = 20 * time.Millisecond
)

// round is how a modern client gets a legacy server's questions: its request is
// answered with input_required, and the call stays parked until the retry.
type round struct {
	questions []*openQuestion
	// state is set while the call is parked, and parkedID is the request that was answered with it.
	state    string
	parkedID jsonrpc.Raw
	timer    *time.Timer
	// reply is set if the call ended while it was parked.
	reply *call.Reply
}

type openQuestion struct {
	call.Question
	// key is its id in the last input_required.
	key    string
	answer func(call.Reply)
}

func (x *exchange) askModern(q call.Question, answer func(call.Reply)) (withdraw func()) {
	open := &openQuestion{Question: q, answer: answer}
	if refusal := x.queueQuestion(open); refusal != nil {
		answer(call.Reply{Error: refusal.Raw()})
		return func() {}
	}
	return func() {
		x.session.mu.Lock()
		defer x.session.mu.Unlock()
		x.round.questions = slices.DeleteFunc(x.round.questions, func(other *openQuestion) bool { return other == open })
	}
}

func (x *exchange) queueQuestion(q *openQuestion) *jsonrpc.Error {
	s := x.session
	s.mu.Lock()
	defer s.mu.Unlock()
	known := q.Method == call.Elicit || q.Method == call.Sample || q.Method == call.ListRoots
	if !known || !call.TakesInput(x.method) || !s.exchanges[x] || s.hungUp {
		return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "the client cannot be asked %s during %s", q.Method, x.method)
	}
	if missing := missingCapability(x.client.Capabilities, q.Question); missing != "" {
		fault := jsonrpc.Errorf(mcp.MISSING_REQUIRED_CLIENT_CAPABILITY, "the client cannot answer %s: it lacks the capability %s", q.Method, missing)
		fault.Data = `{"requiredCapabilities":` + missing + `}`
		return fault
	}
	if x.round == nil {
		x.round = &round{}
	}
	x.round.questions = append(x.round.questions, q)
	time.AfterFunc(gatherTime, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		x.park()
	})
	return nil
}

// park answers the waiting request with the open questions, if there are both. The lock is held.
func (x *exchange) park() {
	s, r := x.session, x.round
	if x.id == "" || len(r.questions) == 0 {
		return
	}
	var requests jsonrpc.Object
	for _, q := range r.questions {
		q.key = rand.Text()
		request := jsonrpc.Object{}.With("method", jsonrpc.String(q.Method)).With("params", q.Params.Without("elicitationId").Raw())
		requests = requests.With(q.key, request.Raw())
	}
	state, c := statePrefix+rand.Text(), x.call
	r.state, r.parkedID, s.parked[state] = state, x.id.Key(), x
	x.send(call.Reply{Result: jsonrpc.Object{}.With("resultType", jsonrpc.String(string(mcp.ResultTypeInputRequired))).
		With("inputRequests", requests.Raw()).With("requestState", jsonrpc.String(state))})
	// A client that gives up has no other id to cancel.
	s.byID[r.parkedID] = x
	r.timer = time.AfterFunc(parkTime, func() {
		s.mu.Lock()
		expired := r.state == state
		if expired {
			x.unpark()
		}
		s.mu.Unlock()
		if expired {
			c.Cancel("the user did not answer")
		}
	})
}

// unpark uses the state up. The lock is held.
func (x *exchange) unpark() {
	s, r := x.session, x.round
	r.timer.Stop()
	delete(s.parked, r.state)
	if s.byID[r.parkedID] == x {
		delete(s.byID, r.parkedID)
	}
	r.state = ""
}

// endRound keeps the reply of a parked call for its retry, and returns the questions left open. The lock is held.
func (x *exchange) endRound(reply call.Reply) (unanswered []*openQuestion) {
	r := x.round
	if r.state != "" && reply.Cancelled {
		x.unpark()
	}
	r.reply, unanswered, r.questions = &reply, r.questions, nil
	return unanswered
}

// retry hands a parked call over to the request that brings its answers.
func (s *Session) retry(request *exchange) {
	params := request.params
	s.mu.Lock()
	x := s.parked[params.Get("requestState").Text()]
	if x == nil || x.method != request.method ||
		x.params.Get("name").Text() != params.Get("name").Text() || x.params.Get("uri").Text() != params.Get("uri").Text() {
		s.mu.Unlock()
		request.refuse(jsonrpc.CodeInvalidParams, "the requestState is unknown, used or expired; start the call again without it")
		return
	}
	x.unpark()
	x.id, x.params, x.client, s.byID[request.id.Key()] = request.id, params, request.client, x
	responses := params.Get("inputResponses").Object()
	var answered []func()
	x.round.questions = slices.DeleteFunc(x.round.questions, func(q *openQuestion) bool {
		response := responses.Get(q.key)
		if q.key == "" || !response.IsObject() {
			return false
		}
		answered = append(answered, func() { q.answer(call.Reply{Result: response.Object()}) })
		return true
	})
	if x.round.reply != nil {
		x.send(*x.round.reply)
	}
	x.park()
	s.mu.Unlock()
	for _, answer := range answered {
		answer()
	}
}
