//go:build unix

package wrapped

import (
	"fmt"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func wrappedAs(name string, fake *harness.Fake) []string {
	return append([]string{"--name", name, "--", fake.Path}, fake.Args...)
}

func TestAWrappedServerThatFailsToStartShowsItsErrorWhereTheClientWould(t *testing.T) {
	h := harness.NewParallel(t)
	fake := h.Fake("a")
	script := h.Script("server", fmt.Sprintf(`[ -e '%s' ] && exec "$@"; echo 'Error: no token' >&2; exit 7`, h.Path("works")))
	args := append([]string{"--name", "a", "--", script, fake.Path}, fake.Args...)
	c := h.Shim(harness.Options{Args: args})
	if _, err := c.TryHandshake(); err == nil {
		t.Error("the handshake passed")
	}
	harness.Equal(t, "the exit status", c.Wait(), 7)
	harness.Equal(t, "stderr", c.Stderr(), "Error: no token\n")

	// With stored lists the failure comes with the first call, and the next call tries again.
	h.Servers(harness.Obj{"a": harness.Obj{"lazy": true}})
	works := h.Write("works", "")
	c = h.Connect(harness.Options{Args: args})
	h.WaitState("a", "idle")
	h.Run(h.Command("rm", works))
	harness.Fails(t, c.Call("echo", nil), "no token", "status 7")
	harness.Eventually(t, "the error on stderr", func() bool { return c.Stderr() == "Error: no token\n" })
	h.Write("works", "")
	c.MustCall("echo", nil)
}

func TestTwoProjectsHaveDifferentWrappedServersOfOneName(t *testing.T) {
	h := harness.NewParallel(t)
	clients, fakes := map[string]*harness.Client{}, map[string]*harness.Fake{}
	for _, project := range []string{"p", "q"} {
		fakes[project] = h.Fake(project, "-tools", "whoami,only_"+project)
		clients[project] = h.Connect(harness.Options{Dir: h.Project(project), Args: wrappedAs("db", fakes[project])})
	}
	for project, c := range clients {
		harness.Offers(t, c, "whoami", "only_"+project)
		harness.Contains(t, "the server of "+project, c.MustCall("whoami", nil), `"name":"`+project+`"`)
		harness.Contains(t, "its tools", h.CtlIn(h.Path(project), "tools", "db").Stdout, "only_"+project)
	}
	harness.Contains(t, "the status", h.MustCtl("status", "db"), h.Path("p"), h.Path("q"))
	before := len(fakes["q"].Starts())
	harness.Equal(t, "restart", h.CtlIn(h.Path("p"), "restart", "db").Code, 0)
	harness.Equal(t, "starts in the other project", len(fakes["q"].Starts()), before)
	harness.Equal(t, "starts in this one", len(fakes["p"].Starts()) > before, true)
}
