package backend

import (
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// question is one that a session has been asked.
type question struct {
	call.Question
	// id is a legacy server's own.
	id      jsonrpc.Raw
	session call.Peer
	over    bool
	// closed, if set, runs when it is answered or withdrawn.
	closed func()
}

// put asks a session, and stops the clock of every call that may be waiting for the answer.
func (b *Backend) put(session call.Peer, what call.Question, answered func(call.Reply)) *question {
	q := &question{Question: what, session: session}
	q.Answer = func(r call.Reply) {
		b.config.Loop.Do(func() {
			if b.close(q) {
				answered(r)
			}
		})
	}
	for _, c := range q.Calls {
		b.config.Events.Asking(c, 1)
	}
	session.Ask(&q.Question)
	return q
}

func (b *Backend) close(q *question) (wasOpen bool) {
	if q.over {
		return false
	}
	q.over = true
	for _, c := range q.Calls {
		b.config.Events.Asking(c, -1)
	}
	if q.closed != nil {
		q.closed()
	}
	return true
}

func (b *Backend) withdraw(q *question) {
	if b.close(q) {
		q.session.Withdraw(&q.Question)
	}
}

// question handles a request from a legacy server.
func (b *Backend) question(m jsonrpc.Message, parent jsonrpc.Raw) {
	shared, remedy := b.config.Events.Owner() == nil, "call again"
	if shared && m.Method != call.Ping && m.Method != call.ListRoots && (m.Method == call.Sample || parent == "" && taskOf(m) == "") {
		remedy = b.config.Events.AskedUnattributed()
	}
	switch {
	case m.Method == call.Ping:
		b.respond(m, call.Done)
		return
	case shared && m.Method == call.ListRoots && b.config.Roots.Exists():
		b.respond(m, call.Reply{Result: b.config.Roots})
		return
	case shared && m.Method == call.ListRoots:
		b.respond(m, call.Fail(jsonrpc.CodeMethodNotFound, "%s is not offered to %s, which has been told of no roots", m.Method, b.config.Name))
		return
	case shared && m.Method == call.Sample:
		b.respond(m, call.Fail(jsonrpc.CodeMethodNotFound, "%s is not offered to %s while sessions share it; %s", m.Method, b.config.Name, remedy))
		return
	}
	if shared && parent == "" && taskOf(m) == "" {
		parent = b.owners.expectedAsker()
	}
	session, calls, err := b.findOwner(m, parent)
	if err != nil {
		refusal := call.Unavailable("mcpmux cannot tell which session %s from %s is for: %v; %s", m.Method, b.config.Name, err, remedy)
		b.config.Note("mcpmux", refusal.Message())
		b.respond(m, refusal)
		return
	}
	b.owners.expectCompletion(m.Params, session)
	release := func() {}
	if m.Method == call.ListRoots {
		release = b.holdForAnswer()
	}
	what := call.Question{Method: m.Method, Params: m.Params, Calls: slices.Collect(calls)}
	slices.Reverse(what.Calls)
	q := b.put(session, what, func(r call.Reply) {
		b.roots.fromClient = b.roots.fromClient || m.Method == call.ListRoots && r.Error == ""
		b.remember()
		b.respond(m, r)
	})
	q.id, b.questions[m.ID.Key()] = m.ID, q
	b.remember()
	q.closed = func() {
		delete(b.questions, m.ID.Key())
		b.remember()
		// Later, so that the answer takes the hold over first.
		b.config.Loop.Later(release)
		b.config.Loop.Later(b.config.Events.Unblocked)
	}
}

// IsAsking reports whether a legacy server waits for a client's answer.
func (b *Backend) IsAsking() bool { return len(b.questions) > 0 }

func (b *Backend) respond(question jsonrpc.Message, r call.Reply) {
	response := jsonrpc.Message{ID: question.ID, Result: r.Result, Error: r.Error}
	if fault := Oversized(b.config.Name, "answer", response, b.config.MaxRequestBytes); fault != nil {
		response = fault.Response(question.ID)
	}
	_ = b.link.Send(response)
	if question.Method == call.ListRoots && response.Error == "" {
		b.holdUntilApplied()
	}
}
