package session

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	sessionEnded = "the session has ended"
	// gatherTime lets questions that are asked together reach a modern client's user together.
	gatherTime = 20 * time.Millisecond
)

// question is one that the client has yet to answer. It belongs to the session, not to
// one call: the server has not said which call asks, so any that may have can take it.
type question struct {
	*call.Question
	// params are in the session's own terms.
	params     jsonrpc.Object
	candidates []*request
	// id is set for a legacy client, and sent once it has the question.
	id   jsonrpc.Raw
	sent bool
	// via is the parked request of a modern client that has it under key, or nil.
	via *request
	key string
}

// Ask implements call.Peer.
func (rt *route) Ask(asked *call.Question) {
	s := rt.session
	s.loop.Do(func() {
		q := &question{Question: asked, params: rt.exposeTaskIDs(asked.Params)}
		for _, c := range asked.Calls {
			if x := s.byCall[c]; x != nil {
				q.candidates = append(q.candidates, x)
			}
		}
		if asked.Method != call.ListRoots || s.isLegacy() || !rt.answerRootsOutsideCalls(q) {
			s.ask(q)
		}
	})
}

// Withdraw implements call.Peer.
func (rt *route) Withdraw(asked *call.Question) {
	s := rt.session
	s.loop.Do(func() {
		for _, q := range s.takeQuestions(func(q *question) bool { return q.Question == asked }) {
			s.retract(q)
		}
	})
}

func (s *Session) retract(q *question) {
	if q.sent {
		s.send(call.Cancelled, jsonrpc.Object{}.With("requestId", q.id), q.relatedRequest())
	}
}

func (q *question) relatedRequest() jsonrpc.Raw {
	for _, x := range slices.Backward(q.candidates) {
		if x.id != "" {
			return x.id
		}
	}
	return ""
}

func (s *Session) takeQuestions(matches func(*question) bool) (taken []*question) {
	s.questions = slices.DeleteFunc(s.questions, func(q *question) bool {
		if !matches(q) {
			return false
		}
		taken = append(taken, q)
		return true
	})
	return taken
}

// answer gives a task's question its answer under the id that the server knows.
func (q *question) answer(r call.Reply) {
	if own := q.Params.Get("_meta").Get(call.RelatedTask, "taskId"); own != "" {
		r.Result = r.Result.Edit(func(jsonrpc.Raw) jsonrpc.Raw { return own }, "_meta", call.RelatedTask, "taskId")
	}
	q.Answer(r)
}

// ask puts a question in the way of the client's era.
func (s *Session) ask(q *question) {
	var refusal *jsonrpc.Error
	switch {
	case s.closed || s.answered != nil:
		refusal = jsonrpc.Errorf(jsonrpc.CodeInternalError, sessionEnded)
	case len(q.candidates) > 0 && q.candidates[len(q.candidates)-1].client.Modern():
		refusal = s.askModern(q)
	case s.isLegacy():
		refusal = s.askLegacy(q)
	default:
		refusal = jsonrpc.Errorf(jsonrpc.CodeInternalError, "the client can be asked %s only during one of its calls", q.Method)
	}
	if refusal != nil {
		q.answer(call.Reply{Error: refusal.Raw()})
	}
}

func (s *Session) askLegacy(q *question) (refusal *jsonrpc.Error) {
	// What a session's own wrapped server asks is between it and the client.
	asItself := s.speaksAsWrapped(s.client) && s.routes[0].terms.Entry.Mode == config.PerSession
	if missing := missingCapability(s.client.Capabilities, q.Question); missing != "" && !asItself {
		return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "the client cannot answer %s: it lacks the capability %s", q.Method, missing)
	}
	if !asItself {
		q.params, refusal = legacyQuestion(s.client.Revision, q)
	}
	if refusal = cmp.Or(refusal, s.excess(jsonrpc.Message{Params: q.params})); refusal != nil {
		return refusal
	}
	// Random, so that a late answer to an earlier daemon's question matches nothing.
	q.id, s.questions = jsonrpc.String("mcpmux-"+rand.Text()), append(s.questions, q)
	s.placeQuestions()
	return nil
}

func (s *Session) askModern(q *question) (refusal *jsonrpc.Error) {
	if q.Method != call.Elicit && q.Method != call.Sample && q.Method != call.ListRoots {
		return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "a client of revision %s cannot be asked %s", call.ModernRevision, q.Method)
	}
	missing := missingCapability(q.candidates[len(q.candidates)-1].client.Capabilities, q.Question)
	if q.candidates = slices.DeleteFunc(q.candidates, func(x *request) bool { return !x.canAsk(q.Question) }); len(q.candidates) == 0 {
		refusal = jsonrpc.Errorf(mcp.MISSING_REQUIRED_CLIENT_CAPABILITY, "the client cannot answer %s: it lacks the capability %s", q.Method, missing)
		refusal.Data = `{"requiredCapabilities":` + cmp.Or(missing, jsonrpc.EmptyObject) + `}`
		return refusal
	}
	if s.questions = append(s.questions, q); q.Method == call.ListRoots {
		s.loop.Later(s.placeQuestions)
	} else {
		new(serial.Timer).Set(&s.loop, gatherTime, s.placeQuestions)
	}
	return nil
}

// canAsk reports whether a modern request could bring that question to its client.
func (x *request) canAsk(q *call.Question) bool {
	return x.client.Modern() && x.done == nil && call.TakesInput(x.method) && missingCapability(x.client.Capabilities, q) == ""
}

// placeQuestions gives the client each question that it does not have yet. A modern one gets it
// on the newest call whose request waits, and those whose calls have all ended are refused.
func (s *Session) placeQuestions() {
	rounds := map[*request]jsonrpc.Object{}
	orphans := s.takeQuestions(func(q *question) bool {
		if q.id != "" && !q.sent && s.initialized {
			q.sent = true
			s.frontend.Send(jsonrpc.Message{ID: q.id, Method: q.Method, Params: q.params}, q.relatedRequest())
		}
		if q.id != "" || q.via != nil {
			return false
		}
		q.candidates = slices.DeleteFunc(q.candidates, func(x *request) bool { return !s.requests[x] })
		for _, x := range slices.Backward(q.candidates) {
			if x.id != "" {
				q.via, q.key = x, rand.Text()
				input := jsonrpc.Object{}.With("method", jsonrpc.String(q.Method)).With("params", q.params.Without("elicitationId").Raw())
				rounds[x] = rounds[x].With(q.key, input.Raw())
				break
			}
		}
		return len(q.candidates) == 0
	})
	for x, inputs := range rounds {
		x.park(inputs)
	}
	for _, q := range orphans {
		q.answer(call.Unavailable("the call has ended"))
	}
}

func (s *Session) takeAnswer(m jsonrpc.Message) {
	for _, q := range s.takeQuestions(func(q *question) bool { return q.sent && q.id == m.ID.Key() }) {
		q.answer(call.Reply{Result: m.Result, Error: m.Error})
	}
}

// refuseQuestions is for a client that will answer none.
func (s *Session) refuseQuestions() {
	open := s.questions
	s.questions = nil
	for _, x := range s.parked {
		x.cancel(sessionEnded)
	}
	for _, q := range open {
		s.retract(q)
		q.answer(call.Unavailable(sessionEnded))
	}
}

// missingCapability returns what a client would have to declare to be asked that, or "".
func missingCapability(declared jsonrpc.Raw, q *call.Question) jsonrpc.Raw {
	switch q.Method {
	case call.ListRoots:
		if declared.Get("roots") == "" {
			return `{"roots":{}}`
		}
	case call.Sample:
		if declared.Get("sampling") == "" {
			return `{"sampling":{}}`
		}
		if q.Params.Get("tools") != "" && declared.Get("sampling", "tools") == "" {
			return `{"sampling":{"tools":{}}}`
		}
	case call.Elicit:
		modes := declared.Get("elicitation").Object()
		if q.Params.Get("mode").Text() == "url" {
			if modes.Get("url") == "" {
				return `{"elicitation":{"url":{}}}`
			}
		} else if !modes.Exists() || modes.Get("form") == "" && modes.Get("url") != "" {
			return `{"elicitation":{"form":{}}}`
		}
	}
	return ""
}
