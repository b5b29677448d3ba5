package http

import (
	"net/http"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	// maxInitializeBytes bounds what a session keeps of its client, in memory and in its file.
	maxInitializeBytes = 64 << 10
	notRun             = "mcpmuxd is stopping, and this request has not run; send it again"
)

// exchange is one HTTP request that has been admitted.
type exchange struct {
	w      http.ResponseWriter
	r      *http.Request
	bearer *bearer
	// server is the one that the path names, or "" for the merged view.
	server   string
	bodyRead bool
}

func (x *exchange) serve() *refusal {
	defer x.bearer.openRequests.Add(-1)
	if x.bearer.openRequests.Add(1) > maxOpenRequests {
		return refuse(http.StatusTooManyRequests, "the token %s has %d requests and streams open, which is the limit", x.bearer.Name, maxOpenRequests)
	}
	hasSession := x.r.Header.Get(sessionHeader) != "" && x.r.Header.Get(mcp.HeaderProtocolVersion) != call.ModernRevision
	switch {
	case x.r.Method == http.MethodPost:
		return x.post()
	case x.r.Method == http.MethodGet && hasSession:
		return x.inSession(func(c *client) *refusal { return x.stream(c, nil, false) })
	case x.r.Method == http.MethodDelete && hasSession:
		return x.inSession(func(c *client) *refusal { x.bearer.end(c); return nil })
	}
	x.w.Header().Set("Allow", http.MethodPost)
	return refuse(http.StatusMethodNotAllowed, "use POST; GET and DELETE are for a session, and need its %s", sessionHeader)
}

func (x *exchange) inSession(serve func(*client) *refusal) *refusal {
	id := x.r.Header.Get(sessionHeader)
	if refused := checkLegacyVersion(x.r.Header); refused != nil {
		return refused
	} else if id == "" {
		return refuse(http.StatusBadRequest, "the header %s is missing; send initialize first", sessionHeader)
	}
	c, refused := x.bearer.find(x.server, id)
	if refused != nil {
		return refused
	}
	defer x.bearer.release(c)
	return serve(c)
}

func (x *exchange) post() *refusal {
	body, refused := x.readBody()
	if refused != nil {
		return refused
	}
	messages, isBatch, refused := parseBody(body)
	if refused != nil {
		return refused
	}
	for at, m := range messages {
		messages[at] = x.bearer.withOwnRoots(m)
	}
	switch stateless := slices.ContainsFunc(messages, func(m jsonrpc.Message) bool { return isStateless(x.r.Header, m) }); {
	case stateless && isBatch:
		return refuse(http.StatusBadRequest, "revision %s has no batches", call.ModernRevision)
	case stateless:
		return x.postStateless(messages[0])
	case !isBatch && messages[0].Method == call.Initialize && messages[0].IsRequest():
		return x.initialize(messages[0])
	}
	return x.inSession(func(c *client) *refusal { return x.pass(c, messages, isBatch) })
}

func (x *exchange) initialize(m jsonrpc.Message) *refusal {
	if m.Size() > maxInitializeBytes {
		return refuse(http.StatusRequestEntityTooLarge, "%s may have %d KiB", call.Initialize, maxInitializeBytes>>10)
	}
	c, id, refused := x.bearer.open(x.server)
	if refused != nil {
		return refused
	}
	defer x.bearer.release(c)
	x.w.Header().Set(sessionHeader, id)
	return x.pass(c, []jsonrpc.Message{m}, false)
}

func (x *exchange) postStateless(m jsonrpc.Message) *refusal {
	switch {
	case m.IsResponse():
		return refuse(http.StatusBadRequest, "in revision %s a client sends no responses", call.ModernRevision)
	case m.IsRequest():
		if refused := checkStateless(x.r.Header, m); refused != nil {
			return refused
		}
	case m.Method == call.Cancelled:
		// The id may be another client's as well. It is the closed stream that cancels.
		x.w.WriteHeader(http.StatusAccepted)
		return nil
	}
	c, refused := x.bearer.stateless(x.server, m)
	if refused != nil {
		return refused
	}
	defer x.bearer.release(c)
	if refused := checkParamHeaders(x.r.Header, m, c.session); refused != nil {
		return refused
	}
	return x.pass(c, []jsonrpc.Message{m}, false)
}

func (x *exchange) pass(c *client, messages []jsonrpc.Message, isBatch bool) *refusal {
	if slices.ContainsFunc(messages, jsonrpc.Message.IsRequest) {
		return x.stream(c, messages, isBatch)
	}
	if c.isClosed() {
		return errEnded
	}
	c.take(messages, false)
	x.w.WriteHeader(http.StatusAccepted)
	return nil
}

// take gives the session messages whose requests have joined a stream.
func (c *client) take(messages []jsonrpc.Message, isBatch bool) {
	var batch []jsonrpc.Raw
	for _, m := range messages {
		switch {
		case m.Method == call.Cancelled && !m.IsRequest():
			if id := c.sessionID(m.Params.Get("requestId")); id != "" {
				c.cancel(id, m.Params)
			}
		case isBatch:
			batch = append(batch, jsonrpc.Own(m.AppendLine(nil)))
		default:
			c.session.Take(m)
		}
	}
	if isBatch {
		c.session.Receive(jsonrpc.Array(batch).OneLine())
	}
}

func (c *client) cancel(id jsonrpc.Raw, params jsonrpc.Object) {
	c.session.Take(jsonrpc.Message{Method: call.Cancelled, Params: params.With("requestId", id)})
	c.cancelled(id)
}

// stream answers the requests among the messages. With no messages it is the session's stream for all else.
func (x *exchange) stream(c *client, messages []jsonrpc.Message, isBatch bool) *refusal {
	s := newStream(x.w, x.r, x.bearer.bodies.Budget)
	defer s.out.Discard()
	endless := messages == nil || messages[0].Method == call.Listen || messages[0].Method == call.StreamEvents
	if s.jsonOnly && endless {
		return refuse(http.StatusNotAcceptable, "this request must accept %s", eventStream)
	}
	if !c.join(s, messages) {
		return errEnded
	}
	if messages == nil {
		s.out.Wake()
	}
	c.take(messages, isBatch)
	// The stream may stay open for long, and must not keep the body alive.
	clear(messages)
	s.run(x.r.Context(), func() bool {
		c.save()
		return !x.bearer.revoked.Load()
	})
	unanswered := c.leave(s)
	switch gone := s.err != nil || x.r.Context().Err() != nil; {
	case gone && c.stateless:
		for id := range unanswered {
			c.cancel(id, jsonrpc.Object{}.With("reason", `"the client closed the stream"`))
		}
	case gone:
	case !s.begun && (c.isClosed() || x.bearer.revoked.Load()):
		return errEnded
	case !s.begun:
		// All its requests were cancelled.
		s.beginEvents()
	case !endless:
		x.failUnanswered(s, unanswered)
	}
	return nil
}

// failUnanswered ends a stream that has begun, and whose session has been closed.
func (x *exchange) failUnanswered(s *stream, unanswered map[jsonrpc.Raw]jsonrpc.Raw) {
	reason := errEnded.fault.Message
	if x.bearer.front.stopped.Load() {
		reason = notRun
	}
	var lines jsonrpc.Text
	for _, id := range unanswered {
		lines.AddLine(jsonrpc.Errorf(jsonrpc.CodeInternalError, "%s", reason).Response(id))
	}
	if lines.Len() > 0 {
		s.writeFrame(&lines)
	}
}
