// Package session is the edge toward one client. It hides the client's protocol
// era, owns its request ids, and queues what it is sent, so that no client can
// stall another. Where a call goes is left to the router.
package session

import (
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/router"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Options describe a session.
type Options struct {
	router.Options
	// ResumeState is what an earlier daemon handed to the shim.
	ResumeState []byte
	// PID and ShimVersion are for the status alone.
	PID         int
	ShimVersion string
}

// Session is one attached client. Receive is for one goroutine; all else may be called concurrently.
type Session struct {
	Options Options
	Started time.Time
	router  *router.Router
	out     *outbox
	closing sync.Once

	// Neither the router nor a call is used while mu is held: they call back.
	mu sync.Mutex
	// revision is the one that initialize agreed on, and "" for a modern client.
	revision string
	// client is the legacy client, or the modern one as of its last request.
	client    *call.Client
	exchanges map[*exchange]bool
	byID      map[jsonrpc.Raw]*exchange
	legacy    legacyState
	parked    map[string]*exchange // by requestState
	questions []*openQuestion      // for a modern client
	listens   map[jsonrpc.Raw]*listen
	// drained is set once the daemon is ending, and closed when no call is left.
	drained                   chan struct{}
	isDrained, hungUp, closed bool
}

// Open starts a session.
func Open(shared *router.Shared, options Options) *Session {
	s := &Session{
		Options: options, Started: time.Now(), out: newOutbox(),
		exchanges: map[*exchange]bool{}, byID: map[jsonrpc.Raw]*exchange{}, parked: map[string]*exchange{},
		listens: map[jsonrpc.Raw]*listen{}, legacy: legacyState{asked: map[jsonrpc.Raw]func(call.Reply){}, subscribed: map[string]bool{}},
	}
	s.router = router.Open(shared, options.Options, s)
	s.resume(options.ResumeState)
	return s
}

// Receive takes one line from the client. It blocks only while the client is far behind with reading.
func (s *Session) Receive(line jsonrpc.Raw) {
	s.out.awaitRoom()
	if texts, isBatch := jsonrpc.Split(line); isBatch {
		s.receiveBatch(texts)
	} else {
		s.receive(line, nil)
	}
}

// Skip answers for a line that was too large to take.
func (s *Session) Skip(line *jsonrpc.TooLargeError) {
	if line.WasResponse() {
		s.takeAnswer(line.Response())
	} else {
		s.out.send(line.Response())
	}
}

func (s *Session) receive(text jsonrpc.Raw, in *batch) {
	m, fault := jsonrpc.Parse(text)
	switch {
	case fault != nil:
		if refusal, due := m.Refusal(fault); due {
			s.newExchange(refusal, in).reply(call.Reply{Error: refusal.Error})
		}
	case m.IsRequest():
		s.request(m, in)
	case m.IsResponse():
		s.takeAnswer(m)
	case m.Method == call.Cancelled:
		s.cancel(m.Params.Get("requestId"), m.Params.Get("reason").Text())
	case m.Method == call.Initialized:
		s.initialized()
	case m.Method == call.Progress:
		// Progress on a question has no call to travel with.
	default:
		s.router.Notify(m.Method, m.Params)
	}
}

func (s *Session) request(m jsonrpc.Message, in *batch) {
	s.mu.Lock()
	// What is left unsettled goes to the next daemon. Only what a running call needs is still served.
	handBack := s.drained != nil && in == nil && m.Method != call.Ping && s.parked[m.Params.Get("requestState").Text()] == nil
	revision, knownModern := s.revision, s.revision == "" && s.client != nil
	s.mu.Unlock()
	if handBack {
		return
	}
	x, meta := s.newExchange(m, in), m.Params.Get("_meta").Object()
	version := meta.Get(mcp.MetaKeyProtocolVersion)
	switch {
	case m.Method == call.Discover || m.Method == call.Listen:
		s.modernRequest(x, m, meta)
	case revision != "" && version.Text() != call.ModernRevision:
		s.legacyRequest(x, m)
	case version != "" || meta.Get(mcp.MetaKeyClientCapabilities) != "":
		s.modernRequest(x, m, meta)
	case knownModern && m.Method != call.Initialize && m.Method != call.Ping:
		s.modernRequest(x, m, meta)
	default:
		s.legacyRequest(x, m)
	}
}

func (s *Session) cancel(id jsonrpc.Raw, reason string) {
	s.mu.Lock()
	x := s.byID[id.Key()]
	s.mu.Unlock()
	if x != nil {
		x.call.Cancel(reason)
	}
	s.endListen(id)
}

// Notify takes a notification that belongs to no call.
func (s *Session) Notify(method string, params jsonrpc.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.revision == "" {
		s.notifyListens(method, params)
	} else {
		s.notifyLegacy(method, params)
	}
}

// Ask takes a question that belongs to no call, which only a legacy client can be asked.
func (s *Session) Ask(q call.Question, answer func(call.Reply)) (withdraw func()) {
	return s.askLegacy(q, answer)
}

// Next waits for the next frame for the client. After Close it returns what is left, and then false.
func (s *Session) Next() (Frame, bool) { return s.out.next() }

// Drain stops taking requests. The channel is closed once those taken have been answered.
func (s *Session) Drain() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drained == nil {
		s.drained = make(chan struct{})
		s.checkDrained()
	}
	return s.drained
}

func (s *Session) checkDrained() {
	if s.drained != nil && len(s.exchanges) == 0 && !s.isDrained {
		s.isDrained = true
		close(s.drained)
	}
}

// Close ends the session. Calls that still run get that error; with none they are cancelled, for a client that has gone.
func (s *Session) Close(failure *jsonrpc.Error) { s.closing.Do(func() { s.close(failure) }) }

func (s *Session) close(failure *jsonrpc.Error) {
	s.mu.Lock()
	s.closed = true
	var calls []*call.Call
	for x := range s.exchanges {
		calls = append(calls, x.call)
	}
	s.mu.Unlock()
	for _, c := range calls {
		if failure == nil {
			c.Cancel("the session has ended")
		} else {
			c.Abort(call.Reply{Error: failure.Raw()})
		}
	}
	if failure != nil {
		// A call that has just ended may have its reply still on the way. Left unsettled, it would run again.
		s.mu.Lock()
		for x := range s.exchanges {
			x.send(call.Reply{Error: failure.Raw()})
		}
		s.mu.Unlock()
	}
	s.HangUp()
	s.out.close()
	s.router.Close()
}

// Status describes a session.
type Status struct {
	router.Summary
	ClientName, ClientVersion, Revision string
}

// Status describes the session as it is now.
func (s *Session) Status() Status {
	status := Status{Summary: s.router.Summary()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		status.ClientName, status.ClientVersion = s.client.Info.Get("name").Text(), s.client.Info.Get("version").Text()
		if status.Revision = s.revision; s.revision == "" {
			status.Revision = call.ModernRevision
		}
	}
	return status
}
