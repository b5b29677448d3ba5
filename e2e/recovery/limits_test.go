//go:build unix

package recovery

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

const mib = 1 << 20

func TestAHugeReplyArrivesAndOneOverTheLimitFailsAlone(t *testing.T) {
	h := harness.New(t)
	fake := harness.OneServer(h, obj{"requestTimeoutMs": 0})
	c := h.Connect(options{})
	held := harness.Hold(c, fake, "a", "end")
	huge := c.Call("a__big", obj{"bytes": 50 * mib}).Raw
	harness.Equal(t, "whether every letter arrived", strings.Contains(huge, `"`+strings.Repeat("x", 50*mib)+`"`), true)
	harness.Fails(t, c.Call("a__big", obj{"bytes": 64*mib + 1}), "64 MiB", "6710")
	h.Release("end")
	harness.Equal(t, "the call beside them", c.Reply(held).Text(), "released")
	harness.Equal(t, "starts", len(fake.Starts()), 1)
}

func TestOversizedRequestsAreRefusedAndTheLinkLives(t *testing.T) {
	h := harness.New(t)
	usual := h.Fake("usual")
	h.Servers(obj{"usual": usual.Entry(), "roomy": h.Fake("roomy").Entry(obj{"maxRequestBytes": 16 * mib})})
	c := h.Connect(options{})
	padded := func(size int) string { return `{"text":"fits","padding":"` + strings.Repeat("x", size) + `"}` }
	harness.Fails(t, c.Call("usual__echo", padded(8*mib)), "usual", "maxRequestBytes")
	harness.Equal(t, "a raised limit", c.MustCall("roomy__echo", padded(8*mib)), "fits")
	harness.Fails(t, c.Call("usual__echo", padded(64*mib)), "64 MiB")
	harness.Equal(t, "the next call", c.MustCall("usual__echo", padded(0)), "fits")
	harness.Equal(t, "calls that reached the server", harness.Runs(usual, "echo"), 1)
}

func TestAResultThatWouldMakeAKnownClientHangUpFailsInstead(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil)
	codex := h.Connect(options{Name: "codex-mcp-client", Version: harness.Modern})
	harness.Equal(t, "a result under Codex's limit", len(codex.MustCall("a__big", obj{"bytes": 7 * mib})), 7*mib)
	harness.Fails(t, codex.Call("a__big", obj{"bytes": 8 * mib}), "limit")
	harness.Fails(t, h.Connect(options{Name: "claude-code", Version: harness.Modern}).Call("a__big", obj{"bytes": 17 * mib}), "limit")
}

func TestAStalledReaderStallsNobodyAndStillGetsOneReplyEach(t *testing.T) {
	h := harness.New(t)
	fake := harness.OneServer(h, obj{"requestTimeoutMs": 0})
	stalled, other := h.Connect(options{}), h.Connect(options{})
	other.Whoami("a")
	stalled.Tools()
	stalled.Pause()
	const results, size = 16, 12 * mib
	var ids []string
	for i := range results {
		ids = append(ids, stalled.StartCall("a__big", obj{"bytes": size}))
		fake.Wait("tools/call", 2*(i+1))
		harness.Equal(t, "the other session's call", other.MustCall("a__echo", obj{"text": "unhindered"}), "unhindered")
	}
	h.WaitStatus("the server's output to be drained", func(s harness.Status) bool { return s.Server("a").GetCallsInFlight() == 0 })
	const reports = 2000
	flood := stalled.Start("tools/call", obj{"name": "a__progress", "arguments": obj{"count": reports, "bytes": 4000}, "_meta": obj{"progressToken": 1}})
	fake.Wait("tools/call", 2*results+2)
	h.WaitStatus("the progress to be drained", func(s harness.Status) bool { return s.Server("a").GetCallsInFlight() == 0 })
	other.MustCall("a__add", `{"name":"fresh"}`)
	other.WaitTool("a__fresh")

	stalled.Resume()
	whole := 0
	for _, id := range ids {
		if reply := stalled.Reply(id); !reply.Failed() {
			whole++
			harness.Equal(t, "the size of a result that arrived", len(reply.Text()), size)
		}
	}
	if whole == 0 || whole == results {
		t.Errorf("%d of %d results were kept; the queue should hold some and be bounded", whole, results)
	}
	stalled.Reply(flood)
	harness.Differ(t, "progress reports sent and kept", len(stalled.Received("notifications/progress")), reports)
	stalled.Next(harness.ToolsChanged)
	harness.Equal(t, "a call after the stall", stalled.MustCall("a__echo", `{"text":"recovered"}`), "recovered")
	for _, id := range ids {
		harness.Equal(t, fmt.Sprint("replies to ", id), len(stalled.Replies(id)), 1)
	}
}

func TestAStalledReaderDoesNotHoldUpAStop(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil)
	stalled := h.Connect(options{})
	stalled.Pause()
	for range 6 {
		stalled.StartCall("a__big", obj{"bytes": 2 * mib})
	}
	fake.Wait("tools/call", 6)
	daemon := h.DaemonPID()
	h.MustCtl("stop")
	h.WaitGone(daemon)
}
