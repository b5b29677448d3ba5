package backend_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/transporttest"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

var client = &call.Client{Revision: call.LegacyRevisions[0], Capabilities: jsonrpc.EmptyObject}

// rig stands in for a backend's server. An event that no test expects finds no method, and panics.
type rig struct {
	backend.Events
	*transporttest.Process
	backend *backend.Backend
	loop    serial.Loop
	owner   call.Peer
	replies map[*call.Call]call.Reply
}

func (r *rig) Finished(c *call.Call, reply call.Reply) { r.replies[c] = reply }
func (*rig) OnlySession() call.Peer                    { return nil }
func (r *rig) Owner() call.Peer                        { return r.owner }
func (*rig) Asking(*call.Call, int)                    {}
func (*rig) Remember(backend.Memo)                     {}
func (*rig) AskedUnattributed() string                 { return "" }
func (*rig) Unblocked()                                {}

func connect(t testing.TB, confirmsRoots bool) *rig {
	r := &rig{replies: map[*call.Call]call.Reply{}}
	var err error
	r.backend, _, err = backend.Connect(t.Context(), backend.Config{
		Name: "db", Loop: &r.loop, Events: r, Budget: new(budget.Budget), Client: client, ConfirmsRoots: confirmsRoots,
		Note: func(string, string) {}, Mask: func(text string) string { return text },
		Open: func(_ context.Context, sink transport.Sink) (transport.Link, error) {
			r.Process = transporttest.Start(sink, false)
			return r.Process, nil
		},
	})
	if err == nil {
		_, err = r.backend.Request(t.Context(), call.ListTools, jsonrpc.Object{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) call(s *session) *call.Call {
	c := &call.Call{Method: call.CallTool, Client: client, Session: s}
	r.loop.Wait(func() { r.backend.Call(c) })
	return c
}

func (r *rig) acceptsAfter(d time.Duration) (accepts bool) {
	time.Sleep(d)
	synctest.Wait()
	r.loop.Wait(func() { accepts = r.backend.Accepts() })
	return accepts
}

type session struct {
	call.Peer
	questions []*call.Question
}

func (s *session) Ask(q *call.Question) { s.questions = append(s.questions, q) }

func TestAnErrorWithoutAnIDAnswersOnlyACallThatItMustBeFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const unnamed = `{"id":null,"error":{"code":-32700,"message":"cannot parse"}}`
		r, s := connect(t, false), &session{}
		sole := r.call(s)
		if r.Say(unnamed); r.replies[sole].Message() != "cannot parse" {
			t.Errorf("the only call got %+v", r.replies[sole])
		}
		r.call(s)
		second := r.call(s)
		r.Say(unnamed)
		// Now it may be the cancellation that the server has refused.
		r.loop.Wait(func() { r.backend.Cancel(second, "") })
		if r.Say(unnamed); len(r.replies) != 1 {
			t.Errorf("it guessed: %+v", r.replies)
		}
	})
}

func TestASessionStaysACandidateAfterItsCall(t *testing.T) {
	for name, cancelled := range map[string]bool{"answered": false, "cancelled": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, first, other, span := connect(t, false), &session{}, &session{}, backend.AnsweredFor
				if c := r.call(first); cancelled {
					r.loop.Wait(func() { r.backend.Cancel(c, "") })
					span = time.Minute
				}
				r.Finish(0)
				r.call(other)
				time.Sleep(span)
				r.Ask("1", call.Elicit)
				if got := r.Got(""); len(got) != 1 || !strings.Contains(string(got[0].Error), "may be for another session") {
					t.Errorf("the server got %v", got)
				}
				time.Sleep(time.Nanosecond)
				if r.Ask("2", call.Elicit); len(first.questions) != 0 || len(other.questions) != 1 {
					t.Errorf("the sessions got %d and %d questions", len(first.questions), len(other.questions))
				}
			})
		})
	}
}

func TestNoCallIsTakenUntilAServerHasConfirmedItsRoots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := connect(t, true), &session{}
		r.owner = s
		r.Answers(call.Ping, `{}`)
		r.Ask("1", call.ListRoots)
		unanswered := r.acceptsAfter(time.Hour)
		s.questions[0].Answer(call.Roots("/a"))
		unapplied := r.acceptsAfter(time.Second)
		r.loop.Wait(r.backend.RootsApplied)
		if applied := r.acceptsAfter(0); unanswered || unapplied || !applied {
			t.Errorf("it takes calls before the answer: %t, after it: %t, and once applied: %t", unanswered, unapplied, applied)
		}
	})
}

func TestAnyOtherServerGetsRoundTripsToApplyChangedRoots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := connect(t, false), &session{}
		r.owner = s
		r.loop.Wait(func() { r.backend.Notify(call.RootsChanged, jsonrpc.Object{}) })
		if r.acceptsAfter(time.Second) {
			t.Error("a call could overtake the server's question")
		}
		r.Ask("1", call.ListRoots)
		r.Answer(call.Ping, 0, `{}`)
		s.questions[0].Answer(call.Roots("/a"))
		for ping := range 3 {
			if r.acceptsAfter(time.Second) {
				t.Errorf("it takes calls after %d round trips", ping)
			}
			r.Answer(call.Ping, -1, `{}`)
		}
		if !r.acceptsAfter(0) {
			t.Error("it takes no calls")
		}
	})
}

func (*session) Notify(*call.Call, string, jsonrpc.Object) {}

// The time for a message should not depend on the number of calls.
func BenchmarkALogMessageAmongRunningCalls(b *testing.B) {
	for _, calls := range []int{100, 10_000} {
		b.Run(strconv.Itoa(calls), func(b *testing.B) {
			r, s := connect(b, false), &session{}
			for range calls {
				r.call(s)
			}
			for b.Loop() {
				r.Sink.Receive(jsonrpc.Message{Method: call.LogMessage}, "")
			}
		})
	}
}

func (*rig) Streaming(*call.Call) {}
