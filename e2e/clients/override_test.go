//go:build clients && linux

package clients

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// Two homes use one repository, and one of them has imported. After each change, Claude Code must start the same in both.
func TestAnOverrideStartsWhatClaudeCodeItselfDoes(t *testing.T) {
	plain, imported := harness.New(t), harness.New(t)
	app, branch, log := plain.Mkdir("app"), plain.Path("branch"), plain.Path("starts")
	server := plain.Script("server", fmt.Sprintf(`echo "$* K=$K in $PWD for $CLAUDE_PROJECT_DIR" >>'%s'; exec '%s'`, log, harness.Build(t, "e2e/servers/fake")))
	entry := func(args ...string) obj { return obj{"command": server, "args": args} }
	git := func(args ...string) {
		if done := plain.Run(plain.Command(harness.Need(t, "git"), append([]string{"-C", app, "-c", "user.name=test", "-c", "user.email=test@example.invalid"}, args...)...)); done.Code != 0 {
			t.Fatal(done.Output())
		}
	}
	team := func(dir string, entries obj) { plain.Write(dir+"/.mcp.json", obj{"mcpServers": entries}) }
	approve := func(settings obj) { plain.Write("app/.claude/settings.local.json", settings) }

	team(app, obj{"db": entry("db"), "both": entry("team's"), "unasked": entry("unasked")})
	git("init", "-q")
	git("add", ".mcp.json")
	git("commit", "-q", "-m", "first")
	git("worktree", "add", "-q", branch)
	approve(obj{"enabledMcpjsonServers": []string{"db", "both"}})
	for _, h := range []*harness.Home{plain, imported} {
		h.Write("home/.claude.json", obj{"mcpServers": obj{"both": entry("user's")}, "projects": obj{app: obj{"hasTrustDialogAccepted": true}}})
	}
	mustImport(t, imported, "Imported 3 servers")

	starts := func(h *harness.Home, dir string) string {
		plain.Write(log, "")
		Claude.Run(t, Sandbox{Home: h.Dir, Dir: dir, Env: []string{"SET=v", "EMPTY=", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}}, "mcp", "list")
		return strings.Join(slices.Compact(slices.Sorted(strings.Lines(plain.Read(log)))), "")
	}
	for _, step := range []struct {
		name, dir, want string
		change          func()
	}{
		{"as imported", app, "team's", func() {}},
		{"edited", app, "edited v ${UNSET}  d . K=v", func() {
			edited := entry("edited", "${SET}", "${UNSET}", "${EMPTY:-d}", "${UNSET:-d}", "${CLAUDE_PROJECT_DIR:-.}").With(obj{"env": obj{"K": "${SET}"}})
			team(app, obj{"db": edited, "both": entry("team's"), "new": entry("new")})
		}},
		{"in a worktree", branch, "branch's", func() { team(branch, obj{"db": entry("branch's")}) }},
		{"in a subfolder", app + "/sub", "nearer", func() { team(app+"/sub", obj{"db": entry("nearer")}) }},
		{"rejected", app, "user's", func() {
			approve(obj{"enableAllProjectMcpServers": true, "disabledMcpjsonServers": []string{"db", "both"}})
		}},
		{"approvals reset", app, "user's", func() { approve(obj{}) }},
		{"removed", app, "user's", func() { approve(obj{"enableAllProjectMcpServers": true}); team(app, obj{}) }},
	} {
		step.change()
		// A server whose lists are stored would not start until it is called.
		imported.MustCtl("stop")
		if err := os.RemoveAll(imported.Layout.State("catalogs")); err != nil {
			t.Fatal(err)
		}
		if own, followed := starts(plain, step.dir), starts(imported, step.dir); own != followed || !strings.Contains(own, step.want) {
			t.Errorf("%s: want %q; Claude Code starts\n%sand after the import\n%s", step.name, step.want, own, followed)
		}
	}
	wantServed(t, imported, "db")
}
