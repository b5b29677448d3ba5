//go:build unix

package e2e

import (
	"testing"
)

func TestAServerOverItsMemoryCapIsReplaced(t *testing.T) {
	h := newHome(t)
	oneServer(h, quickRestarts)
	h.MustCtl("set", "a", "maxMemoryMb=60")
	c := h.Connect(options{})
	first := c.Whoami("a").PID
	equal(t, "the call that passes the cap", c.MustCall("a__sleep", obj{"leak": 70, "ms": 1500}), "slept")
	h.WaitGone(first)
	differ(t, "the process", c.Whoami("a").PID, first)
	contains(t, "the events", h.MustCtl("events"), "replace", "maxMemoryMb")

	fails(t, c.Call("a__hold", obj{"leak": 130, "gate": "never"}), "its cap is 60 MB", "maxMemoryMb")
	c.Whoami("a")
}

func TestASharedServerThatHangsIsReplacedButNotOneThatIsSlow(t *testing.T) {
	h := newHome(t)
	hung, slow := h.Fake("hung"), h.Fake("slow", "-ignore", "ping")
	h.Servers(obj{"hung": hung.Entry(quickRestarts), "slow": slow.Entry(obj{"requestTimeoutMs": 0})})
	c := h.Connect(options{})
	awaited := hold(c, slow, "slow", "late")
	c.Cancel(hold(c, slow, "slow", "never"))

	first := c.Whoami("hung").PID
	fatal := c.StartCall("hung__stop_reading", obj{"gate": "never"})
	hung.Wait("tools/call", 2)
	c.Cancel(fatal)
	h.WaitGone(first)
	differ(t, "the process", c.Whoami("hung").PID, first)
	contains(t, "the status", h.MustCtl("status", "hung"), "answered no ping")

	h.Release("late")
	equal(t, "the call that was waited for", c.Reply(awaited).Text(), "released")
	equal(t, "starts of the slow server", len(slow.Starts()), 1)
}

func TestAWatchedFileRestartsItsServerBetweenCalls(t *testing.T) {
	h := newHome(t)
	fake := h.Fake("a")
	h.Write("dev/src/deep/tools.ts", "hold,older")
	h.Servers(obj{"a": obj{
		"command": h.Script("server", `exec "$@" -tools "$(cat src/deep/tools.ts)"`), "args": append([]string{fake.Path}, fake.Args...),
		"cwd": h.Path("dev"), "watch": []string{"src/**/*.ts"},
	}})
	c := h.Connect(options{})
	held := hold(c, fake, "a", "finish")
	h.Write("dev/src/deep/tools.ts", "hold,newer")
	waitLog(t, h, "a", "will be replaced")
	equal(t, "starts during the call", len(fake.Starts()), 1)
	h.Release("finish")
	equal(t, "the running call", c.Reply(held).Text(), "released")
	c.WaitTool("a__newer")
	offers(t, c, "a__hold", "a__newer")
}
