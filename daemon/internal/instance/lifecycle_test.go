package instance_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const second = time.Second

// expectReply wants a reply that has already arrived, with that text in its error, or with none.
func (w *world) expectReply(replies chan call.Reply, text string) {
	w.t.Helper()
	w.pass(0)
	if len(replies) != 1 {
		w.t.Fatalf("%d replies, want one", len(replies))
	}
	if r := <-replies; !strings.Contains(r.Message(), text) || (text == "") != (r.Error == "") {
		w.t.Fatalf("got the error %q, want %q", r.Error, text)
	}
}

func (w *world) expectNoReply(replies chan call.Reply) {
	w.t.Helper()
	if len(replies) > 0 {
		w.t.Fatalf("at %v: got %+v too early", time.Since(w.began), <-replies)
	}
}

func TestBackoffDoublesUpToItsCapAndEndsInFailure(t *testing.T) {
	simulate(t, func(w *world) {
		w.missing, w.launch.Policy.MaxRestarts = true, 7
		inst := w.begin()
		w.expect(inst, instance.Restarting, 1)
		w.pass(time.Hour)
		w.expect(inst, instance.Failed, 8)
		want := []time.Duration{0, second, 3 * second, 7 * second, 15 * second, 31 * second, 61 * second, 91 * second}
		if !slices.Equal(w.starts, want) {
			t.Errorf("started at %v, want %v", w.starts, want)
		}
	})
}

func TestFailuresClearAfterAStableRunButNotAtTheHandshake(t *testing.T) {
	simulate(t, func(w *world) {
		w.launch.Policy.MaxRestarts = 1
		inst := w.begin()
		for starts := 2; starts < 5; starts++ {
			w.pass(time.Minute)
			w.last().Close()
			w.pass(second)
			w.expect(inst, instance.Ready, starts)
		}
		w.last().Close()
		w.expect(inst, instance.Failed, 4)
	})
}

func TestFailedServerIsRetriedAtMostOnceInThirtySeconds(t *testing.T) {
	simulate(t, func(w *world) {
		w.missing, w.launch.Policy.MaxRestarts = true, 0
		inst, s := w.begin(), newSession()
		for range 3 {
			_, replies := s.call(inst, `{}`)
			w.expectReply(replies, "not found")
			inst.Rouse()
			w.expect(inst, instance.Failed, 2)
			w.pass(10*second - 1)
		}
		w.pass(3)
		w.set(func() { w.missing = false })
		_, replies := s.call(inst, `{}`)
		w.expect(inst, instance.Ready, 3)
		w.last().finish(0)
		w.expectReply(replies, "")
	})
}

func TestCrashFailsRunningCallsAndLaterOnesWaitInOrder(t *testing.T) {
	simulate(t, func(w *world) {
		inst, s := w.begin(), newSession()
		_, lost := s.call(inst, `{"n":0}`)
		w.last().Close()
		w.expectReply(lost, "db: exited with status 1")
		s.call(inst, `{"n":1}`)
		cancelled, _ := s.call(inst, `{"n":2}`)
		s.call(inst, `{"n":3}`)
		cancelled.Cancel("")
		w.pass(second)
		var order []jsonrpc.Raw
		for _, m := range w.last().got(call.CallTool) {
			order = append(order, m.Params.Get("n"))
		}
		if !slices.Equal(order, []jsonrpc.Raw{"1", "3"}) {
			t.Errorf("the new process got the calls %v", order)
		}
	})
}

func TestUndeliveredCallGoesToTheNextProcess(t *testing.T) {
	simulate(t, func(w *world) {
		inst := w.begin()
		_, replies := newSession().call(inst, `{}`)
		w.last().sink.Undelivered(w.last().got(call.CallTool)[0].ID)
		w.last().Close()
		w.pass(second)
		w.last().finish(0)
		w.expectReply(replies, "")
	})
}

func TestServerThatHangsAtStartGetsAFreshProcessAndThenTimesOut(t *testing.T) {
	simulate(t, func(w *world) {
		w.silent, w.launch.Policy.MaxRestarts = true, 0
		inst := w.begin()
		w.pass(8 * second)
		w.expect(inst, instance.Starting, 2)
		if len(w.last().got(call.Discover)) != 0 || len(w.last().got(call.Initialize)) != 1 {
			t.Error("the second process was not opened with initialize alone")
		}
		w.pass(time.Minute)
		w.expect(inst, instance.Failed, 2)
		if got := inst.Status().LastError; !strings.Contains(got, "startTimeoutMs") {
			t.Errorf("the cause is %q", got)
		}
	})
}

func TestTimeoutRestartsOnProgressPausesForAQuestionAndCancelsUpstream(t *testing.T) {
	simulate(t, func(w *world) {
		inst, s := w.begin(), newSession()
		_, replies := s.call(inst, `{"_meta":{"progressToken":"mine"}}`)
		p := w.last()
		sent := p.got(call.CallTool)[0]
		w.pass(59 * second)
		p.say(`{"method":"notifications/progress","params":{"progressToken":` + sent.Params.Get("_meta").Get("progressToken") + `}}`)
		w.pass(59 * second)
		p.say(`{"jsonrpc":"2.0","id":1,"method":"elicitation/create"}`)
		w.pass(time.Hour)
		(<-s.answers)(call.Done)
		w.pass(59 * second)
		w.expectNoReply(replies)
		w.pass(second)
		w.expectReply(replies, "timed out")
		if got := p.got(call.Cancelled); len(got) != 1 || got[0].Params.Get("requestId") != sent.ID {
			t.Errorf("the server got the cancellations %v", got)
		}
		w.expect(inst, instance.Ready, 1)
	})
}

func TestCancelledCallStaysACandidateForAMinute(t *testing.T) {
	simulate(t, func(w *world) {
		inst, first, other := w.begin(), newSession(), newSession()
		c, _ := first.call(inst, `{}`)
		c.Cancel("")
		w.pass(59 * second)
		other.call(inst, `{}`)
		w.last().say(`{"jsonrpc":"2.0","id":1,"method":"elicitation/create"}`)
		if got := w.last().got(""); len(got) != 1 || !strings.Contains(string(got[0].Error), "per-session") {
			t.Errorf("the server got %v", got)
		}
		w.pass(2 * second)
		w.last().say(`{"jsonrpc":"2.0","id":2,"method":"elicitation/create"}`)
		if len(first.answers) != 0 || len(other.answers) != 1 {
			t.Errorf("the sessions got %d and %d questions", len(first.answers), len(other.answers))
		}
	})
}

func TestIdleStopWaitsForCallsAndTheNextCallStartsAgain(t *testing.T) {
	simulate(t, func(w *world) {
		w.launch.Policy.IdleStop = 10 * second
		inst, s := w.begin(), newSession()
		s.call(inst, `{}`)
		w.pass(25 * second)
		w.last().finish(0)
		w.pass(10*second - 1)
		w.expect(inst, instance.Ready, 1)
		w.pass(1)
		w.expect(inst, instance.Idle, 1)
		s.call(inst, `{}`)
		w.expect(inst, instance.Ready, 2)
	})
}

func TestLazyServerIsProbedOnceForAllItsInstances(t *testing.T) {
	simulate(t, func(w *world) {
		w.launch.Policy.Lazy = true
		w.begin()
		w.launch.Identity = "another"
		inst := w.begin()
		w.expect(inst, instance.Idle, 1)
		if tools := inst.Offer().Catalog.Lists[catalog.Tools].Items; len(tools) != 1 {
			t.Errorf("it offers %v", tools)
		}
	})
}

func TestCallAdoptsTheProcessOfAProbe(t *testing.T) {
	simulate(t, func(w *world) {
		w.launch.Policy.Lazy, w.silent = true, true
		inst := w.begin()
		_, replies := newSession().call(inst, `{}`)
		p := w.last()
		p.silent = false
		p.say(`{"id":` + p.got(call.Discover)[0].ID + `,"result":{}}`)
		p.finish(0)
		w.expectReply(replies, "")
		w.pass(time.Hour)
		w.expect(inst, instance.Ready, 1)
	})
}

func TestRestartDrainsForTenSecondsAndHoldsNewCalls(t *testing.T) {
	simulate(t, func(w *world) {
		inst, s := w.begin(), newSession()
		_, quick := s.call(inst, `{}`)
		_, stuck := s.call(inst, `{}`)
		inst.Restart()
		_, late := s.call(inst, `{}`)
		w.pass(9 * second)
		w.last().finish(0)
		w.expectReply(quick, "")
		w.expect(inst, instance.Stopping, 1)
		w.pass(second)
		w.expectReply(stuck, "was stopped")
		w.expect(inst, instance.Ready, 2)
		w.last().finish(0)
		w.expectReply(late, "")
	})
}

func TestStoppedServerStaysDownOnlyIfAskedTo(t *testing.T) {
	simulate(t, func(w *world) {
		inst, s := w.begin(), newSession()
		inst.Stop(true)
		inst.Rouse()
		_, replies := s.call(inst, `{}`)
		w.expectReply(replies, "mcpctl start db")
		w.expect(inst, instance.Stopped, 1)
		inst.Start()
		w.expect(inst, instance.Ready, 2)
		inst.Stop(false)
		w.expect(inst, instance.Stopped, 2)
		s.call(inst, `{}`)
		w.expect(inst, instance.Ready, 3)
	})
}

func TestSuccessorStartsAfterItsPredecessorHasDrained(t *testing.T) {
	simulate(t, func(w *world) {
		old, s := w.begin(), newSession()
		s.call(old, `{}`)
		old.Retire()
		successor := w.begin(old)
		if c, _ := s.call(old, `{}`); <-s.rerouted != c {
			t.Error("a call for the retired instance was not handed back")
		}
		w.pass(5 * second)
		w.expect(successor, instance.Starting, 1)
		w.last().finish(0)
		w.expect(successor, instance.Ready, 2)
	})
}

func TestFailuresClearAfterARunThatEndsOnPurpose(t *testing.T) {
	simulate(t, func(w *world) {
		w.launch.Policy.MaxRestarts, w.launch.Policy.IdleStop = 1, 10*second
		inst, s := w.begin(), newSession()
		for starts := 2; starts < 8; starts += 2 {
			w.last().Close()
			w.pass(time.Hour)
			w.expect(inst, instance.Idle, starts)
			s.call(inst, `{}`)
		}
	})
}

func TestNewSessionOnlyProbesALazyServerThatHasFailed(t *testing.T) {
	simulate(t, func(w *world) {
		w.launch.Policy.Lazy, w.missing = true, true
		inst := w.begin()
		w.expect(inst, instance.Failed, 1)
		w.set(func() { w.missing = false })
		inst.Rouse()
		w.expect(inst, instance.Idle, 2)
		if inst.Offer().Catalog == nil {
			t.Error("it offers nothing")
		}
	})
}
