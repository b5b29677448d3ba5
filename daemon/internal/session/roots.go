package session

import (
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// modernRootsLast is how long a modern client's roots are believed, since it announces no change.
const modernRootsLast = 10 * time.Second

// roots are what decides which process of a server that follows them a session gets.
type roots struct {
	// given are the client's as of givenAt, which is zero while they are unknown. assigned are those that its servers were chosen for.
	given, assigned jsonrpc.Raw
	givenAt         time.Time
	asking          *question
	// outdated is set if they have changed since the question was put.
	outdated bool
}

func (r *roots) forget() { r.givenAt, r.outdated = time.Time{}, r.asking != nil }

func (r *roots) arePending() bool { return r.asking != nil || r.given != r.assigned }

var listRoots = call.Question{Method: call.ListRoots}

// ensureRoots keeps a call from running before its server has the client's roots.
func (s *Session) ensureRoots(x *request) {
	rt, r := x.route, &s.roots
	if rt.guessedRoots && x.canAsk(&listRoots) {
		rt.guessedRoots = false
		rt.binding.Notify(call.RootsChanged, jsonrpc.Object{})
	}
	launch := rt.terms.Entry.Launch
	if launch == nil || !launch.FollowsRoots || x.client.Capabilities.Get("roots") == "" || x.client.Modern() && !x.canAsk(&listRoots) {
		return
	}
	switch {
	case r.asking != nil:
		r.asking.candidates = append(r.asking.candidates, x)
	case r.givenAt.IsZero() || x.client.Modern() && time.Since(r.givenAt) > modernRootsLast:
		s.askForRoots([]*request{x})
	}
	rt.hold(r.arePending())
}

// askForRootsEarly is for a server that starts with its session, and so would have to start again at the first call.
func (s *Session) askForRootsEarly() {
	starts := func(rt *route) bool {
		launch := rt.terms.Entry.Launch
		return launch != nil && launch.FollowsRoots && !launch.Policy.Lazy
	}
	if s.isLegacy() && s.client.Capabilities.Get("roots") != "" && s.roots.asking == nil && slices.ContainsFunc(s.routes, starts) {
		s.askForRoots(nil)
	}
}

func (rt *route) hold(held bool) {
	if rt.terms.Held != held {
		rt.terms.Held = held
		rt.binding.SetTerms(rt.terms)
	}
}

func (s *Session) askForRoots(candidates []*request) {
	r := &s.roots
	q := &question{Question: &call.Question{Method: call.ListRoots}, candidates: candidates}
	q.Answer = func(answer call.Reply) { s.loop.Do(func() { s.takeRoots(q, answer) }) }
	r.asking, r.outdated = q, false
	s.ask(q)
}

func (s *Session) takeRoots(q *question, answer call.Reply) {
	r := &s.roots
	switch r.asking = nil; {
	case s.closed:
		return
	case r.outdated && answer.Error == "":
		s.askForRoots(q.candidates)
		return
	case answer.Result.Get("roots").IsArray():
		r.given, r.givenAt = answer.Result.Get("roots").Clone(), time.Now()
	case s.answered != nil || !s.isLegacy():
		// The client never had its say, so its calls must not run with wider bounds.
		for x := range s.requests {
			if x.route != nil && x.route.terms.Held {
				x.binding.Cancel(x.call, "")
				x.end(call.Unavailable("%s: needs the client's roots, and got none", x.route.name))
			}
		}
	default:
		// The server is left to its own arguments, as it would be without the gateway.
		r.given, r.givenAt = "null", time.Now()
	}
	if r.arePending() {
		s.registry.SetClient(s.lease, server.Client{Client: s.client, Roots: r.given})
		return
	}
	for _, rt := range s.routes {
		rt.hold(false)
	}
}

// answerRootsOutsideCalls is for a modern client, which can be asked only during a call, while servers ask for
// roots as they start. A call that waits for the server takes the question. With none, the project root stands in until the next.
func (rt *route) answerRootsOutsideCalls(q *question) (answered bool) {
	if len(q.candidates) == 0 {
		for x := range rt.session.requests {
			if x.route == rt && x.canAsk(q.Question) {
				q.candidates = append(q.candidates, x)
			}
		}
	}
	if launch := rt.terms.Entry.Launch; len(q.candidates) == 0 && launch != nil {
		rt.guessedRoots = true
		q.answer(call.Roots(launch.Root))
		return true
	}
	return false
}
