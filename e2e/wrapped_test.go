//go:build unix

package e2e

import (
	"fmt"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func wrapping(name string, fake *harness.Fake) []string {
	return append([]string{"--name", name, "--", fake.Path}, fake.Args...)
}

func TestAWrappedServerThatFailsToStartShowsItsErrorWhereTheClientWould(t *testing.T) {
	h := newHome(t)
	fake := h.Fake("a")
	script := h.Script("server", fmt.Sprintf(`[ -e '%s' ] && exec "$@"; echo 'Error: no token' >&2; exit 7`, h.Path("works")))
	args := append([]string{"--name", "a", "--", script, fake.Path}, fake.Args...)
	c := h.Shim(options{Args: args})
	if _, err := c.TryHandshake(); err == nil {
		t.Error("the handshake passed")
	}
	equal(t, "the exit status", c.Wait(), 7)
	equal(t, "stderr", c.Stderr(), "Error: no token\n")

	// With stored lists the failure comes with the first call, and the next call tries again.
	h.Servers(obj{"a": obj{"lazy": true}})
	works := h.Write("works", "")
	c = h.Connect(options{Args: args})
	h.WaitState("a", "idle")
	h.Run(h.Command("rm", works))
	fails(t, c.Call("echo", nil), "no token", "status 7")
	harness.Eventually(t, "the error on stderr", func() bool { return c.Stderr() == "Error: no token\n" })
	h.Write("works", "")
	c.MustCall("echo", nil)
}

func TestTwoProjectsHaveDifferentWrappedServersOfOneName(t *testing.T) {
	h := newHome(t)
	clients, fakes := map[string]*harness.Client{}, map[string]*harness.Fake{}
	for _, project := range []string{"p", "q"} {
		fakes[project] = h.Fake(project, "-tools", "whoami,only_"+project)
		clients[project] = h.Connect(options{Dir: h.Project(project), Args: wrapping("db", fakes[project])})
	}
	for project, c := range clients {
		offers(t, c, "whoami", "only_"+project)
		contains(t, "the server of "+project, c.MustCall("whoami", nil), `"name":"`+project+`"`)
		contains(t, "its tools", h.CtlIn(h.Path(project), "tools", "db").Stdout, "only_"+project)
	}
	contains(t, "the status", h.MustCtl("status", "db"), h.Path("p"), h.Path("q"))
	before := len(fakes["q"].Starts())
	equal(t, "restart", h.CtlIn(h.Path("p"), "restart", "db").Code, 0)
	equal(t, "starts in the other project", len(fakes["q"].Starts()), before)
	equal(t, "starts in this one", len(fakes["p"].Starts()) > before, true)
}
