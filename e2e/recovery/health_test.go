//go:build unix

package recovery

import (
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestAServerOverItsMemoryCapIsReplaced(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, quickRestarts)
	h.MustCtl("set", "a", "maxMemoryMb=60")
	c := h.Connect(options{})
	first := c.Whoami("a").PID
	harness.Equal(t, "the call that passes the cap", c.MustCall("a__sleep", obj{"leak": 70, "ms": 1500}), "slept")
	h.WaitGone(first)
	harness.Differ(t, "the process", c.Whoami("a").PID, first)
	harness.Contains(t, "the events", h.MustCtl("events"), "replace", "maxMemoryMb")

	harness.Fails(t, c.Call("a__hold", obj{"leak": 130, "gate": "never"}), "its cap is 60 MB", "maxMemoryMb")
	c.Whoami("a")
}

func TestASharedServerThatHangsIsReplacedButNotOneThatIsSlow(t *testing.T) {
	h := harness.NewParallel(t)
	hung, slow := h.Fake("hung"), h.Fake("slow", "-ignore", "ping")
	h.Servers(obj{"hung": hung.Entry(quickRestarts), "slow": slow.Entry(obj{"requestTimeoutMs": 0})})
	c := h.Connect(options{})
	awaited := harness.Hold(c, slow, "slow", "late")
	c.Cancel(harness.Hold(c, slow, "slow", "never"))

	first := c.Whoami("hung").PID
	fatal := c.StartCall("hung__stop_reading", obj{"gate": "never"})
	hung.Wait("tools/call", 2)
	c.Cancel(fatal)
	h.WaitGone(first)
	harness.Differ(t, "the process", c.Whoami("hung").PID, first)
	harness.Contains(t, "the status", h.MustCtl("status", "hung"), "answered no ping")

	h.Release("late")
	harness.Equal(t, "the call that was waited for", c.Reply(awaited).Text(), "released")
	harness.Equal(t, "starts of the slow server", len(slow.Starts()), 1)
}

func TestAWatchedFileRestartsItsServerBetweenCalls(t *testing.T) {
	h := harness.NewParallel(t)
	fake := h.Fake("a")
	h.Write("dev/src/deep/tools.ts", "hold,older")
	h.Servers(obj{"a": obj{
		"command": h.Script("server", `exec "$@" -tools "$(cat src/deep/tools.ts)"`), "args": append([]string{fake.Path}, fake.Args...),
		"cwd": h.Path("dev"), "watch": []string{"src/**/*.ts"},
	}})
	c := h.Connect(options{})
	held := harness.Hold(c, fake, "a", "finish")
	h.Write("dev/src/deep/tools.ts", "hold,newer")
	harness.WaitLog(t, h, "a", "will be replaced")
	harness.Equal(t, "starts during the call", len(fake.Starts()), 1)
	h.Release("finish")
	harness.Equal(t, "the running call", c.Reply(held).Text(), "released")
	c.WaitTool("a__newer")
	harness.Offers(t, c, "a__hold", "a__newer")
}
