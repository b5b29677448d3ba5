package serial_test

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/serial"
)

func TestFunctionsRunOneAtATimeAndEachCallersInOrder(t *testing.T) {
	var loop serial.Loop
	var callers sync.WaitGroup
	next, total := make([]int, 8), 0
	for caller := range next {
		callers.Go(func() {
			for n := range 1000 {
				loop.Do(func() {
					if total++; next[caller] != n {
						t.Errorf("function %d ran in place of %d", n, next[caller])
					}
					next[caller]++
				})
			}
		})
	}
	callers.Wait()
	if loop.Wait(func() {}); total != 8000 {
		t.Errorf("%d functions had run", total)
	}
}

func TestDoNeverWaitsForABusyLoopButWaitDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loop serial.Loop
		var ran []string
		release, waited := make(chan struct{}), make(chan struct{})
		go loop.Do(func() { <-release })
		synctest.Wait()
		loop.Do(func() { ran = append(ran, "do") })
		go func() { loop.Wait(func() { ran = append(ran, "wait") }); close(waited) }()
		if synctest.Wait(); len(ran) > 0 {
			t.Fatalf("%v ran on a busy loop", ran)
		}
		close(release)
		if <-waited; !slices.Equal(ran, []string{"do", "wait"}) {
			t.Errorf("they ran as %v", ran)
		}
	})
}

func TestWhatIsDeferredRunsOnceAfterTheFunctionThatAsks(t *testing.T) {
	var loop serial.Loop
	var deferred serial.Deferred
	var ran []string
	loop.Wait(func() {
		for range 3 {
			deferred.Later(&loop, func() { ran = append(ran, "deferred") })
		}
		ran = append(ran, "asker")
	})
	if !slices.Equal(ran, []string{"asker", "deferred"}) || deferred.IsDue() {
		t.Errorf("they ran as %v", ran)
	}
	defer func() {
		if recover() == nil {
			t.Error("Later was taken from outside the loop")
		}
	}()
	loop.Later(func() {})
}

func TestATimerThatIsStoppedOrSetAgainDoesNotRunEvenIfItIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loop serial.Loop
		var stopped, replaced serial.Timer
		var ran []string
		loop.Wait(func() {
			stopped.Set(&loop, 0, func() { ran = append(ran, "stopped") })
			replaced.Set(&loop, 0, func() { ran = append(ran, "old") })
			time.Sleep(time.Second)
			stopped.Stop()
			replaced.Set(&loop, time.Second, func() { ran = append(ran, "new") })
		})
		time.Sleep(time.Minute)
		loop.Wait(func() {
			if !slices.Equal(ran, []string{"new"}) || replaced.IsSet() {
				t.Errorf("%v ran", ran)
			}
		})
	})
}
