package session

import (
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// request is one of the client's, or one that the session makes on its behalf.
type request struct {
	session *Session
	// id is the one that waits for the reply, and "" while none does.
	id     jsonrpc.Raw
	method string
	params jsonrpc.Object
	client *call.Client
	batch  *batch
	// done takes the reply to a request of the session's own.
	done func(call.Reply)
	// stop, if set, runs when it is cancelled.
	stop func()

	// These are set once it has become a call.
	call    *call.Call
	route   *route
	binding *server.Binding
	// streams is set once a notification has named it as its stream.
	streams bool
	// wasSubscribed is set on a subscribe that repeats another.
	wasSubscribed bool
	// parking is set while a modern client has its questions.
	parking *parking
}

func (s *Session) newRequest(m jsonrpc.Message, in *batch) *request {
	if in != nil {
		in.open++
	}
	// The id would keep the whole line alive for as long as the response waits.
	x := &request{session: s, id: m.ID.Clone(), method: m.Method, params: m.Params, batch: in}
	s.requests[x], s.byID[x.id.Key()] = true, x
	return x
}

// subrequest makes a call for a request that needs several.
func (s *Session) subrequest(client *call.Client, method, member, value string, done func(call.Reply)) {
	x := &request{session: s, method: method, params: jsonrpc.Object{}.With(member, jsonrpc.String(value)), client: client, done: done}
	s.requests[x] = true
	s.dispatch(x)
}

// finish gives a reply the form of the client's era, and ends the request with it.
func (x *request) finish(r call.Reply) {
	switch {
	case !x.session.requests[x]:
	case r.Cancelled || x.done != nil:
		x.end(r)
	case !x.client.Modern():
		x.end(x.session.legacyReply(x, r))
	case !x.askToOpenURLs(r):
		x.end(modernReply(x.method, r))
	}
}

func (x *request) refuse(code int64, format string, args ...any) {
	x.end(call.Fail(code, format, args...))
}

// end is the one place where a request ends. A parked one keeps the reply for its retry.
func (x *request) end(r call.Reply) {
	s := x.session
	if x.parking != nil && r.Cancelled {
		x.unpark()
	} else if x.parking != nil {
		x.parking.reply = new(r)
	}
	delete(s.requests, x)
	if x.respond(r); x.done != nil {
		x.done(r)
	}
	if len(s.questions) > 0 {
		s.placeQuestions()
	}
	s.checkAnswered()
}

// respond answers the id that waits, if one does.
func (x *request) respond(r call.Reply) {
	s, id := x.session, x.id
	if id == "" {
		return
	}
	if x.id = ""; s.byID[id.Key()] == x {
		delete(s.byID, id.Key())
	}
	if x.streams {
		r.Result = call.Retag(r.Result, call.OwnRequest, id)
	}
	var response jsonrpc.Message
	if !r.Cancelled {
		response = jsonrpc.Message{ID: id, Result: r.Result, Error: r.Error}
		if fault := s.excess(response); fault != nil {
			response = fault.Response(id)
		}
	}
	if x.batch != nil {
		s.addToBatch(x.batch, response)
		x.batch = nil
	} else if !r.Cancelled {
		s.frontend.Send(response, id)
	}
}

func (x *request) cancel(reason string) {
	if x.call != nil {
		x.binding.Cancel(x.call, reason)
	}
	if x.stop != nil {
		x.stop()
	}
	x.end(call.Reply{Cancelled: true})
}

// endStream is for a client that will send no more, and so could not.
func (x *request) endStream() {
	if x.streams && !call.TakesInput(x.method) {
		x.binding.Cancel(x.call, "")
		x.finish(call.StreamEnd)
	}
}

// clientLimits are the sizes at which clients close the link, and so lose every server at once.
var clientLimits = map[string]int{
	"claude-code":      16 << 20,
	"codex-mcp-client": 8 << 20,
}

// excess says why the client must not be sent a message, or returns nil.
func (s *Session) excess(m jsonrpc.Message) *jsonrpc.Error {
	// The usual message is below every limit, and needs no look-up.
	if size := m.Size(); size > 1<<20 && s.client != nil {
		name := s.client.Info.Get("name").Text()
		if limit, known := clientLimits[name]; known && size >= limit {
			return jsonrpc.Errorf(jsonrpc.CodeInternalError,
				"the message has %d bytes, and the limit of %s is %d bytes (%d MiB); ask for less", size, name, limit, limit>>20)
		}
	}
	return nil
}
