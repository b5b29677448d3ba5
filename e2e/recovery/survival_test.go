//go:build unix

package recovery

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestASessionOutlivesAKilledDaemon(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		fake := harness.OneServer(h, obj{"requestTimeoutMs": 0, "mode": "per-session"})
		client.Name, client.Capabilities = "survivor", `{"sampling":{}}`
		c := h.Connect(client)
		c.Listen()
		for round := 1; round <= 2; round++ {
			held := harness.Hold(c, fake, "a", "never")
			h.Signal(h.DaemonPID(), os.Kill)
			harness.Fails(t, c.Reply(held), "mcpmuxd", "not repeated")
			harness.Equal(t, "the session's own server", c.Whoami("a").PID, fake.Starts()[len(fake.Starts())-1])
			harness.Contains(t, "its handshake", string(c.Whoami("a").Initialize), "sampling")
			harness.Equal(t, "runs of the held calls", harness.Runs(fake, "hold"), round)
			harness.Equal(t, "replies to the held call", len(c.Replies(held)), 1)
		}
		session := h.Status().GetSessions()[0]
		harness.Equal(t, "the resumed session", session.GetClientName()+" "+session.GetProtocolVersion(), "survivor "+client.Version)
		harness.Equal(t, "replies to the handshake", len(c.Replies(c.Opening.ID())), 1)

		c.Tools()
		told := len(c.Received(harness.ToolsChanged))
		c.MustCall("a__add", `{"name":"fresh"}`)
		harness.Eventually(t, "word of a change", func() bool { return len(c.Received(harness.ToolsChanged)) > told })
	})
}

func TestRestartLetsACallFinishAndHandsOnThoseThatArrive(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		fake := harness.OneServer(h, nil)
		c := h.Connect(client)
		old := c.Whoami("a").PID
		held := harness.Hold(c, fake, "a", "finish")
		restart := h.Start(h.Command("mcpctl", "restart"))
		waitDraining(t, h)
		arriving := c.StartCall("a__echo", `{"text":"handed on"}`)
		newcomer := h.Shim(options{Version: harness.Modern})
		first := newcomer.StartCall("a__echo", `{"text":"welcome"}`)
		h.Release("finish")

		harness.Equal(t, "the running call", c.Reply(held).Text(), "released")
		harness.Equal(t, "the call that arrived meanwhile", c.Reply(arriving).Text(), "handed on")
		harness.Equal(t, "the session that arrived meanwhile", newcomer.Reply(first).Text(), "welcome")
		harness.Equal(t, "the exit status", restart.Wait(), 0)
		harness.Differ(t, "the instance", c.Whoami("a").PID, old)
		harness.Equal(t, "runs", fmt.Sprint(harness.Runs(fake, "hold"), harness.Runs(fake, "echo")), "1 2")
	})
}

// waitDraining waits until the daemon says that it is stopping, or takes no more connections.
func waitDraining(t *testing.T, h *harness.Home) {
	t.Helper()
	harness.Eventually(t, "the daemon to drain", func() bool {
		status, err := h.TryStatus()
		return err != nil || status.GetDaemon().GetStopping()
	})
}

func TestNoCallFailsOrRunsTwiceAcrossRestartsUnderLoad(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil)
	var done atomic.Bool
	var calls atomic.Int64
	var callers sync.WaitGroup
	finish := sync.OnceFunc(func() { done.Store(true); callers.Wait() })
	defer finish()
	for i := range 4 {
		c := h.Connect(options{Version: harness.Eras[i%2]})
		for range 2 {
			callers.Go(func() {
				for !done.Load() {
					text := fmt.Sprint("call ", calls.Add(1))
					reply, err := c.TryRequest("tools/call", harness.CallParams("a__echo", obj{"text": text, "delay": 20}))
					if err != nil || reply.Text() != text {
						t.Errorf("%s: %s, %v", text, reply, err)
						return
					}
				}
			})
		}
	}
	for _, args := range [][]string{{"restart"}, {"restart", "a"}, {"restart"}, {"restart"}} {
		fake.Wait("tools/call", int(calls.Load())+8)
		h.MustCtl(args...)
	}
	finish()
	harness.Equal(t, "calls that ran", int64(harness.Runs(fake, "echo")), calls.Load())
}

func TestACallThatOutlastsTheDrainFailsAndIsNotRepeated(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil)
	c := h.Connect(options{})
	held := harness.Hold(c, fake, "a", "never")
	h.MustCtl("restart")
	harness.Fails(t, c.Reply(held))
	c.Whoami("a")
	harness.Equal(t, "runs", harness.Runs(fake, "hold"), 1)
	harness.Equal(t, "replies", len(c.Replies(held)), 1)
}

func TestAfterAStopOnlyARealRequestStartsADaemon(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil)
	c := h.Connect(options{})
	held := harness.Hold(c, fake, "a", "finish")
	daemon := h.DaemonPID()
	stop := h.Start(h.Command("mcpctl", "stop"))
	waitDraining(t, h)
	h.Release("finish")
	harness.Equal(t, "the running call", c.Reply(held).Text(), "released")
	harness.Equal(t, "the exit status", stop.Wait(), 0)
	h.WaitGone(daemon)

	c.Notify("notifications/roots/list_changed", nil)
	c.MustRequest("ping", nil)
	harness.Equal(t, "daemons after a ping", len(daemons(t, h)), 0)
	harness.Equal(t, "the next call", c.MustCall("a__echo", `{"text":"back"}`), "back")
}
