//go:build unix

package wrapped

import (
	"os"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func wrappedTrial(t *testing.T, flags ...string) trial {
	t.Parallel()
	h := harness.New(t)
	r := trial{Home: h, t: t, out: h.Mkdir("out"), shim: append(append([]string{harness.Bin(t, "mcpmux"), "--name", "probe"}, flags...), "--")}
	h.Env = append(h.Env, "OUT="+r.out, "TMPDIR="+h.Mkdir("tmp"))
	return r
}

func TestOrdinaryChildrenEndAndAHubStays(t *testing.T) {
	t.Parallel()
	killDaemon := func(r trial, c *harness.Client) {
		daemon := r.DaemonPID()
		// Neither gets to see the other die.
		c.Signal(syscall.SIGSTOP)
		r.Signal(daemon, syscall.SIGSTOP)
		c.Kill()
		r.Kill(daemon)
	}
	for name, test := range map[string]struct {
		mode, helper string
		end          func(trial, *harness.Client)
	}{
		"the client is killed":        {"per-session", "bareHelper", func(_ trial, c *harness.Client) { c.CloseStdout(); c.Close() }},
		"the client interrupts":       {"per-session", "bareHelper", func(_ trial, c *harness.Client) { c.Signal(os.Interrupt) }},
		"the shim is killed":          {"per-session", "bareHelper", func(_ trial, c *harness.Client) { c.Kill() }},
		"the shim and the daemon are": {"per-session", "helper", killDaemon},
		"the shim is, with no daemon": {"per-session", "helper", func(r trial, c *harness.Client) {
			r.upsets()[1]()
			c.Kill()
		}},
		"a shared server is stopped": {"shared", "bareHelper", func(r trial, _ *harness.Client) { r.MustCtl("stop") }},
		"its daemon is killed":       {"shared", "bareHelper", killDaemon},
	} {
		t.Run(name, func(t *testing.T) {
			r := wrappedTrial(t, "--mode", test.mode)
			c := r.open(r.probe())
			server, helper, hub := r.pid(c, "pid"), r.pid(c, test.helper), r.pid(c, "hub")
			test.end(r, c)
			r.WaitGone(server, helper)
			if !r.Alive(hub) {
				t.Error("the hub has ended")
			}
		})
	}
}

func TestWhatABrowserServerHasDetachedEndsWithIt(t *testing.T) {
	r := wrappedTrial(t)
	harness.Node(t)
	c := r.open(append(r.shim, r.Script("bin/playwright-mcp", "exec node '"+harness.Repo("e2e/wrapped/testdata/probe.cjs")+"'")))
	browser := r.pid(c, "hub")
	c.Close()
	r.WaitGone(browser)
}
