package server_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/transporttest"
)

// The queue's own model test is about order and turns. This one runs it in a server, among faults.
func TestEachCallGetsExactlyOneReplyAndRunsAtMostOnceInItsOrder(t *testing.T) {
	for seed := range uint64(30) {
		simulate(t, func(w *world) {
			w.Launch.Policy.MaxRestarts, w.Launch.Policy.IdleStop = 2, 20*second
			random, sessions := rand.New(rand.NewPCG(seed, 0)), []*session{join(w), join(w), join(w)}
			var calls []*call.Call
			var owners []*session
			processes := []*transporttest.Process{w.Last()}
			for step := range 150 {
				s, p := sessions[random.IntN(len(sessions))], w.Last()
				switch action := random.IntN(20); {
				case action < 6:
					for range []int{1, 1, 40}[random.IntN(3)] {
						calls, owners = append(calls, s.callNumber(len(calls))), append(owners, s)
					}
				case action < 12 && len(p.Got(call.CallTool)) > 0:
					p.Finish(random.IntN(len(p.Got(call.CallTool))))
				case action < 14 && len(calls) > 0:
					n := random.IntN(len(calls))
					owners[n].cancel(calls[n])
				case action < 16:
					w.Pass([]time.Duration{time.Millisecond, second, 40 * second}[random.IntN(3)])
				case action == 16:
					p.Exit(1)
				case action == 17:
					s.command([]instance.Event{instance.Restart, instance.Stop, instance.Start}[random.IntN(3)])
				case action == 18:
					w.Reload(func() { w.Launch.Identity = fmt.Sprint("db", step) })
				}
				if w.Last() != processes[len(processes)-1] {
					processes = append(processes, w.Last())
				}
			}
			w.Pass(time.Hour)
			for n, c := range calls {
				if replies := owners[n].replies[c]; len(replies) != 1 {
					t.Fatalf("seed %d: call %d got the replies %+v", seed, n, replies)
				}
			}
			last := map[*session]int64{}
			for _, p := range processes {
				for _, m := range p.Got(call.CallTool) {
					n, _ := m.Params.Get("n").Int()
					if before, sent := last[owners[n]]; sent && n <= before {
						t.Fatalf("seed %d: call %d was sent after call %d of its session", seed, n, before)
					}
					last[owners[n]] = n
				}
			}
		})
	}
}
