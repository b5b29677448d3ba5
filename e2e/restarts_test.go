//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

var quickRestarts = obj{"restartBackoffMs": 10}

func TestACrashFailsTheCallsInFlightAndTheServerComesBack(t *testing.T) {
	inBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		// The child keeps the dead server's stdout open, so no end of output tells of the crash.
		fake := oneServer(h, quickRestarts.With(obj{"requestTimeoutMs": 0}), "-child")
		victim, culprit := h.Connect(client), h.Connect(client)
		first := victim.Whoami("a").PID
		child := fake.Wait("fake/child", 1)[0].PID
		held := hold(victim, fake, "a", "never")
		fails(t, culprit.Call("a__crash", `{"text":"out of memory","code":7}`), "a", "status 7", "out of memory")
		fails(t, victim.Reply(held), "status 7")

		differ(t, "the instance", victim.Whoami("a").PID, first)
		equal(t, "whether the first one's child lives", h.Alive(child), false)
		equal(t, "runs of the held call", runs(fake, "hold"), 1)
		equal(t, "runs of the fatal call", runs(fake, "crash"), 1)
		equal(t, "restarts", h.Status().Server("a").GetRestarts(), 1)
	})
}

func TestACrashJustAfterEachHandshakeEndsInTheFailedState(t *testing.T) {
	h := newHome(t)
	fake := oneServer(h, quickRestarts.With(obj{"maxRestarts": 3}), "-exit-after", "notifications/initialized")
	h.Daemon()
	row := h.WaitState("a", "failed")
	equal(t, "restarts", row.GetRestarts(), 3)
	equal(t, "starts", len(fake.Starts()), 4)
	contains(t, "the last error", row.GetLastError(), "status 1", "mcpctl")
}

func TestTheWaysOutOfTheFailedState(t *testing.T) {
	h := newHome(t)
	fake := oneServer(h, quickRestarts.With(obj{"maxRestarts": 1}), "-fail-until", "fixed", "-stderr", "port in use")
	h.Daemon()
	h.WaitState("a", "failed")
	c := h.Connect(options{})
	fails(t, c.Call("a__echo", nil), "port in use")
	h.WaitState("a", "failed")

	starts := len(fake.Starts())
	for range 3 {
		fails(t, h.Connect(options{}).Call("a__echo", nil), "port in use", "mcpctl")
	}
	equal(t, "starts, since retries are rationed", len(fake.Starts()), starts)

	again := h.Ctl("restart", "a")
	differ(t, "the exit status of a restart that fails", again.Code, 0)
	contains(t, "its output", again.Output(), "port in use")
	h.WaitState("a", "failed")
	h.Release("fixed")
	h.MustCtl("restart", "a")
	c.Next(toolsChanged)
	c.Whoami("a")
}

func TestANewSessionRetriesAFailedServer(t *testing.T) {
	h := newHome(t)
	oneServer(h, obj{"maxRestarts": 0}, "-fail-until", "fixed")
	h.Daemon()
	h.WaitState("a", "failed")
	h.Release("fixed")
	h.Connect(options{})
	h.WaitState("a", "ready")
}

func TestAServerThatHangsAtItsStartIsEnded(t *testing.T) {
	h := newHome(t)
	fake := oneServer(h, quickRestarts.With(obj{"startTimeoutMs": 300, "maxRestarts": 1}), "-start-gate", "never")
	h.Daemon()
	contains(t, "the last error", h.WaitState("a", "failed").GetLastError(), "startTimeoutMs")
	h.WaitGone(fake.Starts()...)
}

func TestAServerThatClosesItsStdoutIsReplaced(t *testing.T) {
	h := newHome(t)
	oneServer(h, quickRestarts.With(obj{"requestTimeoutMs": 0}))
	c := h.Connect(options{})
	first := c.Whoami("a").PID
	fails(t, c.Call("a__close_stdout", nil), "a")
	differ(t, "the instance", c.Whoami("a").PID, first)
	h.WaitGone(first)
}

func TestAServerThatStopsReadingBlocksNothingElse(t *testing.T) {
	h := newHome(t)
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
		fails(t, c.Reply(id), "deaf")
	}
	h.MustCtl("restart", "deaf")
	c.Whoami("deaf")
	equal(t, "runs of the calls that timed out", runs(deaf, "echo"), 0)
}

func TestABusyServerIsNotKilled(t *testing.T) {
	h := newHome(t)
	fake := oneServer(h, obj{"requestTimeoutMs": 1000}, "-ignore", "ping")
	c := h.Connect(options{})
	first := int(h.WaitState("a", "ready").GetPid())
	c.MustCall("a__stop_reading", `{"until":"free"}`)
	c.MustRequest("ping", nil)
	fails(t, c.Call("a__echo", nil), "requestTimeoutMs")
	h.Release("free")
	equal(t, "the instance", c.Whoami("a").PID, first)
	equal(t, "starts", len(fake.Starts()), 1)
}

func TestRequestTimeoutCancelsUpstreamAndProgressDefersIt(t *testing.T) {
	h := newHome(t)
	fake := h.Fake("a")
	h.Config(obj{"requestTimeoutMs": 1500, "servers": obj{"a": fake.Entry()}})
	c := h.Connect(options{})
	h.WaitState("a", "ready")
	working := c.Start("tools/call", `{"name":"a__progress","arguments":{"count":20,"ms":100},"_meta":{"progressToken":"p"}}`)
	silent := c.StartCall("a__hold", `{"gate":"late","stubborn":true}`)
	fails(t, c.Reply(silent), "a", "requestTimeoutMs")
	cancelled := fake.Wait("notifications/cancelled", 1)[0].Get("params.requestId").Raw
	for _, call := range fake.Received("tools/call") {
		equal(t, "whether this is the call cancelled", call.ID() == cancelled, call.Get("params.name").Str == "hold")
	}
	h.Release("late")
	equal(t, "the call that reports progress", c.Reply(working).Text(), "done")
	equal(t, "replies to the call that timed out", len(c.Replies(silent)), 1)
}

func TestACallCancelledWhileItsServerStartsNeverRuns(t *testing.T) {
	h := newHome(t)
	fake := oneServer(h, nil, "-start-gate", "up")
	c := h.Connect(options{})
	cancelled, waiting := c.StartCall("a__params", nil), c.StartCall("a__echo", `{"text":"waited"}`)
	c.Cancel(cancelled)
	c.MustRequest("ping", nil)
	h.Release("up")
	equal(t, "the call that waited", c.Reply(waiting).Text(), "waited")
	c.Whoami("a")
	equal(t, "runs of the cancelled call", runs(fake, "params"), 0)
}
