//go:build unix

package queues

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

const (
	sessionLimit = 128 * mib
	totalLimit   = 256 * mib
	refusal      = "too many calls wait"
)

func TestOnlyTheSenderOfTooMuchIsRefused(t *testing.T) {
	h := harness.New(t)
	oneServer(h, noJournal)
	sender, neighbour := h.Connect(options{}), h.Connect(options{})
	sender.MustCall("a__stop_reading", obj{"until": "go"})
	large := pipeline(sender, scaled(100, 72), echo(2*mib))
	small := pipeline(neighbour, 100, echo(100))
	h.Release("go")
	if answered := countAnswered(t, neighbour, small, refusal); answered != len(small) {
		t.Errorf("%d of the neighbour's %d calls were answered", answered, len(small))
	}
	// A few are on their way into the pipe, and no longer wait.
	if answered := countAnswered(t, sender, large, refusal); answered < 60 || answered > 68 {
		t.Errorf("%d of the sender's calls were answered, want about 128 MiB of them", answered)
	}
}

func TestTheLimitHoldsWhileAServerStarts(t *testing.T) {
	h := harness.New(t)
	oneServer(h, noJournal, "-start-gate", "up")
	const size = 7 * mib
	first, second := h.Connect(options{}), h.Connect(options{})
	firstIDs := pipeline(first, scaled(40, 20), echo(size))
	secondIDs := pipeline(second, scaled(20, 1), echo(size))
	if heap := h.Status().GetDaemon().GetHeapBytes(); heap > totalLimit {
		t.Errorf("the daemon holds %d MiB", heap/mib)
	}
	// The shim keeps what waits, to hand it to the next daemon, and no more.
	wantPeakBelow(t, "the shim", first.PID(), 280)
	h.Release("up")
	ofFirst, ofSecond := size*countAnswered(t, first, firstIDs, refusal), size*countAnswered(t, second, secondIDs, refusal)
	if ofFirst > sessionLimit || ofFirst < sessionLimit-2*size || ofSecond == 0 || ofFirst+ofSecond > totalLimit {
		t.Errorf("%d MiB of one session's calls waited, and %d MiB of another's", ofFirst/mib, ofSecond/mib)
	}
}

func TestClientsThatDoNotReadShareOneBudget(t *testing.T) {
	for _, size := range []struct{ clients, resultsEach int }{{4, scaled(20, 10)}, {30, scaled(3, 2)}} {
		t.Run(fmt.Sprint(size.clients, " clients"), func(t *testing.T) {
			h := harness.New(t)
			oneServer(h, "-serial")
			// Thirty clients get smaller results under the race detector, which together still exceed what may wait.
			bytes := 8 * mib
			if size.clients > 4 {
				bytes = scaled(8, 5) * mib
			}
			reader := h.Connect(options{})
			reader.WaitTool("a__big")
			stalled := map[*harness.Client][]string{}
			for range size.clients {
				c := h.Connect(options{})
				c.Pause()
				// Its reply is the last line that is read.
				c.Start("ping", nil)
				stalled[c] = nil
			}

			var peak int64
			for round := range size.resultsEach {
				for c, ids := range stalled {
					stalled[c] = append(ids, c.StartCall("a__big", obj{"bytes": bytes}))
				}
				own := scaled(bytes, mib)
				if got := len(reader.MustCall("a__big", obj{"bytes": own})); got != own {
					t.Fatalf("the client that reads got %d of %d bytes", got, own)
				}
				h.WaitStatus("the round's results", func(s harness.Status) bool {
					peak = max(peak, s.GetDaemon().GetHeapBytes())
					return s.Server("a").GetCallsInFlight() == 0 && s.Server("a").GetCalls() >= int64((round+1)*(size.clients+1))
				})
			}
			if t.Logf("the live heap was at most %d MiB", peak/mib); peak > totalLimit {
				t.Errorf("that is above %d MiB", totalLimit/mib)
			}
			wantPeakBelow(t, "the daemon", h.DaemonPID(), 400)

			dropped := 0
			for c, ids := range stalled {
				c.Resume()
				for _, id := range ids {
					if reply := c.Reply(id); len(reply.Raw) < bytes {
						if dropped++; !strings.Contains(reply.Text(), "not reading") {
							t.Errorf("a client that reads again got %s", reply)
						}
					}
				}
			}
			if dropped == 0 {
				t.Error("no result was dropped, so the budget was never reached")
			}
		})
	}
}
