//go:build unix

package sharing

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestAFilesystemServerGivenADotServesEachSessionsProject(t *testing.T) {
	h := harness.NewParallel(t)
	h.Servers(obj{"fs": harness.NPMServer(t, "filesystem", ".")})
	for _, name := range []string{"p", "q"} {
		c := h.Connect(options{Dir: h.Project(name)})
		c.WaitTool("fs__write_file")
		c.MustCall("fs__write_file", obj{"path": "notes.txt", "content": "from " + name})
	}
	harness.Equal(t, "the notes of p", h.Read("p/notes.txt"), "from p")
	harness.Equal(t, "the notes of q", h.Read("q/notes.txt"), "from q")
}

func TestASecondSessionDoesNotGetTheFirstOnesThoughts(t *testing.T) {
	h := harness.NewParallel(t)
	h.Servers(obj{"think": harness.NPMServer(t, "sequential-thinking")})
	for range 2 {
		c := h.Connect(options{})
		c.WaitTool("think__sequentialthinking")
		reply := c.MustCall("think__sequentialthinking", `{"thought":"a","thoughtNumber":1,"totalThoughts":2,"nextThoughtNeeded":true}`)
		harness.Equal(t, "thoughts in the history", gjson.Get(reply, "thoughtHistoryLength").Int(), 1)
	}
}

func TestAKnownServerReadsItsVariableFromEachSession(t *testing.T) {
	h := harness.NewParallel(t)
	h.Servers(obj{"memory": harness.NPMServer(t, "memory")})
	for i, file := range []string{"work", "private", "work"} {
		c := h.Connect(options{Env: []string{"MEMORY_FILE_PATH=" + h.Path(file+".jsonl"), fmt.Sprint("OTHER=", i), fmt.Sprint("SSH_AUTH_SOCK=/agent", i)}})
		c.WaitTool("memory__create_entities")
		c.MustCall("memory__create_entities", fmt.Sprintf(`{"entities":[{"name":"note %d","entityType":"note","observations":[]}]}`, i))
	}
	harness.Contains(t, "the work file", h.Read("work.jsonl"), "note 0", "note 2")
	harness.Contains(t, "the private file", h.Read("private.jsonl"), "note 1")
	harness.Equal(t, "processes", len(h.PIDs("server-memory")), 2)
}

func TestTenKnownServersRunNoProcessUntilTheyAreCalled(t *testing.T) {
	h := harness.NewParallel(t)
	fake, entries := h.Fake("known", "-tools", "whoami"), obj{}
	h.Mkdir("bin")
	for _, program := range []string{
		"mcp-server-memory", "mcp-server-filesystem", "mcp-server-sequential-thinking", "mcp-server-github", "mcp-server-slack",
		"mcp-server-git", "mcp-server-fetch", "mcp-server-gitlab", "context7-mcp", "playwright-mcp",
	} {
		// The fake server stands in under each one's name.
		entries[program] = obj{"command": h.Script("bin/"+program, "exec "+shellLine(fake.Path, fake.Args))}
	}
	h.Servers(entries)
	var starts int
	for n := range 12 {
		c := h.Connect(options{Dir: h.Project(fmt.Sprint("tree", n%5)), Env: []string{fmt.Sprint("TMUX_PANE=", n)}})
		for name := range entries {
			c.WaitTool(name + "__whoami")
		}
		if n == 0 {
			harness.Eventually(t, "the servers that were listed to stop", func() bool { return len(fake.Running()) == 0 })
			starts = len(fake.Starts())
		}
	}
	harness.Equal(t, "starts for eleven more sessions, in four more worktrees", len(fake.Starts())-starts, 0)
	harness.Equal(t, "processes", len(fake.Running()), 0)
}

func shellLine(program string, args []string) string {
	return "'" + strings.Join(append([]string{program}, args...), "' '") + "'"
}

func TestStoredListsAreThoseOfTheSessionsAccount(t *testing.T) {
	h := harness.NewParallel(t)
	fake := h.Fake("a")
	command := h.Script("aws", "exec "+shellLine(fake.Path, fake.Args)+` -tools "$AWS_PROFILE"`)
	h.Servers(obj{"a": obj{"command": command, "mode": "per-session"}})
	// Each profile has the tool of its name.
	for _, profile := range []string{"echo", "whoami", "echo"} {
		c := h.Connect(options{Env: []string{"AWS_PROFILE=" + profile}})
		harness.Offers(t, c, "a__"+profile)
		c.Close()
	}
}

func TestAFolderThatIsMadeAnewGetsANewProcess(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, obj{"mode": "per-project"})
	project := h.Project("project")
	old := h.Connect(options{Dir: project}).Whoami("a")
	if err := os.RemoveAll(project); err != nil {
		t.Fatal(err)
	}
	fresh := h.Connect(options{Dir: h.Project("project")}).Whoami("a")
	harness.Differ(t, "the process", fresh.PID, old.PID)
	harness.Equal(t, "its folder", fresh.Dir, project)
}

func TestASharedServerNeverGetsAnotherSessionsAgentOrProxy(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil)
	values := func(user string) []string {
		return []string{"SSH_AUTH_SOCK=" + h.Path(user), "HTTPS_PROXY=http://" + user + ":password@127.0.0.1:1"}
	}
	first := h.Connect(options{Env: values("first")}).Whoami("a")
	harness.Equal(t, "the agent of the session that started the daemon", first.Env["SSH_AUTH_SOCK"], h.Path("first"))
	harness.Equal(t, "the process of a session with the same values", h.Connect(options{Env: values("first")}).Whoami("a").PID, first.PID)
	second := h.Connect(options{Env: values("second")}).Whoami("a")
	harness.Equal(t, "another session's agent", second.Env["SSH_AUTH_SOCK"], h.Path("second"))
	harness.Contains(t, "its proxy", second.Env["HTTPS_PROXY"], "second:")
	harness.Lacks(t, "the environment for a session with neither", fmt.Sprint(h.Connect(options{}).Whoami("a").Env), "SSH_AUTH_SOCK", "PROXY")
	harness.Equal(t, "starts", len(fake.Starts()), 3)
}

func TestASharedServerNeverGetsAnotherSessionsPathLocaleOrTempFolder(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil)
	venv := h.Mkdir("venv/bin")
	first := h.Connect(options{Env: []string{"PATH=" + venv + ":/usr/bin", "LC_ALL=de_DE.UTF-8", "TMPDIR=" + venv}}).Whoami("a")
	harness.Contains(t, "the environment for the session that started the daemon", fmt.Sprint(first.Env), "PATH:"+venv+":/usr/bin", "LC_ALL:de_DE", "TMPDIR:"+venv)
	desktop := h.Connect(options{Env: []string{"PATH=/usr/bin:/bin"}}).Whoami("a")
	harness.Lacks(t, "the environment for another session", fmt.Sprint(desktop.Env), venv, "de_DE")
	harness.Equal(t, "the process for a PATH that adds no folder", h.Connect(options{Env: []string{"PATH=/usr/local/bin:/usr/bin"}}).Whoami("a").PID, desktop.PID)
}

func TestADaemonKeepsNoProcessBesideTheOneOfItsSessions(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil)
	h.Daemon()
	withoutAgent := fake.Wait("fake/start", 1)[0].PID
	harness.Differ(t, "the process", h.Connect(options{Env: []string{"SSH_AUTH_SOCK=" + h.Path("agent")}}).Whoami("a").PID, withoutAgent)
	h.WaitGone(withoutAgent)
}

func TestALauncherGivenByItsFullPathFindsTheNodeBesideIt(t *testing.T) {
	h := harness.NewParallel(t)
	fake := h.Fake("a")
	h.Script("nvm/bin/node", "exec "+shellLine(fake.Path, fake.Args))
	launcher := h.Write("nvm/bin/launcher", "#!/usr/bin/env node\n")
	if err := os.Chmod(launcher, 0o700); err != nil {
		t.Fatal(err)
	}
	h.Servers(obj{"a": obj{"command": launcher, "env": obj{"PATH": h.Mkdir("bare")}}})
	harness.Equal(t, "the PATH", h.Connect(options{}).Whoami("a").Env["PATH"], h.Path("bare")+":"+filepath.Dir(launcher))
}

func TestWrappedServersRunOnceForAllForEachWorktreeOrForEachSession(t *testing.T) {
	h := harness.NewParallel(t)
	h.Env = append(h.Env, "MEMORY_FILE_PATH="+h.Path("memory.jsonl"))
	for n, tree := range []string{"a", "b", "a"} {
		dir := h.Project(tree)
		connect := func(command ...string) *harness.Client {
			env := []string{"CLAUDE_PROJECT_DIR=" + dir, "PWD=" + dir, fmt.Sprint("CLAUDE_CODE_SESSION_ID=", n)}
			return h.Connect(options{Dir: dir, Env: env, Args: append([]string{"--"}, command...)})
		}
		connect(harness.NodeModule(t, ".bin", "mcp-server-memory")).MustCall("read_graph", nil)
		harness.Contains(t, "the folders served", connect(harness.NodeModule(t, ".bin", "mcp-server-filesystem"), ".").MustCall("list_allowed_directories", nil), dir)
		fake := h.Fake("unknown")
		who := gjson.Parse(connect(append([]string{fake.Path}, fake.Args...)...).MustCall("whoami", nil))
		harness.Equal(t, "the unknown server's session", who.Get("env.CLAUDE_CODE_SESSION_ID").Str, fmt.Sprint(n))
		harness.Equal(t, "its folder", who.Get("cwd").Str, dir)
	}
	status := h.Status()
	for name, want := range map[string]int{"memory": 1, "filesystem": 2, "fake": 3} {
		harness.Equal(t, "instances of "+name, len(status.Instances(name)), want)
	}
}

func TestARebuiltServerShowsItsNewToolsToANewSession(t *testing.T) {
	h := harness.NewParallel(t)
	fake := h.Fake("a")
	for _, tool := range []string{"echo", "whoami"} {
		// Under a known server's name, nothing but the change of its program has it listed again.
		command := h.Script("mcp-server-sequential-thinking", "exec "+shellLine(fake.Path, fake.Args)+" -tools "+tool)
		h.Servers(obj{"a": obj{"command": command}})
		c := h.Connect(options{})
		harness.Offers(t, c, "a__"+tool)
		c.Close()
	}
}
