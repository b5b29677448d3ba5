package session

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	parkTime = 10 * time.Minute
	// gatherTime lets questions that are asked together reach the user together.
	gatherTime = 20 * time.Millisecond
)

// parking is how a modern client gets a legacy server's questions: its request
// is answered with input_required, and the call stays parked until the retry.
type parking struct {
	state string
	// id is the request that was answered with that state.
	id    jsonrpc.Raw
	timer *time.Timer
	// reply is set if the call has ended meanwhile.
	reply *call.Reply
}

// openQuestion belongs to the session, not to one call: the server has not said
// which call asks, so any that may have can carry it.
type openQuestion struct {
	call.Question
	answer     func(call.Reply)
	candidates []*exchange
	// carrier is the parked call that has it under key, or nil.
	carrier *exchange
	key     string
}

func (x *exchange) askModern(q call.Question, answer func(call.Reply)) (withdraw func()) {
	s, open := x.session, &openQuestion{Question: q, answer: answer}
	if refusal := x.queueQuestion(open); refusal != nil {
		answer(call.Reply{Error: refusal.Raw()})
		return func() {}
	}
	time.AfterFunc(gatherTime, s.placeQuestions)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.questions = slices.DeleteFunc(s.questions, func(other *openQuestion) bool { return other == open })
	}
}

func (x *exchange) queueQuestion(q *openQuestion) *jsonrpc.Error {
	s := x.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if q.Method != call.Elicit && q.Method != call.Sample && q.Method != call.ListRoots {
		return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "a client of revision %s cannot be asked %s", call.ModernRevision, q.Method)
	}
	for _, caller := range append(slices.Clone(q.Callers), x) {
		c, ok := caller.(*exchange)
		if ok && c.revision == "" && call.TakesInput(c.method) && missingCapability(c.client.Capabilities, q.Question) == "" {
			q.candidates = append(q.candidates, c)
		}
	}
	if len(q.candidates) == 0 {
		missing := missingCapability(x.client.Capabilities, q.Question)
		fault := jsonrpc.Errorf(mcp.MISSING_REQUIRED_CLIENT_CAPABILITY, "the client cannot answer %s: it lacks the capability %s", q.Method, missing)
		fault.Data = `{"requiredCapabilities":` + cmp.Or(missing, jsonrpc.EmptyObject) + `}`
		return fault
	}
	s.questions = append(s.questions, q)
	return nil
}

// placeQuestions puts each question that the client does not have on the newest
// call whose request waits, and refuses those whose calls have all ended.
func (s *Session) placeQuestions() {
	var refused []*openQuestion
	rounds := map[*exchange]jsonrpc.Object{}
	s.mu.Lock()
	s.questions = slices.DeleteFunc(s.questions, func(q *openQuestion) bool {
		if q.carrier != nil {
			return false
		}
		if q.candidates = slices.DeleteFunc(q.candidates, func(x *exchange) bool { return !s.exchanges[x] }); len(q.candidates) == 0 || s.hungUp {
			refused = append(refused, q)
			return true
		}
		for _, x := range slices.Backward(q.candidates) {
			if x.id != "" {
				request := jsonrpc.Object{}.With("method", jsonrpc.String(q.Method)).With("params", q.Params.Without("elicitationId").Raw())
				q.carrier, q.key = x, rand.Text()
				rounds[x] = rounds[x].With(q.key, request.Raw())
				break
			}
		}
		return false
	})
	for x, requests := range rounds {
		x.park(requests)
	}
	s.mu.Unlock()
	for _, q := range refused {
		q.answer(call.Unavailable("the call has ended"))
	}
}

// park answers the waiting request with questions. The lock is held.
func (x *exchange) park(requests jsonrpc.Object) {
	s, c, p := x.session, x.call, &parking{state: rand.Text(), id: x.id.Key()}
	x.send(call.Reply{Result: jsonrpc.Object{}.With("resultType", jsonrpc.String(string(mcp.ResultTypeInputRequired))).
		With("inputRequests", requests.Raw()).With("requestState", jsonrpc.String(p.state))})
	// A client that gives up has no other id to cancel.
	x.parking, s.parked[p.state], s.byID[p.id] = p, x, x
	p.timer = time.AfterFunc(parkTime, func() {
		s.mu.Lock()
		expired := x.parking == p
		if expired {
			x.unpark()
		}
		s.mu.Unlock()
		if expired {
			c.Cancel("the user did not answer")
			s.placeQuestions()
		}
	})
}

// unpark uses the state up, and takes the call's questions back. The lock is held.
func (x *exchange) unpark() {
	s, p := x.session, x.parking
	x.parking = nil
	p.timer.Stop()
	delete(s.parked, p.state)
	if s.byID[p.id] == x {
		delete(s.byID, p.id)
	}
	for _, q := range s.questions {
		if q.carrier == x {
			q.carrier = nil
		}
	}
}

// retry hands a parked call over to the request that brings its answers. It reports false if the state is not this session's.
func (s *Session) retry(request *exchange) bool {
	params := request.params
	s.mu.Lock()
	x := s.parked[params.Get("requestState").Text()]
	if x == nil {
		s.mu.Unlock()
		return false
	}
	if x.method != request.method || x.params.Get("name").Text() != params.Get("name").Text() || x.params.Get("uri").Text() != params.Get("uri").Text() {
		s.mu.Unlock()
		request.refuse(jsonrpc.CodeInvalidParams, "the requestState belongs to another call")
		return true
	}
	responses := params.Get("inputResponses").Object()
	var answered []*openQuestion
	s.questions = slices.DeleteFunc(s.questions, func(q *openQuestion) bool {
		if q.carrier == x && responses.Get(q.key).IsObject() {
			answered = append(answered, q)
			return true
		}
		return false
	})
	reply := x.parking.reply
	x.unpark()
	x.id, x.params, x.client, s.byID[request.id.Key()] = request.id, params, request.client, x
	if reply != nil {
		x.send(*reply)
	}
	s.mu.Unlock()
	s.placeQuestions()
	for _, q := range answered {
		q.answer(call.Reply{Result: responses.Get(q.key).Object()})
	}
	return true
}
