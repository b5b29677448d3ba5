package session

import (
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// exchange is one call as the client sees it. It is the call's handle on its caller.
type exchange struct {
	session *Session
	method  string
	call    *call.Call
	// revision is the legacy one that replies must fit, and "" for a modern request.
	revision string

	// The session's lock guards the rest.
	client *call.Client
	// id is the request that waits for the reply, and "" once none does.
	id    jsonrpc.Raw
	batch *batch
	// parking is set while a modern client has this call's questions.
	parking *parking
	// params are a modern request's, for the sake of its retries.
	params jsonrpc.Object
}

func (s *Session) newExchange(m jsonrpc.Message, in *batch) *exchange {
	if in != nil {
		s.mu.Lock()
		in.open++
		s.mu.Unlock()
	}
	return &exchange{session: s, method: m.Method, id: m.ID, batch: in}
}

// start sends the request on as a call. Its reply goes through shape, if that is set.
func (x *exchange) start(method string, params jsonrpc.Object, shape func(call.Reply) call.Reply) {
	s := x.session
	c := call.New(method, params, x.client, x.finish)
	c.Caller = x
	if shape != nil {
		c.Then(shape)
	}
	s.mu.Lock()
	closed := s.closed
	if !closed {
		x.call, s.exchanges[x], s.byID[x.id.Key()] = c, true, x
	}
	s.mu.Unlock()
	if !closed {
		s.router.Dispatch(c)
	}
}

// finish takes the call's reply.
func (x *exchange) finish(r call.Reply) {
	if x.revision == "" {
		if x.askToVisit(r) {
			return
		}
		r = modernReply(x.method, r)
	} else {
		r = legacyReply(x.revision, x.method, r)
	}
	s := x.session
	s.mu.Lock()
	if x.parking != nil && r.Cancelled {
		x.unpark()
	} else if x.parking != nil {
		x.parking.reply = new(r)
	}
	x.send(r)
	delete(s.exchanges, x)
	s.checkDrained()
	unplaced := len(s.questions) > 0
	s.mu.Unlock()
	if unplaced {
		s.placeQuestions()
	}
}

// reply answers a request that never became a call.
func (x *exchange) reply(r call.Reply) {
	x.session.mu.Lock()
	defer x.session.mu.Unlock()
	x.send(r)
}

func (x *exchange) refuse(code int64, format string, args ...any) {
	x.reply(call.Fail(code, format, args...))
}

// send is the one place where a request is answered. The lock is held.
func (x *exchange) send(r call.Reply) {
	s, id := x.session, x.id
	if id == "" {
		return
	}
	x.id = ""
	if s.byID[id.Key()] == x {
		delete(s.byID, id.Key())
	}
	var response jsonrpc.Message
	if !r.Cancelled {
		response = s.fit(jsonrpc.Message{ID: id, Result: r.Result, Error: r.Error})
	}
	if x.batch != nil {
		s.addToBatch(x.batch, response)
		x.batch = nil
	} else if !r.Cancelled {
		s.out.respond(response)
	}
}

// Notify passes on progress and log messages, while a request waits.
func (x *exchange) Notify(method string, params jsonrpc.Object) {
	s := x.session
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case x.id == "":
	case x.revision != "":
		s.notifyLegacy(method, params)
	case method == call.LogMessage:
		if x.client.LogLevel != "" && admits(x.client.LogLevel, params) {
			s.notify(method, params)
		}
	case method == call.Progress:
		// A retry has a token of its own, or none.
		if token := x.params.Get("_meta").Get("progressToken"); token != "" {
			s.notify(method, params.With("progressToken", token))
		}
	default:
		s.notify(method, params)
	}
}

// Ask puts a server's question to the client in the way of its era.
func (x *exchange) Ask(q call.Question, answer func(call.Reply)) (withdraw func()) {
	if x.revision != "" {
		return x.session.askLegacy(q, answer)
	}
	return x.askModern(q, answer)
}

func admits(level string, logMessage jsonrpc.Object) bool {
	return call.Severity(logMessage.Get("level").Text()) >= call.Severity(level)
}
