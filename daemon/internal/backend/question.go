package backend

import (
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// question is put to a client, and may be withdrawn even before Ask has returned.
type question struct {
	// release runs once, when the question is answered or withdrawn.
	release func()

	mu      sync.Mutex
	over    bool
	retract func()
}

func (q *question) ask(peer call.Peer, what call.Question, answer func(call.Reply)) {
	retract := peer.Ask(what, func(r call.Reply) {
		if _, first := q.end(); first {
			answer(r)
		}
	})
	q.mu.Lock()
	q.retract = retract
	over := q.over
	q.mu.Unlock()
	if over {
		retract()
	}
}

func (q *question) end() (retract func(), first bool) {
	q.mu.Lock()
	retract, first, q.over = q.retract, !q.over, true
	q.mu.Unlock()
	if first {
		q.release()
	}
	return retract, first
}

func (q *question) withdraw() {
	if retract, first := q.end(); first && retract != nil {
		retract()
	}
}

// question handles a request from a legacy server.
func (b *Backend) question(m jsonrpc.Message, parent jsonrpc.Raw) {
	respond := func(r call.Reply) {
		response := jsonrpc.Message{ID: m.ID, Result: r.Result, Error: r.Error}
		if !b.fits(response) {
			response = b.tooLarge(response).Response(m.ID)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		_ = b.link.Send(response)
	}
	if r, ok := b.ownAnswer(m.Method); ok {
		respond(r)
		return
	}
	owner, err := b.findOwner(m, parent)
	if err != nil {
		refusal := call.Unavailable(`mcpmux cannot tell which session %s from %s is for: %v; give it "mode": "per-session"`,
			m.Method, b.config.Name, err)
		b.config.Events.Note("mcpmux", refusal.Message())
		respond(refusal)
		return
	}
	b.expectCompletion(m.Params, owner.session)
	what := call.Question{Method: m.Method, Params: m.Params}
	for _, c := range owner.calls {
		what.Callers = append(what.Callers, c.Caller)
	}
	peer := owner.peer(func(c *call.Call) bool { return call.TakesInput(c.Method) })
	b.track(m.ID, owner).ask(peer, what, func(r call.Reply) {
		switch {
		case m.Method != call.ListRoots:
		case r.Error == "":
			b.knowsRoots.Store(true)
		case peer == owner.session:
			// A modern client can be asked only during a call, and servers ask for roots as they start.
			r = b.projectRoots()
		}
		b.takeQuestion(m.ID)
		respond(r)
	})
}

// ownAnswer answers what no client is to be asked.
func (b *Backend) ownAnswer(method string) (call.Reply, bool) {
	switch {
	case method == call.Ping:
		return call.Done, true
	case b.config.Events.Owner() != nil:
		return call.Reply{}, false
	case method == call.ListRoots && b.config.Root != "":
		return b.projectRoots(), true
	case method == call.ListRoots || method == call.Sample:
		return call.Fail(jsonrpc.CodeMethodNotFound,
			`%s is not offered to %s, which sessions share; give it "mode": "per-session"`, method, b.config.Name), true
	}
	return call.Reply{}, false
}

func (b *Backend) projectRoots() call.Reply {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(b.config.Root), "/")}
	root := jsonrpc.Object{}.With("uri", jsonrpc.String(uri.String())).With("name", jsonrpc.String(filepath.Base(b.config.Root)))
	return call.Reply{Result: jsonrpc.Object{}.With("roots", "["+root.Raw()+"]")}
}

// track pauses every call that may be waiting for the answer, since the server does not say which.
func (b *Backend) track(id jsonrpc.Raw, owner owner) *question {
	for _, c := range owner.calls {
		c.Pause()
	}
	q := &question{release: func() {
		for _, c := range owner.calls {
			c.Resume()
		}
	}}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.questions[id.Key()] = q
	return q
}

func (b *Backend) takeQuestion(id jsonrpc.Raw) *question {
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.questions[id.Key()]
	delete(b.questions, id.Key())
	return q
}
