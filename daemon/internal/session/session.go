// Package session speaks the protocol with one client: it hides the client's era,
// owns its request ids, and sends each call to its server's queue. How messages
// reach the client is left to a front end.
package session

import (
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/process"
	"github.com/mcpmux/mcpmux/daemon/internal/registry"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/daemon/internal/view"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// A Frontend takes what a session has for its client. Its methods never block.
type Frontend interface {
	// Send passes on a message. It belongs to the request with that id, or to none if that is "".
	Send(m jsonrpc.Message, relatedRequest jsonrpc.Raw)
	SendBatch(responses []jsonrpc.Message)
	// SaveState gives what a later daemon needs to go on. If listen is an id, that request now lives on in the state.
	// hasStake says that the session has left state in a server.
	SaveState(state []byte, listen jsonrpc.Raw, hasStake bool)
	// ShowStderr passes on a wrapped server's, or why it did not start. An exit status other than 0 ends the session with it.
	ShowStderr(text string, exitStatus int)
	// Close says that nothing more will be sent. A request that has had no response has not run.
	Close()
}

// Options describe a session.
type Options struct {
	Caller plan.Session
	// Passthrough names the one server to serve under its own names.
	Passthrough string
	// Search hides the tools behind search_tools and call_tool.
	Search bool
	// ResumeState is what an earlier daemon saved.
	ResumeState []byte
	// Parent is nil unless the session has a shim that starts its own processes.
	Parent *process.Parent
	// PID and ShimVersion are for the status alone.
	PID         int
	ShimVersion string
	// Token names the token of a session over HTTP.
	Token string
	// Stateless says that its listens end with their streams, so that no later daemon is to go on with them.
	Stateless bool
}

// Session is one attached client. Its exported methods may be called concurrently, but by no loop.
type Session struct {
	Options  Options
	Started  time.Time
	registry *registry.Registry
	lease    *registry.Lease
	frontend Frontend
	origin   call.Origin
	account  budget.Account
	// since is Started, or zero if it goes on from an earlier daemon.
	since time.Time
	loop  serial.Loop

	// The rest belongs to the loop.
	// client is the legacy client, or the modern one as of its last request. It is nil before the first.
	client *call.Client
	// probing is set while it has sent nothing but server/discover.
	probing bool
	plan    plan.Plan
	routes  []*route // by name
	// rebinds counts the times that a route has been given a server.
	rebinds int
	// view may be out of date: use viewFor.
	view      *view.View
	viewStale bool
	// announced holds the version of each list that the client knows of.
	announced [len(catalog.Kinds)]uint64
	described bool
	// unlisted is set while the client has had the handshake of a wrapped server whose first lists are yet to come.
	unlisted   bool
	announcing serial.Deferred
	// listing counts the requests that wait for each list.
	listing [len(catalog.Kinds)]int

	// requests are those that have yet to end.
	requests map[*request]bool
	byID     map[jsonrpc.Raw]*request
	byCall   map[*call.Call]*request
	counts   call.Counts

	questions []*question
	parked    map[string]*request // by requestState
	roots     roots
	// initialized is set once a legacy client has confirmed the handshake, or gone on to a request.
	initialized bool
	// subscriptions are by the client's URI. Those of a legacy client that were confirmed are in subscribed too.
	subscriptions map[string]view.Target
	subscribed    map[string]bool
	// spellings counts the subscriptions to each resource.
	spellings    map[view.Target]int
	listens      map[jsonrpc.Raw]*listen
	tasks        map[string]taskRef
	pruneTasksAt int
	// lastingTasks are the latest of those that run in the session's own processes.
	lastingTasks []savedTask
	// stakes are by server, and outlast its route.
	stakes map[string]*stake
	links  view.Links
	// shownFault is the last failed start of a wrapped server that the client was shown.
	shownFault *instance.Fault
	// answered is set once the client's input has ended, and closed when no request is left.
	answered chan struct{}
	closed   bool
}

// Open starts a session, which must be closed.
func Open(servers *registry.Registry, memory *budget.Budget, frontend Frontend, options Options) *Session {
	if options.Passthrough != "" {
		options.Caller.Only = []string{options.Passthrough}
	}
	s := &Session{
		Options: options, Started: time.Now(), registry: servers, frontend: frontend, account: budget.Account{Budget: memory},
		origin: call.Origin{
			SessionID: options.Caller.ID, Project: config.FindProject(options.Caller.Dir).Root,
			ConfigFile: options.Caller.ConfigFile, Wrapped: options.Caller.Wrapped != nil,
		},
		requests: map[*request]bool{}, byID: map[jsonrpc.Raw]*request{}, byCall: map[*call.Call]*request{}, parked: map[string]*request{},
		subscriptions: map[string]view.Target{}, subscribed: map[string]bool{}, spellings: map[view.Target]int{},
		listens: map[jsonrpc.Raw]*listen{}, tasks: map[string]taskRef{}, stakes: map[string]*stake{},
	}
	state, resumes := parseState(options.ResumeState)
	if s.restoreStakes(state); !resumes {
		s.since = s.Started
	}
	s.lease = servers.Acquire(options.Caller, options.Parent, func(assigned registry.Assigned) { s.loop.Do(func() { s.assign(assigned) }) })
	if resumes {
		s.run(func() { s.resume(state) })
	}
	return s
}

// run waits for f to have run on the loop, unless the session has been closed.
func (s *Session) run(f func()) {
	s.loop.Wait(func() {
		if !s.closed {
			f()
		}
	})
}

func (s *Session) wraps() bool { return s.Options.Caller.Wrapped != nil }

// merges reports whether servers appear under the gateway's names.
func (s *Session) merges() bool { return s.Options.Passthrough == "" && !s.wraps() }

// Receive takes one line from the client.
func (s *Session) Receive(line jsonrpc.Raw) {
	if texts, isBatch := jsonrpc.Split(line); isBatch {
		s.run(func() { s.takeBatch(texts) })
	} else if m, fault := jsonrpc.Parse(line); fault != nil {
		s.Reject(jsonrpc.Reject(m, fault, line))
	} else {
		s.run(func() { s.take(m, nil) })
	}
}

// Reject answers for a line that cannot be taken.
func (s *Session) Reject(line jsonrpc.Rejection) { s.run(func() { s.reject(line, nil) }) }

func (s *Session) reject(line jsonrpc.Rejection, in *batch) {
	line.Answer(func(refusal jsonrpc.Message) { s.newRequest(refusal, in).end(call.Reply{Error: refusal.Error}) }, s.takeAnswer)
}

func (s *Session) take(m jsonrpc.Message, in *batch) {
	switch {
	case m.IsRequest():
		s.takeRequest(s.newRequest(m, in))
	case m.IsResponse():
		s.takeAnswer(m)
	case m.Method == call.Cancelled:
		if x := s.byID[m.Params.Get("requestId").Key()]; x != nil {
			x.cancel(m.Params.Get("reason").Text())
		}
		s.endListen(m.Params.Get("requestId"))
	case m.Method == call.Initialized:
		s.confirmHandshake()
	case m.Method == call.Progress:
		// Progress on a question has no call to travel with.
	case m.Method == call.CallTool:
		// Some servers would run it without an id, past filters and pins.
	default:
		s.notifyServers(m)
	}
}

// takeRequest tells the eras apart.
func (s *Session) takeRequest(x *request) {
	meta := x.params.Get("_meta").Object()
	version := meta.Get(mcp.MetaKeyProtocolVersion)
	if s.client == nil {
		s.probing = x.method == call.Discover
	}
	switch {
	case x.method == call.Discover || x.method == call.Listen:
		s.modernRequest(x, meta)
	case s.isLegacy() && version.Text() != call.ModernRevision:
		s.legacyRequest(x)
	case version != "" || meta.Get(mcp.MetaKeyClientCapabilities) != "":
		s.modernRequest(x, meta)
	case s.client != nil && x.method != call.Initialize && x.method != call.Ping:
		s.modernRequest(x, meta)
	default:
		s.legacyRequest(x)
	}
}

func (s *Session) isLegacy() bool { return s.client != nil && !s.client.Modern() }

// introduce takes note of who the client is. From then on changes are announced.
func (s *Session) introduce(client *call.Client) {
	s.client, s.announced = client, s.viewFor(client).Versions
	s.endProbing(!client.Modern())
	s.registry.SetClient(s.lease, server.Client{Client: client, Roots: s.roots.given})
	s.saveState("")
}

// endProbing tells a server that waits with its handshake who the client has turned out to be.
func (s *Session) endProbing(ends bool) {
	if s.probing && ends {
		s.probing = false
		for _, rt := range s.routes {
			rt.terms.Client = s.client
			rt.binding.SetTerms(rt.terms)
		}
	}
}

// EndInput says that the client will send no more, so that no server waits for an answer.
// The channel is closed once all its requests have been answered.
func (s *Session) EndInput() <-chan struct{} {
	answered := make(chan struct{})
	s.loop.Wait(func() {
		s.answered = answered
		s.refuseQuestions()
		for x := range s.requests {
			x.endStream()
		}
		s.checkAnswered()
	})
	return answered
}

func (s *Session) checkAnswered() {
	if s.answered == nil || len(s.requests) > 0 {
		return
	}
	select {
	case <-s.answered:
	default:
		close(s.answered)
	}
}

// Close ends the session. Its requests are cancelled, and get no response.
func (s *Session) Close() {
	s.run(func() {
		s.closed = true
		// First, so that no waiting call takes the place of one that is cancelled.
		for _, rt := range s.routes {
			rt.binding.Leave()
		}
		s.refuseQuestions()
		for x := range s.requests {
			x.cancel(sessionEnded)
		}
		s.frontend.Close()
	})
	s.registry.Release(s.lease)
}
