//go:build unix

package recovery

import (
	"os"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// The server and its child both ignore the end of input and TERM.
func TestNoOrphanIsLeft(t *testing.T) {
	t.Parallel()
	type ending = func(*harness.Home, *harness.Client)
	for name, test := range map[string]struct {
		mode string
		end  ending
	}{
		"stop of the daemon": {"shared", func(h *harness.Home, _ *harness.Client) { h.MustCtl("stop") }},
		"stop of the server": {"shared", func(h *harness.Home, _ *harness.Client) { h.MustCtl("stop", "a") }},
		"reload":             {"shared", func(h *harness.Home, _ *harness.Client) { h.Servers(obj{}) }},
		"end of the session": {"per-session", func(_ *harness.Home, c *harness.Client) { c.Close() }},
		"INT to the shim":    {"per-session", func(_ *harness.Home, c *harness.Client) { c.Signal(os.Interrupt) }},
		"KILL to the shim":   {"per-session", func(_ *harness.Home, c *harness.Client) { c.Kill() }},
		"KILL to the daemon": {"shared", func(h *harness.Home, c *harness.Client) { c.Close(); h.Kill(h.DaemonPID()) }},
		"KILL to the daemon's group": {"shared", func(h *harness.Home, c *harness.Client) {
			c.Close()
			if group, err := syscall.Getpgid(h.DaemonPID()); err == nil && group != syscall.Getpgrp() {
				_ = syscall.Kill(-group, syscall.SIGKILL) // If it fails, the server is seen to be left.
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.NewParallel(t)
			fake := harness.OneServer(h, obj{"mode": test.mode}, "-stubborn", "-child")
			c := h.Connect(options{})
			c.Whoami("a")
			fake.Wait("fake/child", 1)
			test.end(h, c)
			harness.Eventually(t, "the end of the server and its child", func() bool { return len(fake.Running()) == 0 })
		})
	}
}

func TestAServerGetsEndOfInputThenTERMThenKILL(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil, "-stubborn")
	h.Connect(options{}).Whoami("a")
	h.MustCtl("stop")
	harness.Equal(t, "processes once stop has returned", len(fake.Running()), 0)
	journal := fake.Journal()
	harness.Equal(t, "the last two events", journal[len(journal)-2].Method()+" "+journal[len(journal)-1].Method(), "fake/eof fake/term")
}

// Two copies at once would fight over a port, a lock or a database file.
func TestAfterAKillTheOldServerEndsBeforeTheNewOneStarts(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil, "-stubborn", "-child")
	c := h.Connect(options{})
	first := c.Whoami("a").PID
	child := fake.Wait("fake/child", 1)[0].PID
	h.Signal(h.DaemonPID(), os.Kill)
	fake.Wait("fake/start", 2)
	harness.Equal(t, "whether the old server or its child lives", h.Alive(first) || h.Alive(child), false)
}
