//go:build unix

package sharing

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestModesDecideWhoShares(t *testing.T) {
	h := harness.NewParallel(t)
	h.Servers(obj{
		"shared":  h.Fake("shared").Entry(),
		"project": h.Fake("project").Entry(obj{"mode": "per-project"}),
		"session": h.Fake("session").Entry(obj{"mode": "per-session"}),
	})
	alpha, beta := h.Project("alpha"), h.Project("beta")
	worktree := filepath.Dir(h.Write("alpha/trees/fix/.git", "gitdir: "+alpha+"/.git/worktrees/fix\n"))
	env := []string{"ANTHROPIC_API_KEY=of-the-first-client", "MINE=1"}
	sessions := []struct{ dir, root string }{{alpha, alpha}, {h.Mkdir("alpha/src/deep"), alpha}, {beta, beta}, {worktree, worktree}, {h.Work, h.Work}}
	shared, project, session := map[int]bool{}, map[int]bool{}, map[int]bool{}
	for _, s := range sessions {
		c := h.Connect(options{Dir: s.dir, Env: env})
		who := c.Whoami("shared")
		shared[who.PID] = true
		harness.Lacks(t, "the shared server's environment", fmt.Sprint(who.Env), "ANTHROPIC_API_KEY", "MINE")
		harness.Equal(t, "the shared server's HOME", who.Env["HOME"], h.Dir)
		harness.Contains(t, "the shared server's folder", who.Dir, h.Layout.StateDir)
		if entries, err := os.ReadDir(who.Dir); err != nil || len(entries) > 0 {
			t.Errorf("the shared server's folder has %v, %v", entries, err)
		}
		for name, pids := range map[string]map[int]bool{"project": project, "session": session} {
			who = c.Whoami(name)
			pids[who.PID] = true
			harness.Equal(t, "the folder of the per-"+name+" server", who.Dir, s.root)
			harness.Equal(t, "a variable of the session", who.Env["MINE"], "1")
		}
	}
	harness.Equal(t, "shared instances", len(shared), 1)
	harness.Equal(t, "per-project instances", len(project), 4)
	harness.Equal(t, "per-session instances", len(session), 5)
}

func TestModesDecideAServersCapabilities(t *testing.T) {
	h := harness.NewParallel(t)
	h.Servers(obj{
		"shared":  h.Fake("shared").Entry(),
		"project": h.Fake("project").Entry(obj{"mode": "per-project"}),
		"session": h.Fake("session").Entry(obj{"mode": "per-session"}),
	})
	c := h.Connect(options{Dir: h.Project("my project"), Capabilities: `{"roots":{},"sampling":{}}`})
	for server, want := range map[string]string{"shared": "false true false", "project": "true true false", "session": "true false true"} {
		has := func(name string) bool {
			return gjson.GetBytes(c.Whoami(server).Initialize, "capabilities."+name).Exists()
		}
		harness.Equal(t, "roots, elicitation and sampling at "+server, fmt.Sprint(has("roots"), has("elicitation"), has("sampling")), want)
	}
	roots := gjson.Get(c.MustCall("project__ask", `{"method":"roots/list","params":{}}`), "result.roots.#.uri").Raw
	harness.Equal(t, "the roots of a project", roots, `["file://`+h.Root+`/my%20project"]`)
}

// terminalTab is the environment of one tab, with Claude Code started in it.
func terminalTab(t *testing.T, h *harness.Home, n int) []string {
	t.Helper()
	multishell := filepath.Join(h.Mkdir("home/.local/state/fnm_multishells"), fmt.Sprint(n, "_1767000000"))
	if err := os.Symlink(filepath.Dir(h.Mkdir("home/fnm/v22/bin")), multishell); err != nil {
		t.Fatal(err)
	}
	env := []string{
		"AWS_PROFILE=dev", "AWS_SESSION_TOKEN=the-same-in-all", "LANG=en_US.UTF-8",
		"FNM_MULTISHELL_PATH=" + multishell, "PATH=" + multishell + "/bin:/usr/bin:/bin", "CLAUDECODE=1", "AI_AGENT=claude-code",
	}
	varying := []string{"SHLVL", "OLDPWD", "PWD", "_", "GPG_TTY", "COLUMNS", "LINES", "STARSHIP_SESSION_KEY", "ATUIN_SESSION", "ATUIN_HISTORY_ID",
		"CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_SSE_PORT", "CLAUDE_PROJECT_DIR"}
	terminals := []struct{ fixed, varying []string }{
		{
			[]string{"TERM=xterm-256color", "TERM_PROGRAM=iTerm.app", "TERM_PROGRAM_VERSION=3.5", "LC_TERMINAL=iTerm2", "LC_TERMINAL_VERSION=3.5", "ITERM_PROFILE=Default", "COLORFGBG=7;0"},
			[]string{"ITERM_SESSION_ID", "TERM_SESSION_ID"},
		},
		{[]string{"TERM=tmux-256color", "TERM_PROGRAM=tmux"}, []string{"TMUX", "TMUX_PANE"}},
		{
			[]string{"TERM=xterm-kitty", "COLORTERM=truecolor", "TERMINFO=/usr/lib/kitty/terminfo", "KITTY_INSTALLATION_DIR=/usr/lib/kitty"},
			[]string{"KITTY_WINDOW_ID", "KITTY_PID", "KITTY_PUBLIC_KEY", "WINDOWID"},
		},
		{
			[]string{"TERM=xterm-256color", "TERM_PROGRAM=vscode", "COLORTERM=truecolor", "VSCODE_INJECTION=1", "GIT_ASKPASS=/usr/share/code/resources/app/extensions/git/dist/askpass.sh"},
			[]string{"VSCODE_GIT_IPC_HANDLE", "VSCODE_IPC_HOOK_CLI"},
		},
	}
	terminal := terminals[n%len(terminals)]
	for _, name := range append(varying, terminal.varying...) {
		env = append(env, fmt.Sprint(name, "=", n))
	}
	return append(env, terminal.fixed...)
}

func TestTwelveTerminalTabsShareNineProcessesAndAnotherProfileDoesNot(t *testing.T) {
	h := harness.NewParallel(t)
	project, entries := h.Project("project"), obj{}
	for i := range 9 {
		entries[fmt.Sprint("s", i)] = h.Fake(fmt.Sprint("s", i), "-tools", "whoami").Entry(obj{"mode": []string{"shared", "per-project"}[i%2]})
	}
	h.Write("project/.mcp-mux.json", obj{"servers": entries})
	h.MustCtl("trust", project, "--yes")
	pids := map[int]bool{}
	var who harness.Identity
	for n := range 12 {
		c := h.Connect(options{Dir: project, Env: terminalTab(t, h, n), Version: harness.Eras[n%2]})
		for name := range entries {
			who = c.Whoami(name)
			pids[who.PID] = true
		}
	}
	if len(pids) != 9 {
		t.Fatalf("%d processes, want 9; %s", len(pids), h.Status().Instances("s0"))
	}
	harness.Equal(t, "a credential", who.Env["AWS_SESSION_TOKEN"], "the-same-in-all")
	harness.Lacks(t, "the environment", fmt.Sprint(who.Env), "CLAUDE", "ITERM", "ATUIN")

	production := h.Connect(options{Dir: project, Env: append(terminalTab(t, h, 12), "AWS_PROFILE=production")}).Whoami("s0")
	harness.Equal(t, "the other profile", production.Env["AWS_PROFILE"], "production")
	table := h.MustCtl("status")
	harness.Contains(t, "status", table, "AWS_PROFILE", "ignoreEnv")
	harness.Lacks(t, "status", table, "production", "ITERM")
}

func TestInheritEnvAndIgnoreEnv(t *testing.T) {
	h := harness.NewParallel(t)
	perProject := obj{"mode": "per-project"}
	h.Config(obj{"ignoreEnv": []string{"TAB_*"}, "servers": obj{
		"all":     h.Fake("all").Entry(obj{"inheritEnv": true}),
		"none":    h.Fake("none").Entry(perProject, obj{"inheritEnv": false}),
		"some":    h.Fake("some").Entry(obj{"inheritEnv": []string{"APP_*"}}),
		"default": h.Fake("default").Entry(perProject),
	}})
	first := h.Connect(options{Env: []string{"APP_KEY=1", "OTHER=1", "TAB_ID=1"}})
	anotherTab := h.Connect(options{Env: []string{"APP_KEY=1", "OTHER=1", "TAB_ID=2"}})
	anotherValue := h.Connect(options{Env: []string{"APP_KEY=1", "OTHER=2", "TAB_ID=3"}})
	for server, want := range map[string]struct {
		env    string
		shares bool
	}{"all": {"1,1,", false}, "default": {"1,1,", false}, "some": {"1,,", true}, "none": {",,", true}} {
		who := first.Whoami(server)
		harness.Equal(t, "the variables of "+server, who.Env["APP_KEY"]+","+who.Env["OTHER"]+","+who.Env["TAB_ID"], want.env)
		harness.Equal(t, "the HOME of "+server, who.Env["HOME"], h.Dir)
		harness.Equal(t, "another tab's instance of "+server, anotherTab.Whoami(server).PID, who.PID)
		harness.Equal(t, "whether another value shares "+server, anotherValue.Whoami(server).PID == who.PID, want.shares)
	}
}

func TestARelativeArgumentOfASharedServerDrawsAWarning(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, obj{"mode": "shared"}, ".")
	h.Daemon()
	harness.Contains(t, "status", h.MustCtl("status"), "per-project")
}

func TestALazyServerIsListedOnceAndStartsOnFirstUse(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"shared", "per-project", "per-session"} {
		t.Run(mode, func(t *testing.T) {
			h := harness.NewParallel(t)
			fake := harness.OneServer(h, obj{"mode": mode, "lazy": true}, "-tools", "whoami")
			c := h.Connect(options{})
			harness.Offers(t, c, "a__whoami")
			h.WaitGone(fake.Wait("fake/start", 1)[0].PID)
			h.WaitState("a", "idle")

			second := h.Connect(options{})
			harness.Offers(t, second, "a__whoami")
			harness.Contains(t, "resources", c.MustRequest("resources/list", nil).Raw, "hello.txt")
			second.MustRequest("prompts/list", nil)
			second.MustCall("gateway_status", nil)
			harness.Equal(t, "starts before the first use", len(fake.Starts()), 1)
			harness.Equal(t, "the instance of the second call", c.Whoami("a").PID, c.Whoami("a").PID)
			harness.Equal(t, "starts after it", len(fake.Starts()), 2)
		})
	}
}

func TestACallAdoptsTheProcessThatWasStartedToList(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, obj{"lazy": true}, "-start-gate", "up")
	c := h.Connect(options{})
	listing := fake.Wait("fake/start", 1)[0].PID
	id := c.StartCall("a__whoami", nil)
	c.MustRequest("ping", nil)
	h.Release("up")
	harness.Equal(t, "the instance", int(gjson.Get(c.Reply(id).Text(), "pid").Int()), listing)
	harness.Equal(t, "the next call's instance", c.Whoami("a").PID, listing)
}
