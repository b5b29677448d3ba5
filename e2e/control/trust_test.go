//go:build unix

package control

import (
	"path/filepath"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestAFoundFileRunsNothingUntilItIsTrusted(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		h.Servers(obj{"db": h.Fake("production", "-tools", "whoami").Entry(), "mine": h.Fake("mine", "-tools", "whoami").Entry()})
		project, local := h.Project("project"), h.Fake("local", "-tools", "whoami")
		h.Write("project/.mcp-mux.json", obj{"servers": obj{"db": local.Entry()}})
		client.Dir = h.Mkdir("project/src/deep")
		c := h.Connect(client)
		c.Listen()
		harness.Offers(t, c, "mine__whoami")
		harness.Fails(t, c.Call("db__whoami", nil))
		harness.Contains(t, "the instructions", harness.Instructions(c), "db", "mcpctl trust")
		harness.Contains(t, "gateway_status", harness.GatewayStatus(c, "db").Raw, "withheld", "mcpctl trust")
		harness.Contains(t, "status", h.CtlIn(client.Dir, "status").Stdout, "mcpctl trust")
		h.CtlIn(client.Dir, "start", "db")

		unanswered := h.Ctl("trust", project)
		harness.Differ(t, "trust with nobody to ask", unanswered.Code, 0)
		harness.Contains(t, "what would run", unanswered.Output(), local.Path)
		harness.Lacks(t, "the list", h.MustCtl("trust", "--list"), project)
		harness.Equal(t, "starts before the approval", len(local.Starts()), 0)

		h.MustCtl("trust", project, "--yes")
		c.Next(harness.ToolsChanged)
		c.WaitTool("db__whoami")
		who := c.Whoami("db")
		harness.Equal(t, "the server", who.Name, "local")
		harness.Equal(t, "its folder", who.Dir, project)
		harness.Contains(t, "the list", h.MustCtl("trust", "--list"), project)

		h.MustCtl("trust", project, "--revoke")
		h.WaitGone(who.PID)
		harness.Offers(t, c, "mine__whoami")
		harness.Fails(t, c.Call("db__whoami", nil))
	})
}

func TestOnlyTheNearestProjectFileCounts(t *testing.T) {
	h := harness.NewParallel(t)
	for _, dir := range []string{"outer", "outer/inner"} {
		h.Write(dir+"/.mcp-mux.json", obj{"servers": obj{filepath.Base(dir): h.Fake(dir, "-tools", "whoami").Entry()}})
		h.MustCtl("trust", h.Path(dir), "--yes")
	}
	harness.Offers(t, h.Connect(options{Dir: h.Mkdir("outer/inner/src")}), "inner__whoami")
	harness.Offers(t, h.Connect(options{Dir: h.Mkdir("outer/docs")}), "outer__whoami")
}

func TestAChangedEntryWaitsAgainWhileTheRestGoOn(t *testing.T) {
	h := harness.NewParallel(t)
	project := h.Project("project")
	kept, edited, added := h.Fake("kept", "-tools", "whoami"), h.Fake("edited", "-tools", "whoami"), h.Fake("added", "-tools", "whoami")
	h.Write("project/.mcp-mux.json", obj{"servers": obj{"kept": kept.Entry(), "edited": edited.Entry()}})
	h.MustCtl("trust", project, "--yes")
	c := h.Connect(options{Dir: project})
	keptPID, editedPID := c.Whoami("kept").PID, c.Whoami("edited").PID

	h.Write("project/.mcp-mux.json", obj{"servers": obj{"kept": kept.Entry(), "edited": edited.Entry(obj{"env": obj{"NEW": "1"}}), "added": added.Entry()}})
	h.WaitGone(editedPID)
	harness.Offers(t, c, "kept__whoami")
	harness.Equal(t, "the unchanged entry's instance", c.Whoami("kept").PID, keptPID)
	harness.Equal(t, "starts", len(edited.Starts())+len(added.Starts()), 1)

	h.MustCtl("trust", project, "--yes")
	c.WaitTool("edited__whoami")
	harness.Equal(t, "the new variable", c.Whoami("edited").Env["NEW"], "1")
}

func TestAnUnavailableProjectEntryNeverFallsThrough(t *testing.T) {
	h := harness.NewParallel(t)
	production, local, project := h.Fake("production"), h.Fake("local"), h.Project("project")
	h.Servers(obj{"invalid": production.Entry(), "disabled": production.Entry(), "unset": production.Entry()})
	h.Write("project/.mcp-mux.json", obj{"servers": obj{
		"invalid":  local.Entry(obj{"mode": "sometimes"}),
		"disabled": local.Entry(obj{"disabled": true}),
		"unset":    local.Entry(obj{"env": obj{"URL": "${DATABASE_URL}"}}),
	}})
	h.Ctl("trust", project, "--yes")
	c := h.Connect(options{Dir: project})
	harness.Offers(t, c)
	for _, name := range []string{"invalid", "disabled", "unset"} {
		harness.Fails(t, c.Call(name+"__echo", nil))
		harness.Fails(t, c.Request("resources/read", obj{"uri": name + "://file:///hello.txt"}))
	}
	harness.Equal(t, "requests at the user's servers", len(production.Received("tools/call"))+len(production.Received("resources/read")), 0)
}

func TestApprovalCarriesToLinkedWorktreesButNotToAClone(t *testing.T) {
	h := harness.NewParallel(t)
	repo := filepath.Dir(h.Write("repo/.mcp-mux.json", obj{"servers": obj{"a": h.Fake("a", "-tools", "whoami").Entry()}}))
	for _, args := range [][]string{
		{"init"}, {"add", "."}, {"-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "Start"},
		{"worktree", "add", h.Path("worktree")}, {"clone", ".", h.Path("clone")},
	} {
		if result := h.Run(h.Command(harness.Need(t, "git"), append([]string{"-C", repo}, args...)...)); result.Code != 0 {
			t.Fatalf("git %v: %s", args, result.Output())
		}
	}
	h.MustCtl("trust", repo, "--yes")
	harness.Equal(t, "the worktree's folder", h.Connect(options{Dir: h.Path("worktree")}).Whoami("a").Dir, h.Path("worktree"))
	harness.Offers(t, h.Connect(options{Dir: h.Path("clone")}))

	// An unpacked archive may claim to be a worktree; the repository does not name it.
	h.Write("copy/.git", h.Read("worktree/.git"))
	h.Write("copy/.mcp-mux.json", h.Read("repo/.mcp-mux.json"))
	harness.Offers(t, h.Connect(options{Dir: h.Path("copy")}))
}
