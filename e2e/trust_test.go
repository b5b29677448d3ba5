//go:build unix

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestAFoundFileRunsNothingUntilItIsTrusted(t *testing.T) {
	inBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		h.Servers(obj{"db": h.Fake("production", "-tools", "whoami").Entry(), "mine": h.Fake("mine", "-tools", "whoami").Entry()})
		project, local := h.Project("project"), h.Fake("local", "-tools", "whoami")
		h.Write("project/.mcp-mux.json", obj{"servers": obj{"db": local.Entry()}})
		client.Dir = h.Mkdir("project/src/deep")
		c := h.Connect(client)
		c.Listen()
		offers(t, c, "mine__whoami")
		fails(t, c.Call("db__whoami", nil))
		contains(t, "the instructions", instructions(c), "db", "mcpctl trust")
		contains(t, "gateway_status", gatewayStatus(c, "db").Raw, "withheld", "mcpctl trust")
		contains(t, "status", h.CtlIn(client.Dir, "status").Stdout, "mcpctl trust")
		h.CtlIn(client.Dir, "start", "db")

		unanswered := h.Ctl("trust", project)
		differ(t, "trust with nobody to ask", unanswered.Code, 0)
		contains(t, "what would run", unanswered.Output(), local.Path)
		lacks(t, "the list", h.MustCtl("trust", "--list"), project)
		equal(t, "starts before the approval", len(local.Starts()), 0)

		h.MustCtl("trust", project, "--yes")
		c.Next(toolsChanged)
		c.WaitTool("db__whoami")
		who := c.Whoami("db")
		equal(t, "the server", who.Name, "local")
		equal(t, "its folder", who.Dir, project)
		contains(t, "the list", h.MustCtl("trust", "--list"), project)

		h.MustCtl("trust", project, "--revoke")
		h.WaitGone(who.PID)
		offers(t, c, "mine__whoami")
		fails(t, c.Call("db__whoami", nil))
	})
}

func TestOnlyTheNearestProjectFileCounts(t *testing.T) {
	h := newHome(t)
	for _, dir := range []string{"outer", "outer/inner"} {
		h.Write(dir+"/.mcp-mux.json", obj{"servers": obj{filepath.Base(dir): h.Fake(dir, "-tools", "whoami").Entry()}})
		h.MustCtl("trust", h.Path(dir), "--yes")
	}
	offers(t, h.Connect(options{Dir: h.Mkdir("outer/inner/src")}), "inner__whoami")
	offers(t, h.Connect(options{Dir: h.Mkdir("outer/docs")}), "outer__whoami")
}

func TestAChangedEntryWaitsAgainWhileTheRestGoOn(t *testing.T) {
	h := newHome(t)
	project := h.Project("project")
	kept, edited, added := h.Fake("kept", "-tools", "whoami"), h.Fake("edited", "-tools", "whoami"), h.Fake("added", "-tools", "whoami")
	h.Write("project/.mcp-mux.json", obj{"servers": obj{"kept": kept.Entry(), "edited": edited.Entry()}})
	h.MustCtl("trust", project, "--yes")
	c := h.Connect(options{Dir: project})
	keptPID, editedPID := c.Whoami("kept").PID, c.Whoami("edited").PID

	h.Write("project/.mcp-mux.json", obj{"servers": obj{"kept": kept.Entry(), "edited": edited.Entry(obj{"env": obj{"NEW": "1"}}), "added": added.Entry()}})
	h.WaitGone(editedPID)
	offers(t, c, "kept__whoami")
	equal(t, "the unchanged entry's instance", c.Whoami("kept").PID, keptPID)
	equal(t, "starts", len(edited.Starts())+len(added.Starts()), 1)

	h.MustCtl("trust", project, "--yes")
	c.WaitTool("edited__whoami")
	equal(t, "the new variable", c.Whoami("edited").Env["NEW"], "1")
}

func TestAnUnavailableProjectEntryNeverFallsThrough(t *testing.T) {
	h := newHome(t)
	production, local, project := h.Fake("production"), h.Fake("local"), h.Project("project")
	h.Servers(obj{"invalid": production.Entry(), "disabled": production.Entry(), "unset": production.Entry()})
	h.Write("project/.mcp-mux.json", obj{"servers": obj{
		"invalid":  local.Entry(obj{"mode": "sometimes"}),
		"disabled": local.Entry(obj{"disabled": true}),
		"unset":    local.Entry(obj{"env": obj{"URL": "${DATABASE_URL}"}}),
	}})
	h.Ctl("trust", project, "--yes")
	c := h.Connect(options{Dir: project})
	offers(t, c)
	for _, name := range []string{"invalid", "disabled", "unset"} {
		fails(t, c.Call(name+"__echo", nil))
		fails(t, c.Request("resources/read", obj{"uri": name + "://file:///hello.txt"}))
	}
	equal(t, "requests at the user's servers", len(production.Received("tools/call"))+len(production.Received("resources/read")), 0)
}

func TestApprovalCarriesToLinkedWorktreesButNotToAClone(t *testing.T) {
	h := newHome(t)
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
	equal(t, "the worktree's folder", h.Connect(options{Dir: h.Path("worktree")}).Whoami("a").Dir, h.Path("worktree"))
	offers(t, h.Connect(options{Dir: h.Path("clone")}))

	// An unpacked archive may claim to be a worktree; the repository does not name it.
	h.Write("copy/.git", h.Read("worktree/.git"))
	h.Write("copy/.mcp-mux.json", h.Read("repo/.mcp-mux.json"))
	offers(t, h.Connect(options{Dir: h.Path("copy")}))
}
