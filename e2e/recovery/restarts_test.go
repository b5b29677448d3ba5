//go:build unix

package recovery

import (
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

var quickRestarts = obj{"restartBackoffMs": 10}

func TestACrashFailsTheCallsInFlightAndTheServerComesBack(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		// The child keeps the dead server's stdout open, so no end of output tells of the crash.
		fake := harness.OneServer(h, quickRestarts.With(obj{"requestTimeoutMs": 0}), "-child")
		victim, culprit := h.Connect(client), h.Connect(client)
		first := victim.Whoami("a").PID
		child := fake.Wait("fake/child", 1)[0].PID
		held := harness.Hold(victim, fake, "a", "never")
		harness.Fails(t, culprit.Call("a__crash", `{"text":"out of memory","code":7}`), "a", "status 7", "out of memory")
		harness.Fails(t, victim.Reply(held), "status 7")

		harness.Differ(t, "the instance", victim.Whoami("a").PID, first)
		harness.Equal(t, "whether the first one's child lives", h.Alive(child), false)
		harness.Equal(t, "runs of the held call", harness.Runs(fake, "hold"), 1)
		harness.Equal(t, "runs of the fatal call", harness.Runs(fake, "crash"), 1)
		harness.Equal(t, "restarts", h.Status().Server("a").GetRestarts(), 1)
	})
}

func TestACrashJustAfterEachHandshakeEndsInTheFailedState(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, quickRestarts.With(obj{"maxRestarts": 3}), "-exit-after", "notifications/initialized")
	h.Daemon()
	row := h.WaitState("a", "failed")
	harness.Equal(t, "restarts", row.GetRestarts(), 3)
	harness.Equal(t, "starts", len(fake.Starts()), 4)
	harness.Contains(t, "the last error", row.GetLastError(), "status 1", "mcpctl")
}

func TestTheWaysOutOfTheFailedState(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, quickRestarts.With(obj{"maxRestarts": 1}), "-fail-until", "fixed", "-stderr", "port in use")
	h.Daemon()
	h.WaitState("a", "failed")
	c := h.Connect(options{})
	harness.Fails(t, c.Call("a__echo", nil), "port in use")
	h.WaitState("a", "failed")

	starts := len(fake.Starts())
	for range 3 {
		harness.Fails(t, h.Connect(options{}).Call("a__echo", nil), "port in use", "mcpctl")
	}
	harness.Equal(t, "starts, since retries are rationed", len(fake.Starts()), starts)

	again := h.Ctl("restart", "a")
	harness.Differ(t, "the exit status of a restart that fails", again.Code, 0)
	harness.Contains(t, "its output", again.Output(), "port in use")
	h.WaitState("a", "failed")
	h.Release("fixed")
	h.MustCtl("restart", "a")
	c.Next(harness.ToolsChanged)
	c.Whoami("a")
}

func TestANewSessionRetriesAFailedServer(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, obj{"maxRestarts": 0}, "-fail-until", "fixed")
	h.Daemon()
	h.WaitState("a", "failed")
	h.Release("fixed")
	h.Connect(options{})
	h.WaitState("a", "ready")
}

func TestAServerThatHangsAtItsStartIsEnded(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, quickRestarts.With(obj{"startTimeoutMs": 300, "maxRestarts": 1}), "-start-gate", "never")
	h.Daemon()
	harness.Contains(t, "the last error", h.WaitState("a", "failed").GetLastError(), "startTimeoutMs")
	h.WaitGone(fake.Starts()...)
}

func TestAServerThatClosesItsStdoutIsReplaced(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, quickRestarts.With(obj{"requestTimeoutMs": 0}))
	c := h.Connect(options{})
	first := c.Whoami("a").PID
	harness.Fails(t, c.Call("a__close_stdout", nil), "a")
	harness.Differ(t, "the instance", c.Whoami("a").PID, first)
	h.WaitGone(first)
}

func TestAServerThatStopsReadingBlocksNothingElse(t *testing.T) {
	h := harness.NewParallel(t)
	deaf := h.Fake("deaf")
	h.Servers(obj{"deaf": deaf.Entry(obj{"requestTimeoutMs": 2000}), "b": h.Fake("b").Entry()})
	c := h.Connect(options{})
	h.WaitState("deaf", "ready")
	c.MustCall("deaf__stop_reading", nil)
	var ids []string
	for range 4 {
		ids = append(ids, c.StartCall("deaf__echo", obj{"text": strings.Repeat("more than a pipe holds ", 10_000)}))
	}
	c.Whoami("b")
	for _, id := range ids {
		harness.Fails(t, c.Reply(id), "deaf")
	}
	h.MustCtl("restart", "deaf")
	c.Whoami("deaf")
	harness.Equal(t, "runs of the calls that timed out", harness.Runs(deaf, "echo"), 0)
}

func TestABusyServerIsNotKilled(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, obj{"requestTimeoutMs": 1000}, "-ignore", "ping")
	c := h.Connect(options{})
	first := int(h.WaitState("a", "ready").GetPid())
	c.MustCall("a__stop_reading", `{"until":"free"}`)
	c.MustRequest("ping", nil)
	harness.Fails(t, c.Call("a__echo", nil), "requestTimeoutMs")
	h.Release("free")
	harness.Equal(t, "the instance", c.Whoami("a").PID, first)
	harness.Equal(t, "starts", len(fake.Starts()), 1)
}

func TestRequestTimeoutCancelsUpstreamAndProgressDefersIt(t *testing.T) {
	h := harness.NewParallel(t)
	fake := h.Fake("a")
	h.Config(obj{"requestTimeoutMs": 1500, "servers": obj{"a": fake.Entry()}})
	c := h.Connect(options{})
	h.WaitState("a", "ready")
	working := c.Start("tools/call", `{"name":"a__progress","arguments":{"count":20,"ms":100},"_meta":{"progressToken":"p"}}`)
	silent := c.StartCall("a__hold", `{"gate":"late","stubborn":true}`)
	harness.Fails(t, c.Reply(silent), "a", "requestTimeoutMs")
	cancelled := fake.Wait("notifications/cancelled", 1)[0].Get("params.requestId").Raw
	for _, call := range fake.Received("tools/call") {
		harness.Equal(t, "whether this is the call cancelled", call.ID() == cancelled, call.Get("params.name").Str == "hold")
	}
	h.Release("late")
	harness.Equal(t, "the call that reports progress", c.Reply(working).Text(), "done")
	harness.Equal(t, "replies to the call that timed out", len(c.Replies(silent)), 1)
}

func TestACallCancelledWhileItsServerStartsNeverRuns(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil, "-start-gate", "up")
	c := h.Connect(options{})
	cancelled, waiting := c.StartCall("a__params", nil), c.StartCall("a__echo", `{"text":"waited"}`)
	c.Cancel(cancelled)
	c.MustRequest("ping", nil)
	h.Release("up")
	harness.Equal(t, "the call that waited", c.Reply(waiting).Text(), "waited")
	c.Whoami("a")
	harness.Equal(t, "runs of the cancelled call", harness.Runs(fake, "params"), 0)
}
