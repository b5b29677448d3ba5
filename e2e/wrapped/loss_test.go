//go:build unix

package wrapped

import (
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// wantsRefusal checks that the next call is refused without running, and that the one after it runs.
func wantsRefusal(t *testing.T, fake *harness.Fake, c *harness.Client, cause string) {
	t.Helper()
	refusal := c.Call("echo", `{"text":"must not run"}`)
	if !refusal.Get("result.isError").Bool() {
		t.Fatalf("got %s", refusal)
	}
	wantsText(t, "the refusal", refusal.Text(), cause, "not run", "state is gone", "call again")
	c.MustCall("echo", nil)
	for _, call := range fake.Received("tools/call") {
		if strings.Contains(call.Raw, "must not run") {
			t.Error("the call has run")
		}
	}
}

func TestNoStateIsLostInSilence(t *testing.T) {
	t.Parallel()
	names := func(t *testing.T, h *harness.Home, args ...string) {
		wantsText(t, "what mcpctl says", h.Ctl(args...).Stderr, "session 1 (harness", "loses its state in a")
	}
	for cause, lose := range map[string]func(*testing.T, *harness.Home, *harness.Client){
		"killed by signal 9":    func(t *testing.T, h *harness.Home, c *harness.Client) { h.Kill(whoami(t, c).PID) },
		"restarted with mcpctl": func(t *testing.T, h *harness.Home, _ *harness.Client) { names(t, h, "restart", "a") },
		"stopped with mcpctl": func(t *testing.T, h *harness.Home, _ *harness.Client) {
			names(t, h, "stop", "a")
			h.MustCtl("start", "a")
		},
		"settings have changed": func(t *testing.T, h *harness.Home, _ *harness.Client) { names(t, h, "set", "a", "mode=shared") },
		"when mcpmuxd did":      func(t *testing.T, h *harness.Home, _ *harness.Client) { names(t, h, "stop") },
		"idleStopMs": func(t *testing.T, h *harness.Home, c *harness.Client) {
			server := whoami(t, c).PID
			h.MustCtl("set", "a", "idleStopMs=1")
			h.WaitGone(server)
			h.MustCtl("unset", "a", "idleStopMs")
		},
		"maxMemoryMb": func(t *testing.T, h *harness.Home, c *harness.Client) {
			server := whoami(t, c).PID
			h.MustCtl("set", "a", "maxMemoryMb=400")
			c.MustCall("echo", `{"leak":410}`)
			h.WaitGone(server)
		},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			h := harness.New(t)
			fake := h.Fake("a")
			c, bystander := h.Connect(wrapping(fake)), h.Connect(wrapping(fake))
			c.MustCall("echo", nil)
			lose(t, h, c)
			wantsRefusal(t, fake, c, cause)
			// It had no state to lose.
			bystander.MustCall("echo", nil)
		})
	}
}

func TestALossIsToldOnce(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	c := h.Connect(wrapping(h.Fake("a")))
	wantsText(t, "the call that crashed it", c.Call("crash", nil).Text(), "exited with status 1", "state is gone")
	if restart := h.Ctl("restart"); restart.Stderr != "" {
		t.Errorf("with no state at stake, mcpctl says %s", restart.Stderr)
	}
	c.MustCall("echo", nil)
	if restart := h.Ctl("restart"); restart.Stderr != "" {
		t.Errorf("for a server that lives on, mcpctl says %s", restart.Stderr)
	}
}

func TestEachSessionOfASharedServerWithStateIsTold(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	fake := h.Fake("a")
	options := harness.Options{Args: []string{"--name", "a", "--mode", "shared", "--", named(h, "bin/mcp-server-sequential-thinking", fake, "")}}
	first, second := h.Connect(options), h.Connect(options)
	if whoami(t, first).PID != whoami(t, second).PID {
		t.Fatal("they do not share")
	}
	wantsText(t, "what mcpctl says", h.Ctl("restart").Stderr, "session 1", "session 2")
	wantsRefusal(t, fake, first, "when mcpmuxd did")
	wantsRefusal(t, fake, second, "when mcpmuxd did")
}

func TestASharedServersStderrGoesToTheOneSessionThatCanBeMeant(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	fake := h.Fake("a", "-stderr", "at the start")
	options := harness.Options{Args: append([]string{"--mode", "shared", "--", fake.Path}, fake.Args...)}
	first := h.Connect(options)
	hears(t, first, "at the start")
	second := h.Connect(options)
	second.MustCall("stderr", `{"text":"for the second"}`)
	hears(t, second, "for the second")

	held := second.StartCall("hold", `{"gate":"end"}`)
	fake.Wait("tools/call", 2)
	first.MustCall("stderr", `{"text":"for either"}`)
	harness.Eventually(t, "the log", func() bool { return strings.Contains(h.MustCtl("logs", "fake"), "for either") })
	h.Release("end")
	second.Reply(held)
	if first.Stderr() != "at the start\n" || second.Stderr() != "for the second\n" {
		t.Errorf("the first has %q, and the second %q", first.Stderr(), second.Stderr())
	}
}
