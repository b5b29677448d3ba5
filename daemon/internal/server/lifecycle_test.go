package server_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/internal/config"
)

func TestBackoffDoublesUpToItsCapAndEndsInFailure(t *testing.T) {
	simulate(t, func(w *world) {
		w.Missing, w.Launch.Policy.MaxRestarts = true, 7
		s := join(w)
		s.expect(instance.Restarting, 1)
		w.Pass(time.Hour)
		s.expect(instance.Failed, 8)
		want := []time.Duration{0, second, 3 * second, 7 * second, 15 * second, 31 * second, 61 * second, 91 * second}
		if !slices.Equal(w.Starts, want) {
			t.Errorf("started at %v, want %v", w.Starts, want)
		}
	})
}

func TestFailuresClearAfterAStableRunButNotAtTheHandshake(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.MaxRestarts = 1
		s := join(w)
		for starts := 2; starts < 5; starts++ {
			w.Pass(time.Minute)
			w.Last().Close()
			w.Pass(second)
			s.expect(instance.Ready, starts)
		}
		w.Last().Close()
		s.expect(instance.Failed, 4)
	})
}

func TestFailuresClearAfterARunThatEndsOnPurpose(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.MaxRestarts, w.Launch.Policy.IdleStop = 1, 10*second
		s := join(w)
		for starts := 2; starts < 8; starts += 2 {
			w.Last().Close()
			w.Pass(time.Hour)
			s.expect(instance.Idle, starts)
			s.call()
		}
	})
}

func TestFailedServerIsRetriedAtMostOnceInThirtySeconds(t *testing.T) {
	simulate(t, func(w *world) {
		w.Missing, w.Launch.Policy.MaxRestarts = true, 0
		s := join(w)
		for range 3 {
			s.expectReply(s.call(), "not found")
			join(w).expect(instance.Failed, 2)
			w.Pass(10*second - 1)
		}
		w.Pass(3)
		w.Set(func() { w.Missing = false })
		c := s.call()
		s.expect(instance.Ready, 3)
		w.Last().Finish(0)
		s.expectReply(c, "")
	})
}

func TestARemoteServerThatIsDownFailsEachCallAtOnceAndIsLookedForMeanwhile(t *testing.T) {
	simulate(t, func(w *world) {
		w.Missing, w.Launch.URL = true, "http://127.0.0.1/mcp"
		s := join(w)
		for starts := 2; starts < 5; starts++ {
			s.expectReply(s.call(), "not found")
			s.expect(instance.Failed, starts)
		}
		w.Pass(35 * second)
		w.Set(func() { w.Missing = false })
		if w.Pass(10 * second); s.snapshot.Catalog == nil {
			t.Error("its tools have not appeared")
		}
	})
}

func TestServerThatHangsAtStartGetsAFreshProcessAndThenTimesOut(t *testing.T) {
	simulate(t, func(w *world) {
		w.Silent, w.Launch.Policy.MaxRestarts = true, 0
		s := join(w)
		w.Pass(8 * second)
		s.expect(instance.Starting, 2)
		if len(w.Last().Got(call.Discover)) != 0 || len(w.Last().Got(call.Initialize)) != 1 {
			t.Error("the second process was not opened with initialize alone")
		}
		w.Pass(time.Minute)
		s.expect(instance.Failed, 2)
		if got := s.snapshot.LastError; !strings.Contains(got, "startTimeoutMs") {
			t.Errorf("the cause is %q", got)
		}
	})
}

func TestIdleStopWaitsForCallsAndTheNextCallStartsAgain(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.IdleStop = 10 * second
		s := join(w)
		s.call()
		w.Pass(25 * second)
		w.Last().Finish(0)
		w.Pass(10*second - 1)
		s.expect(instance.Ready, 1)
		w.Pass(1)
		s.expect(instance.Idle, 1)
		s.call()
		s.expect(instance.Ready, 2)
	})
}

func TestAnOrderlyExitIsAFailureOnlyIfSomethingDependsOnTheProcess(t *testing.T) {
	simulate(t, func(w *world) {
		s := join(w)
		w.Last().Exit(0)
		w.Pass(time.Hour)
		s.expect(instance.Idle, 1)
		c := s.call()
		if s.snapshot.LastError != "" {
			t.Errorf("it shows the error %q", s.snapshot.LastError)
		}
		w.Last().Exit(0)
		s.expectReply(c, "status 0")
		s.expect(instance.Restarting, 2)
	})
}

func TestRestartDrainsForTenSecondsAndHoldsNewCalls(t *testing.T) {
	simulate(t, func(w *world) {
		s := join(w)
		quick, stuck := s.call(), s.call()
		s.command(instance.Restart)
		late := s.call()
		w.Pass(9 * second)
		w.Last().Finish(0)
		s.expectReply(quick, "")
		s.expect(instance.Stopping, 1)
		w.Pass(second)
		s.expectReply(stuck, "was stopped")
		s.expect(instance.Ready, 2)
		w.Last().Finish(0)
		s.expectReply(late, "")
	})
}

func TestStoppedServerStaysDownOnlyIfAskedTo(t *testing.T) {
	simulate(t, func(w *world) {
		s := join(w)
		s.command(instance.StopByName)
		join(w)
		s.expectReply(s.call(), "mcpctl start db")
		s.expect(instance.Stopped, 1)
		s.command(instance.Start)
		s.expect(instance.Ready, 2)
		s.command(instance.Stop)
		s.expect(instance.Stopped, 2)
		s.call()
		s.expect(instance.Ready, 3)
	})
}

func TestSuccessorStartsAfterItsPredecessorHasDrainedAndGetsTheWaitingCallsInOrder(t *testing.T) {
	simulate(t, func(w *world) {
		s := join(w)
		old, running := s.binding, s.call()
		s.command(instance.Restart)
		s.callNumber(1)
		cancelled := s.callNumber(2)
		s.callNumber(3)
		w.Reload(func() { w.Launch.Identity = "changed" })
		s.callNumber(4)
		old.Cancel(cancelled, "")
		w.Pass(5 * second)
		s.expect(instance.Starting, 1)
		w.Last().Finish(0)
		s.expectReply(running, "")
		s.expect(instance.Ready, 2)
		if got := numbers(w); !slices.Equal(got, []int{1, 3, 4}) {
			t.Errorf("the new process got the calls %v", got)
		}
	})
}

func TestACallWaitsForASecret(t *testing.T) {
	simulate(t, func(w *world) {
		w.Pending = true
		s := join(w)
		c := s.call()
		w.Pass(15 * second)
		s.expectNoReply(c)
		w.Reload(func() { w.Pending = false })
		w.Last().Finish(0)
		s.expectReply(c, "")
	})
}

func TestAHungServerIsReplacedUnlessSomeoneStillWaitsForAnEarlierCall(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.RequestTimeout = 0
		s, other := join(w), join(w)
		slow := other.call()
		s.cancel(s.call())
		w.Pass(time.Hour + second)
		s.expect(instance.Ready, 1)

		other.cancel(slow)
		behind := s.call()
		w.Pass(30*second - 1)
		s.expect(instance.Ready, 1)
		w.Pass(1 + second)
		s.expectReply(behind, "answered no ping")
		s.expect(instance.Ready, 2)

		w.Last().Answers(call.Ping, `{}`)
		s.cancel(s.call())
		w.Pass(time.Hour)
		s.expect(instance.Ready, 2)
	})
}

func TestASessionsOwnServerIsNeverTakenForHung(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Mode = config.PerSession
		s := join(w)
		s.cancel(s.call())
		w.Pass(time.Hour)
		s.expect(instance.Ready, 1)
	})
}

func TestAProcessOverItsCapIsReplacedBetweenCallsAndAtOnceAtTwiceTheCap(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.MaxMemoryBytes, w.Memory = 100e6, 150e6
		s := join(w)
		w.Pass(time.Hour)
		s.expect(instance.Ready, 1)

		c := s.call()
		w.Pass(20 * second)
		s.expect(instance.Ready, 1)
		w.Last().Finish(0)
		s.expectReply(c, "")
		s.expect(instance.Ready, 2)

		c = s.call()
		w.Set(func() { w.Memory = 201e6 })
		w.Pass(second)
		s.expectReply(c, "201 MB of memory, and its cap is 100 MB (maxMemoryMb)")
	})
}

func TestOverlappingCallsDoNotKeepAnOutdatedProcessForEver(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.MaxMemoryBytes, w.Memory = 100e6, 150e6
		s := join(w)
		p, previous := w.Last(), s.call()
		for n := 0; w.Last() == p; n++ {
			if n > 100 {
				t.Fatal("it was not replaced")
			}
			next := s.call()
			w.Pass(second / 10)
			p.Finish(n)
			s.expectReply(previous, "")
			previous = next
		}
	})
}

func TestDrainServesOnWhileOneCallHangsAndThenKeepsCallsUnsent(t *testing.T) {
	simulate(t, func(w *world) {
		s := join(w)
		hung := s.call()
		go w.Registry().Drain(call.Unavailable("the daemon stopped"))
		for range 4 {
			c := s.call()
			w.Pass(2 * second)
			w.Last().Finish(-1)
			s.expectReply(c, "")
		}
		s.expectNoReply(hung)
		w.Pass(2*second + 100*time.Millisecond)
		s.expectReply(hung, "the daemon stopped")
		if late := s.call(); !late.Sent.IsZero() {
			t.Error("a call was sent after the drain")
		}
	})
}

func TestASecondHungCallDuringADrainStallsNoOtherServer(t *testing.T) {
	for _, hangsAt := range []time.Duration{2 * second, 9 * second} {
		simulate(t, func(w *world) {
			w.Launch.Mode = config.PerSession
			hanging, healthy := join(w), join(w)
			w.Last().Answers(call.CallTool, `{}`)
			hung, began, drained := []*call.Call{hanging.call()}, time.Now(), make(chan struct{})
			go func() { w.Registry().Drain(call.Unavailable("the daemon stopped")); close(drained) }()
			var longest time.Duration
			for over := false; !over; w.Pass(second / 4) {
				if len(hung) == 1 && time.Since(began) >= hangsAt {
					hung = append(hung, hanging.call())
				}
				for c := healthy.call(); !over && len(healthy.repliesTo(c)) == 0; longest = max(longest, time.Since(c.Queued)) {
					select {
					case <-drained:
						over = true
					case <-time.After(second / 20):
					}
				}
			}
			if took := time.Since(began); longest > second+second/10 || took > 15*second {
				t.Errorf("with a second call at %v, the drain took %v, and a healthy server's call waited %v", hangsAt, took, longest)
			}
			for _, c := range hung {
				if !c.Sent.IsZero() {
					hanging.expectReply(c, "the daemon stopped")
				}
			}
		})
	}
}

func TestADrainFailsNoneOfASteadyFlowOfSlowCalls(t *testing.T) {
	simulate(t, func(w *world) {
		s := join(w)
		p, calls := w.Last(), []*call.Call{s.call()}
		go w.Registry().Drain(call.Unavailable("the daemon stopped"))
		for answered := 0; len(calls) < 40; calls = append(calls, s.call()) {
			for w.Pass(second / 2); answered < len(p.Got(call.CallTool)) && time.Since(calls[answered].Sent) >= 3*second; answered++ {
				p.Finish(answered)
			}
		}
		for _, c := range calls[:len(p.Got(call.CallTool))] {
			s.expectReply(c, "")
		}
		if !calls[30].Sent.IsZero() {
			t.Error("the drain did not end")
		}
	})
}
