//go:build unix

package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/internal/config"
)

const memory = "npx -y @modelcontextprotocol/server-memory"

// wrap plans `mcpmux --name a --mode MODE -- LINE` in the nth tab, whose folder is the project root.
func wrap(userConfig, mode, line string, n int, dir string, env ...string) Server {
	words := strings.Fields(line)
	session := &Session{ID: fmt.Sprint(n), Dir: dir, Env: append(tab(n), env...), Wrapped: &Wrapped{Name: "a", Mode: mode, Command: words[0], Args: words[1:]}}
	return MakeWrapped(testHost(), []Source{source(User, userConfig)}, session, dir).Servers[0]
}

func TestAnUnknownWrappedServerGetsExactlyWhatTheShimHas(t *testing.T) {
	env := append(tab(0), "TEMPLATE=${HOME}")
	session := &Session{ID: "1", Dir: "/p/sub", Env: env, Wrapped: &Wrapped{Command: "weather-mcp", Args: []string{"~/x", "${HOME}"}}}
	servers := MakeWrapped(testHost(), nil, session, "/p").Servers
	l := servers[0].Launch
	slices.Sort(env)
	if len(servers) != 1 || l.Name != "weather" || l.Mode != config.PerSession || l.Dir != "/p/sub" || !l.Wrapped ||
		!slices.Equal(l.Env, env) || !slices.Equal(l.Args, session.Wrapped.Args) {
		t.Errorf("got %+v", l)
	}
	if p := l.Policy; p.Lazy || !p.Sleeps || p.Resident || p.IdleStop != 0 || p.RequestTimeout != 0 || p.StartTimeout < 1000*time.Hour || p.MaxRequestBytes < 1<<30 {
		t.Errorf("the policy is %+v", p)
	}
}

func TestStoredListsOfAWrappedServerServeAnotherTabButNoOtherAccount(t *testing.T) {
	key := func(n int, dir string, env ...string) string {
		return wrap("", "", "x", n, dir, append(env, "CLAUDE_PROJECT_DIR=/p")...).Launch.CatalogKey
	}
	if first := key(0, "/p"); first != key(1, "/p") || first == key(1, "/p", "AWS_PROFILE=prod") || first == key(1, "/q") {
		t.Error("the key follows bookkeeping, or misses the account or the folder")
	}
}

func TestStoredListsOfAKnownWrappedServerFollowWhatItsEntryMaySet(t *testing.T) {
	key := func(n int, env ...string) string {
		dir := fmt.Sprint("/tree", n)
		own := []string{"CLAUDE_PROJECT_DIR=" + dir, "VIRTUAL_ENV=" + dir + "/.venv", "PATH=" + dir, fmt.Sprint("SSH_AUTH_SOCK=/agent", n)}
		return wrap("", "", "npx @playwright/mcp", n, dir, append(own, env...)...).Launch.CatalogKey
	}
	if key(0) != key(1) || key(0) == key(0, "READ_ONLY=1") {
		t.Error("a new worktree has no lists, or an entry with a variable that the table lacks has another's")
	}
}

func TestWhoSharesAWrappedServer(t *testing.T) {
	for _, c := range []struct {
		mode, line, env string
		// processes counts those of twelve sessions in five worktrees.
		processes int
	}{
		{"", memory, "A=1", 1},
		{"", memory, "MEMORY_FILE_PATH=/notes.jsonl", 1},
		{"", memory, "WORKSPACE_FOLDER_PATHS=/tree#", 1},
		{"", memory, "MEMORY_FILE_PATH=/tree#/notes.jsonl", 5},
		{"", memory, "AWS_PROFILE=#", 5},
		{"", memory, "NODE_OPTIONS=--require=./hook.js", 5},
		{"", memory + " ./notes", "A=1", 5},
		{"", "npx -y @modelcontextprotocol/server-postgres", "PGPASSFILE=./pass", 5},
		{"", "npx -y @modelcontextprotocol/server-filesystem /src", "A=1", 5},
		{"", "npx -y @modelcontextprotocol/server-sequential-thinking", "A=1", 12},
		{"", "x", "A=1", 12},
		{"shared", "x", "A=1", 1},
		{"shared", "node server.js", "A=1", 5},
		{"per-project", "x", "A=1", 5},
		{"per-session", memory, "A=1", 12},
	} {
		identities := map[string]bool{}
		for n := range 12 {
			tree := fmt.Sprint(n % 5)
			l := wrap("", c.mode, c.line, n, "/tree"+tree, "CLAUDE_PROJECT_DIR=/tree"+tree, strings.ReplaceAll(c.env, "#", tree)).Launch
			identities[l.Identity] = true
			if (valueOf(l, "CLAUDE_PROJECT_DIR") == "unset") != (l.Mode == config.Shared) || l.FollowsRoots != (l.Mode == config.PerProject) ||
				(valueOf(l, "CLAUDE_CODE_MESSAGING_TOKEN") == "unset") == (l.Mode == config.PerSession) || l.PrivateDir == (l.Dir == "/tree"+tree) {
				t.Fatalf("%+v: got %+v", c, l)
			}
		}
		if len(identities) != c.processes {
			t.Errorf("%+v: got %d processes", c, len(identities))
		}
	}
}

func TestAWrappedServerStaysInAFolderThatHasWhatItNames(t *testing.T) {
	for dir, line := range map[string]string{"/p": memory + " data", "/local/sub": memory} {
		if l := wrap("", "", line, 0, dir).Launch; l.Mode != config.PerProject || l.Dir != dir {
			t.Errorf("%s in %s: got %+v", line, dir, l)
		}
	}
}

func TestTwoWrappedServersOfOneNameHaveNothingInCommon(t *testing.T) {
	a, b := wrap("", "shared", "x", 0, "/p").Launch, wrap("", "shared", "y", 0, "/q").Launch
	if a.Identity == b.Identity || a.CatalogKey == b.CatalogKey || a.Dir == b.Dir {
		t.Errorf("got %+v and %+v", a, b)
	}
}

func TestIgnoringIsNotAdvisedForAVariableThatAWrappedServerReads(t *testing.T) {
	a, b := wrap("", "", memory, 0, "/p", "MEMORY_FILE_PATH=/a").Launch, wrap("", "", memory, 1, "/q", "MEMORY_FILE_PATH=/b").Launch
	if why := Differences(a, b); !strings.Contains(why, "MEMORY_FILE_PATH") || strings.Contains(why, "ignoreEnv") {
		t.Errorf("got %q", why)
	}
}

func TestTheUserConfigGivesAWrappedServerSettings(t *testing.T) {
	const text = `{"requestTimeoutMs":5,"ignoreEnv":["BW_*"],"servers":{"a":{"mode":"shared","excludeTools":["drop"],"pin":true,"maxMemoryMb":2,"startTimeoutMs":7}}}`
	server := wrap(text, "", "x", 0, "/p")
	policy := server.Launch.Policy
	if server.Mode != config.Shared || server.Tools.Allows("drop") || !server.Pin || valueOf(server.Launch, "BW_SESSION") != "unset" ||
		policy.MaxMemoryBytes != 2e6 || policy.StartTimeout != 7*time.Millisecond || policy.RequestTimeout != 0 {
		t.Errorf("got %+v with %+v", server, server.Launch)
	}
	if got := wrap(text, "per-project", "x", 0, "/p").Mode; got != config.PerProject {
		t.Errorf("--mode per-project gave %s", got)
	}
	for text, want := range map[string]string{
		`{"servers":{"a":{"command":"another","mode":"shared"}}}`: "runs",
		`{"servers":{"a":{}}}`:                    "runs",
		`{"servers":{"b":{`:                       "runs",
		`{"servers":{"a":{"disabled":true}}}`:     "disabled: true",
		`{"servers":{"a":{"excludeTool":["t"]}}}`: "did you mean",
		`{"servers":{"a":{"excludeTools":["t"]}}`: "may have settings",
	} {
		server := wrap(text, "", "x", 0, "/p")
		got := fmt.Sprint("disabled: ", server.Disabled, ", ", server.Withheld)
		if server.Launch != nil && server.Launch.Command == "x" && server.Mode == config.PerSession {
			got = "runs"
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	if server := wrap("", "everyone", "x", 0, "/p"); server.Launch != nil || !strings.Contains(server.Withheld, "--mode") {
		t.Errorf("a wrong mode gave %+v", server)
	}
}
