package http

import (
	"slices"
	"sync"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// What may wait for a legacy client to open a stream, besides questions.
const (
	maxHeldNotices     = 32
	maxHeldNoticeBytes = 1 << 10
)

// router puts each of a session's messages on its stream. The session sees
// ids of the router's own, since the clients of one token choose theirs independently.
type router struct {
	stateless bool

	mu       sync.Mutex
	lastID   int64
	requests map[jsonrpc.Raw]request
	// streams are those that are open, oldest first.
	streams []*stream
	// held are messages for which no stream was open.
	held   []jsonrpc.Message
	closed bool
}

// request is one that has had no response.
type request struct {
	clientID jsonrpc.Raw
	stream   *stream
}

// join opens a stream, and gives the requests among the messages their new ids. It reports false if the session has ended.
func (r *router) join(s *stream, messages []jsonrpc.Message) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return false
	}
	for at, m := range messages {
		if m.IsRequest() {
			r.lastID++
			messages[at].ID = jsonrpc.Int(r.lastID)
			r.requests[messages[at].ID] = request{m.ID.Clone(), s}
			s.ids = append(s.ids, messages[at].ID)
		}
	}
	s.owed, r.streams = len(s.ids), append(r.streams, s)
	r.placeHeld()
	return true
}

// leave closes a stream, and returns the client's ids of its unanswered requests, by the session's. A legacy one can still be cancelled.
func (r *router) leave(s *stream) (unanswered map[jsonrpc.Raw]jsonrpc.Raw) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.left, r.streams = true, slices.DeleteFunc(r.streams, func(other *stream) bool { return other == s })
	if s.owed == 0 {
		return nil
	}
	unanswered = map[jsonrpc.Raw]jsonrpc.Raw{}
	for _, id := range s.ids {
		if x, open := r.requests[id]; open {
			if unanswered[id] = x.clientID; r.stateless {
				delete(r.requests, id)
			}
		}
	}
	return unanswered
}

func (r *router) isClosed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}

// sessionID returns the session's id for a legacy client's, or "".
func (r *router) sessionID(clientID jsonrpc.Raw) jsonrpc.Raw {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, x := range r.requests {
		if x.clientID.Key() == clientID.Key() {
			return id
		}
	}
	return ""
}

// cancelled ends the wait for a response that will not come.
func (r *router) cancelled(id jsonrpc.Raw) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if x, open := r.settle(id); open {
		x.stream.endIfAnswered()
	}
}

func (r *router) settle(id jsonrpc.Raw) (x request, open bool) {
	if x, open = r.requests[id]; open {
		delete(r.requests, id)
		x.stream.owed--
	}
	return x, open
}

// Send implements session.Frontend.
func (r *router) Send(m jsonrpc.Message, relatedRequest jsonrpc.Raw) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch x, open := r.requests[relatedRequest]; {
	case m.IsResponse():
		if x, open = r.settle(m.ID); open {
			m.ID, m.Result = x.clientID, call.Retag(m.Result, m.ID, x.clientID)
			x.stream.respond(m, r.statusOf(m))
		}
	case open && x.stream.takesEvents():
		m.Params = call.Retag(m.Params, relatedRequest, x.clientID)
		x.stream.send(m)
	case !r.stateless && (relatedRequest == "" || isAboutQuestion(m)):
		r.place(m)
	}
}

// statusOf gives the errors of the stateless revision the statuses that it asks for.
func (r *router) statusOf(response jsonrpc.Message) int {
	if !r.stateless {
		return statusOfCode(0)
	}
	return statusOfCode(call.Reply{Error: response.Error}.Code())
}

func isAboutQuestion(m jsonrpc.Message) bool { return m.IsRequest() || m.Method == call.Cancelled }

// place is for a message without a stream of its own. A server waits for the answer to a question, so any stream will do for that.
func (r *router) place(m jsonrpc.Message) {
	var chosen *stream
	for _, s := range r.streams {
		if s.isStandalone() || isAboutQuestion(m) && s.takesEvents() && s.owed > 0 && (chosen == nil || !chosen.isStandalone()) {
			chosen = s
		}
	}
	isSame := func(held jsonrpc.Message) bool { return held.Method == m.Method && held.Params.Raw() == m.Params.Raw() }
	switch {
	case chosen != nil:
		chosen.send(m)
	case m.Method == call.Cancelled && r.withdraw(m.Params.Get("requestId")):
	case m.IsRequest() || len(r.held) < maxHeldNotices && m.Size() <= maxHeldNoticeBytes && !slices.ContainsFunc(r.held, isSame):
		r.held = append(r.held, m)
	}
}

// withdraw reports whether a question was still held.
func (r *router) withdraw(id jsonrpc.Raw) bool {
	before := len(r.held)
	r.held = slices.DeleteFunc(r.held, func(m jsonrpc.Message) bool { return m.IsRequest() && m.ID == id })
	return len(r.held) < before
}

func (r *router) placeHeld() {
	held := r.held
	r.held = nil
	for _, m := range held {
		r.place(m)
	}
}

// SendBatch implements session.Frontend.
func (r *router) SendBatch(responses []jsonrpc.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var s *stream
	var due []jsonrpc.Message
	for _, m := range responses {
		if x, open := r.settle(m.ID); open {
			m.ID = x.clientID
			s, due = x.stream, append(due, m)
		}
	}
	if s != nil {
		s.respondAll(due)
	}
}

// Close implements session.Frontend.
func (r *router) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed, r.held = true, nil
	for _, s := range r.streams {
		s.out.Close()
	}
}

func (r *router) abortStreams() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.streams {
		if s.writing.Load() {
			s.abort()
		}
	}
}
