//go:build unix

package queues

import (
	"slices"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestCallsThatSurviveTheirServerRunInOrder(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	fake := oneServer(h, "-serial", "-stall", `"text":"60"`)
	c := h.Connect(options{})
	c.WaitTool("a__echo")
	// More than a pipe holds, so that at the kill some calls are in it, some are on their way there, and some wait.
	ids := pipeline(c, 600, echo(500))
	first := fake.Wait("tools/call", 61)[0].PID
	h.Kill(first)
	h.Release("stall")

	answered := countAnswered(t, c, ids, "a")
	last, survivors := int64(-1), 0
	for _, record := range fake.Received("tools/call") {
		n := record.Get("params.arguments.text").Int()
		if n <= last {
			t.Fatalf("call %d ran after call %d", n, last)
		}
		if last = n; record.PID != first {
			survivors++
		}
	}
	if survivors == 0 || last != 599 || answered != 60+survivors {
		t.Errorf("%d calls ran at the next process, the last was %d, and %d were answered", survivors, last, answered)
	}
}

func TestANeighbourDoesNotWaitBehindAFlood(t *testing.T) {
	h := harness.New(t)
	fake := oneServer(h, "-serial", "-start-gate", "up")
	flooder, neighbour := h.Connect(options{}), h.Connect(options{})
	flood := scaled(10_000, 5000)
	pipeline(flooder, flood, func(int) string { return harness.CallParams("a__sleep", `{"ms":1}`) })
	h.Release("up")
	fake.Wait("tools/call", 100)

	// A server that the machine has held up is sent more at once, so one round may be unlucky.
	var overtaken []int
	for round := range 5 {
		id := neighbour.StartCall("a__echo", obj{"round": round})
		neighbour.MustRequest("ping", nil)
		before := len(fake.Received("tools/call"))
		if reply := neighbour.Reply(id); reply.Failed() {
			t.Fatal(reply)
		}
		position := slices.IndexFunc(fake.Received("tools/call"), func(r harness.Record) bool {
			return r.Get("params.name").Str == "echo" && r.Get("params.arguments.round").Int() == int64(round)
		})
		if round == 0 && position >= flood {
			t.Fatal("the neighbour's call ran after the whole flood")
		}
		overtaken = append(overtaken, position-before)
	}
	if slices.Sort(overtaken); overtaken[2] >= 200 {
		t.Errorf("the neighbour's calls waited for %v others of 1 ms", overtaken)
	}
	flooder.Kill()
}

func TestTheCallsOfADeadClientNeverRun(t *testing.T) {
	h := harness.New(t)
	fake := oneServer(h, "-start-gate", "up")
	doomed, other := h.Connect(options{}), h.Connect(options{})
	count := scaled(100_000, 10_000)
	pipeline(doomed, count, echo(0))
	waiting := other.StartCall("a__echo", obj{"text": "mine"})
	inFlight := func(want int) func(harness.Status) bool {
		return func(s harness.Status) bool { return int(s.Server("a").GetCallsInFlight()) == want }
	}
	h.WaitStatus("all calls to wait", inFlight(count+1))
	doomed.Kill()
	h.WaitStatus("the dead client's calls to be dropped", inFlight(1))

	h.Release("up")
	if reply := other.Reply(waiting); reply.Text() != "mine" {
		t.Errorf("the other session got %s", reply)
	}
	other.MustCall("a__echo", nil)
	if ran := len(fake.Received("tools/call")); ran != 2 {
		t.Errorf("%d calls ran, want the other session's 2", ran)
	}
}
