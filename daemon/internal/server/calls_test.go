package server_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func TestCrashFailsRunningCallsAndThoseThatSurviveRunInOrder(t *testing.T) {
	simulate(t, func(w *world) {
		s := join(w)
		var calls []*call.Call
		var want []int
		for n := range 50 {
			if calls = append(calls, s.callNumber(n)); n > 1 && n != 40 {
				want = append(want, n)
			}
		}
		p := w.Last()
		for _, unread := range slices.Backward(p.Got(call.CallTool)[2:]) {
			p.Sink.Undelivered(unread.ID)
		}
		p.Close()
		s.expectReply(calls[1], "db: exited with status 1")
		s.cancel(calls[40])
		w.Pass(3 * second)
		if got := numbers(w); !slices.Equal(got, want) {
			t.Errorf("the new process got the calls %v", got)
		}
	})
}

func TestANeighbourPassesALongQueue(t *testing.T) {
	simulate(t, func(w *world) {
		busy, neighbour := join(w), join(w)
		for n := range 1000 {
			busy.callNumber(n)
		}
		for n := range 100 {
			w.Pass([]time.Duration{time.Millisecond, 500 * time.Millisecond}[n%2])
			w.Last().Finish(n)
		}
		neighbour.callNumber(-1)
		if ahead := slices.Index(numbers(w), -1) - 100; ahead < 0 || ahead > 32 {
			t.Errorf("%d calls are ahead of the neighbour's", ahead)
		}
	})
}

func TestAServerThatWorksOnManyCallsAtOnceSoonGetsThemAll(t *testing.T) {
	simulate(t, func(w *world) {
		s := join(w)
		w.Last().Answers(call.Ping, `{}`)
		for n := range 1000 {
			s.callNumber(n)
		}
		if w.Pass(150 * time.Millisecond); len(numbers(w)) != 1000 {
			t.Errorf("it has %d calls", len(numbers(w)))
		}
	})
}

func TestOnlyTheSessionThatQueuesTooMuchIsRefused(t *testing.T) {
	simulate(t, func(w *world) {
		w.Silent = true
		greedy, neighbour := join(w), join(w)
		large := `{"text":"` + jsonrpc.Raw(strings.Repeat("x", 4<<20)) + `"}`
		for range 31 {
			greedy.expectNoReply(greedy.request(call.CallTool, large))
		}
		greedy.expectReply(greedy.request(call.CallTool, large), "128 MiB")
		neighbour.expectNoReply(neighbour.request(call.CallTool, large))
		greedy.leave()
		for range 30 {
			neighbour.expectNoReply(neighbour.request(call.CallTool, large))
		}
	})
}

func TestNoWaitingCallRunsAfterItsSessionHasLeft(t *testing.T) {
	simulate(t, func(w *world) {
		s, _ := join(w), join(w)
		for n := range 100 {
			s.callNumber(n)
		}
		sent := len(numbers(w))
		s.leave()
		w.Pass(second)
		if len(numbers(w)) != sent || len(w.Last().Got(call.Cancelled)) != sent || len(s.replies) != 100 {
			t.Errorf("%d of %d were sent later, %d cancelled and %d ended", len(numbers(w))-sent, sent, len(w.Last().Got(call.Cancelled)), len(s.replies))
		}
	})
}

func TestTimeoutRestartsOnProgressPausesForAQuestionAndCancelsUpstream(t *testing.T) {
	simulate(t, func(w *world) {
		s := join(w)
		c, p := s.request(call.CallTool, `{"_meta":{"progressToken":"mine"}}`), w.Last()
		sent := p.Got(call.CallTool)[0]
		w.Pass(59 * second)
		p.Say(`{"method":"notifications/progress","params":{"progressToken":` + sent.Params.Get("_meta").Get("progressToken") + `}}`)
		w.Pass(59 * second)
		p.Ask("1", call.Elicit)
		w.Pass(time.Hour)
		s.questions[0].Answer(call.Done)
		w.Pass(59 * second)
		s.expectNoReply(c)
		w.Pass(second)
		s.expectReply(c, "timed out")
		if got := p.Got(call.Cancelled); len(got) != 1 || got[0].Params.Get("requestId") != sent.ID {
			t.Errorf("the server got the cancellations %v", got)
		}
		s.expect(instance.Ready, 1)
	})
}

func TestWhereTheUserSharesOnlyAQuestionWithoutAClearOwnerIsRefused(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.HowToUnshare = "do this"
		first, other := join(w), join(w)
		p := w.Last()
		refusal := func(n int, cause string) {
			t.Helper()
			if got := p.Got(""); len(got) != n || !strings.Contains(string(got[n-1].Error), cause) || !strings.Contains(string(got[n-1].Error), "do this") {
				t.Fatalf("the server got %v, want a refusal for %q", got, cause)
			}
		}
		first.call()
		p.Finish(0)
		other.call()
		p.Ask("1", call.Elicit)
		p.Say(`{"method":"notifications/message","params":{"level":"error"}}`)
		if refusal(1, "ended in the last 2 s"); len(first.questions)+len(other.questions)+len(first.heard)+len(other.heard) > 0 {
			t.Fatalf("the other session got %v and %v", other.questions, other.heard)
		}

		w.Pass(backend.AnsweredFor + 1)
		p.Ask("2", call.Elicit)
		if beside := first.call(); len(other.questions) != 1 || beside.Sent.IsZero() {
			t.Fatalf("its session got %d questions, and another's call was sent at %v", len(other.questions), beside.Sent)
		}
		p.Ask("3", call.Elicit)
		refusal(2, "several sessions")
		first.expect(instance.Ready, 1)
	})
}

func TestSessionsThatAlternateOnAToolThatAsksEachGetTheirQuestionAtOnce(t *testing.T) {
	simulate(t, func(w *world) {
		sessions, p := []*session{join(w), join(w)}, w.Last()
		for n := range 6 {
			s := sessions[n%2]
			s.call()
			if p.Ask(jsonrpc.Int(int64(n)), call.Elicit); len(s.questions) != n/2+1 {
				t.Fatalf("call %d got no question, and the server %v", n, p.Got(""))
			}
			s.questions[n/2].Answer(call.Done)
			p.Finish(n)
		}
	})
}

func TestWhereTheTableSharesAQuestionGivesEachSessionItsOwnProcess(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.SharedByTable, w.Launch.Policy.Lazy, w.Launch.Policy.RequestTimeout = true, true, 0
		asked, other := join(w), join(w)
		c := asked.call()
		shared := w.Last()
		shared.Ask("1", call.Elicit)
		w.Pass(time.Hour)
		if beside := other.call(); len(asked.questions) != 1 || beside.Sent.IsZero() || w.Last() == shared || asked.binding.Server == other.binding.Server {
			t.Fatalf("got %d questions, and the other session has no process of its own", len(asked.questions))
		}
		shared.Finish(0)
		asked.expectReply(c, "")
		asked.questions[0].Answer(call.Done)
		if !hasEnded(w, shared) || len(shared.Got("")) != 1 {
			t.Error("the shared process lives on, or never got the answer")
		}
	})
}

func TestAnUnsubscribeDuringAResubscribeLeavesTheServerUnsubscribed(t *testing.T) {
	simulate(t, func(w *world) {
		s := join(w)
		s.binding.Watch("file:///a")
		w.Last().Answer(call.Subscribe, 0, `{}`)
		s.command(instance.Restart)
		p := w.Last()
		s.binding.Unwatch("file:///a")
		p.Answer(call.Subscribe, 0, `{}`)
		if on, off := len(p.Got(call.Subscribe)), len(p.Got(call.Unsubscribe)); on != 1 || off != 1 {
			t.Errorf("the new process got %d subscribes and %d unsubscribes", on, off)
		}
	})
}

func TestAServerStaysUntilItsTasksResultIsFetchedOrExpires(t *testing.T) {
	for name, fetch := range map[string]bool{"fetched": true, "expired": false} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				w.Launch.Policy.IdleStop = 10 * second
				s := join(w)
				p, withTasks := w.Last(), &call.Client{Revision: client.Revision, Tasks: call.CoreTasks}
				s.binding.Call(&call.Call{Method: call.CallTool, Params: jsonrpc.Object{}.With("task", `{}`), Client: withTasks})
				p.Answer(call.CallTool, 0, `{"task":{"taskId":"t","status":"working","ttl":600000}}`)
				w.Pass(time.Minute)
				p.Say(`{"method":"notifications/tasks/status","params":{"taskId":"t","status":"completed"}}`)
				w.Pass(8 * time.Minute)
				s.expect(instance.Ready, 1)
				if fetch {
					s.binding.Call(&call.Call{Method: call.TaskResult, Params: jsonrpc.Object{}.With("taskId", `"t"`), Client: withTasks})
					p.Answer(call.TaskResult, 0, `{}`)
					w.Pass(10 * second)
				} else {
					w.Pass(time.Minute)
				}
				s.expect(instance.Idle, 1)
			})
		})
	}
}
