//go:build unix

package sharing

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// sharing returns the shim's arguments for a fake server that is wrapped as "s".
func sharing(fake *harness.Fake) []string {
	return append([]string{"--name", "s", "--mode", "shared", "--", fake.Path}, fake.Args...)
}

// whoServes asks the config's server "s", or the wrapped one if the shim has arguments.
func whoServes(t *testing.T, h *harness.Home, session options) (who harness.Identity) {
	t.Helper()
	if session.Args == nil {
		return h.Connect(session).Whoami("s")
	}
	if err := json.Unmarshal([]byte(h.Connect(session).MustCall("whoami", nil)), &who); err != nil {
		t.Fatal(err)
	}
	return who
}

func TestSessionsShareWhateverFolderCodexPutsOnTheirPath(t *testing.T) {
	h := harness.NewParallel(t)
	h.Servers(obj{"s": h.Fake("s").Entry()})
	wrapped := sharing(h.Fake("wrapped"))
	for _, args := range [][]string{nil, wrapped} {
		var pids []int
		for _, run := range []string{"arg0/codex-arg0Ab3dE9", "arg0-linux/codex-arg0zZ81qx"} {
			who := whoServes(t, h, options{Args: args, Env: []string{"PATH=" + h.Mkdir("home/.codex/tmp/"+run) + ":/usr/bin:/bin"}})
			harness.Lacks(t, "the PATH", who.Env["PATH"], "codex-arg0")
			pids = append(pids, who.PID)
		}
		harness.Equal(t, "the second session's process", pids[1], pids[0])
	}
}

func TestTheAdviceToIgnoreThePathWorks(t *testing.T) {
	t.Parallel()
	for _, wrapped := range []bool{false, true} {
		h := harness.New(t)
		fake := h.Fake("s")
		servers, args := obj{"s": fake.Entry()}, []string(nil)
		if wrapped {
			servers, args = obj{}, sharing(fake)
		}
		pid := func(folder string) int {
			return whoServes(t, h, options{Args: args, Env: []string{"PATH=" + h.Mkdir(folder) + ":/usr/bin:/bin"}}).PID
		}
		h.Servers(servers)
		harness.Equal(t, "whether two PATHs share", pid("a") == pid("b"), false)
		harness.Contains(t, "status", strings.Join(strings.Fields(h.MustCtl("status")), " "), `add PATH to "ignoreEnv"`)
		h.Config(obj{"servers": servers, "ignoreEnv": []string{"PATH"}})
		harness.Equal(t, "whether they share once it is ignored", pid("c") == pid("d"), true)
	}
}

func TestASharedServerKeepsVariablesThatOnlyLookLikeATerminals(t *testing.T) {
	h := harness.NewParallel(t)
	args := sharing(h.Fake("s"))
	for _, name := range []string{"TARGET_PID", "PROMPT_DIR", "CLAUDE_MODEL", "SERIAL_TTY", "_TOKEN", "CURSOR_DB"} {
		for _, value := range []string{"1", "2"} {
			harness.Equal(t, name, whoServes(t, h, options{Args: args, Env: []string{name + "=" + value}}).Env[name], value)
		}
	}
}

func TestAServersEnvironmentDoesNotDependOnHowTheDaemonWasStarted(t *testing.T) {
	t.Parallel()
	var got []string
	for _, beforehand := range []bool{false, true} {
		h := harness.New(t)
		fake := h.Fake("s")
		h.Script("tools/interpreter", `shift; exec '`+fake.Path+`' "$@"`)
		launcher := h.Script("launcher", `exec interpreter "$0" "$@"`)
		h.Servers(obj{"s": fake.Entry(obj{"command": launcher, "lazy": true})})
		if plain := h.Env; beforehand {
			h.Env = append(h.Env[:len(h.Env):len(h.Env)], "HTTPS_PROXY=http://127.0.0.1:1", "LANG=C", "LC_TIME=C", "PATH="+h.Mkdir("daemons")+":/usr/bin:/bin")
			h.Daemon()
			h.Env = plain
		}
		env := whoServes(t, h, options{Env: []string{"PATH=" + h.Path("tools") + ":/usr/bin:/bin", "LANG=C.UTF-8"}}).Env
		maps.DeleteFunc(env, func(name, _ string) bool { return name == "MCPMUX_TREE" })
		got = append(got, strings.ReplaceAll(fmt.Sprint(env), h.Root, ""))
	}
	harness.Equal(t, "the environment under a daemon that was there first", got[1], got[0])
}

func TestOneRuleSaysWhetherAServerNeedsTheProject(t *testing.T) {
	t.Parallel()
	for word, needs := range map[string]bool{".": true, "data/app.db": true, "--config=a.yaml": true, "/data/app.db": false, "serve": false} {
		h := harness.New(t)
		fake := h.Fake("s", "--", word)
		h.Servers(obj{"written": fake.Entry(obj{"mode": "shared"}), "s": fake.Entry()})
		project := h.Project("project")
		harness.Equal(t, "whether check warns of "+word, strings.Contains(h.Ctl("check").Output(), "relative path"), needs)
		harness.Equal(t, "whether an entry with "+word+" runs in the project", whoServes(t, h, options{Dir: project}).Dir == project, needs)
		harness.Equal(t, "whether a wrapped server with "+word+" does", whoServes(t, h, options{Dir: project, Args: sharing(fake)}).Dir == project, needs)
	}
}
