//go:build unix

package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/internal/config"
)

// npx returns an entry that runs a reference server, with more arguments and keys as JSON that starts with a comma.
func npx(server, args, keys string) string {
	return `{"command":"npx","args":["-y","@modelcontextprotocol/server-` + server + `"` + args + `]` + keys + `}`
}

func TestTheModeOfAnEntryThatWritesNone(t *testing.T) {
	for _, c := range []struct {
		origin     Origin
		body, want string
	}{
		{User, `{"command":"x"}`, "shared in /private/a"},
		{User, `{"command":"x","args":["."]}`, "per-project in /p"},
		{User, `{"command":"x","args":["${DOT}"]}`, "per-project in /p"},
		{User, `{"command":"x","args":["${workspaceFolder}"]}`, "per-project in /p"},
		{User, `{"command":"x","args":["."],"cwd":"/w"}`, "shared in /w"},
		{User, `{"command":"x","args":["."],"mode":"shared"}`, "shared in /private/a"},
		{User, `{"url":"https://h"}`, "per-session in "},
		{User, npx("sequential-thinking", "", ""), "per-session in /p"},
		{User, npx("sequential-thinking", "", `,"mode":"shared"`), "shared in /private/a"},
		{User, npx("filesystem", `,"/docs","~/notes"`, ""), "shared in /private/a"},
		{User, npx("filesystem", `,"."`, ""), "per-project in /p, follows roots"},
		{User, npx("filesystem", `,"${workspaceFolder}"`, ""), "per-project in /p, follows roots"},
		{User, npx("filesystem", `,"."`, `,"mode":"per-project"`), "per-project in /p"},
		{User, npx("postgres", "", ""), "per-project in /p"},
		{Given, `{"command":"node","args":["server.js"]}`, "shared in /given"},
		{Given, `{"command":"x","args":["."]}`, "per-project in /p"},
	} {
		session := &Session{Env: []string{"DOT=.", "PGSSLROOTCERT=./root.crt"}}
		server := Make(testHost(), []Source{source(c.origin, `{"servers":{"a":`+c.body+`}}`)}, session, "/p").Servers[0]
		got := fmt.Sprint(server.Launch.Mode, " in ", server.Launch.Dir)
		if server.Launch.FollowsRoots {
			got += ", follows roots"
		}
		if got != c.want || server.Mode != server.Launch.Mode || server.ModeReason == "" {
			t.Errorf("%s: got %s (%s: %s), want %s", c.body, got, server.Mode, server.ModeReason, c.want)
		}
	}
}

func TestAKnownServerIsLazyAndStopsWhenIdleUnlessItsEntrySaysOtherwise(t *testing.T) {
	for body, want := range map[string]Policy{
		npx("memory", "", ""):                   {Lazy: true, IdleStop: 5 * time.Minute},
		npx("memory", "", `,"idleStopMs":0`):    {Lazy: true},
		npx("memory", "", `,"idleStopMs":1000`): {Lazy: true, IdleStop: time.Second},
		npx("memory", "", `,"lazy":false`):      {},
		npx("sequential-thinking", "", ""):      {Lazy: true},
		`{"command":"x"}`:                       {},
	} {
		if got := launchOf(t, User, body, Session{}, "/p").Policy; got.Lazy != want.Lazy || got.IdleStop != want.IdleStop {
			t.Errorf("%s: got %+v", body, got)
		}
	}
}

func TestAKnownServerDiffersByWhatItReadsAndNothingElse(t *testing.T) {
	launch := func(keys, root string, env ...string) *Launch {
		return launchOf(t, User, npx("memory", "", keys), Session{Env: env}, root)
	}
	work := launch("", "/p", "MEMORY_FILE_PATH=/work.jsonl", "OTHER=1", "SSH_AUTH_SOCK=/1")
	elsewhere := launch("", "/q", "MEMORY_FILE_PATH=/work.jsonl", "OTHER=2", "SSH_AUTH_SOCK=/2")
	private := launch("", "/p", "MEMORY_FILE_PATH=/private.jsonl")
	if got := strings.Join(work.Env, " "); got != "HOME=/home/u MEMORY_FILE_PATH=/work.jsonl PATH=/bare:/login" || !work.Known {
		t.Errorf("it gets %s", got)
	}
	if work.Identity != elsewhere.Identity || work.Identity == private.Identity || work.CatalogKey == private.CatalogKey {
		t.Errorf("elsewhere: %q; with another file: %q", Differences(work, elsewhere), Differences(work, private))
	}
	if got := valueOf(launch(`,"inheritEnv":false`, "/p", "MEMORY_FILE_PATH=/work.jsonl"), "MEMORY_FILE_PATH"); got != "unset" {
		t.Errorf("with inheritEnv false it gets %s", got)
	}
}

func TestANewWorktreeHasTheListsOfAKnownServer(t *testing.T) {
	for body, same := range map[string]bool{
		npx("filesystem", `,"${workspaceFolder}/src"`, ""):                      true,
		npx("filesystem", `,"."`, ""):                                           true,
		npx("sequential-thinking", "", ""):                                      true,
		`{"command":"npx","args":["@playwright/mcp"]}`:                          true,
		`{"command":"npx","args":["@playwright/mcp","--caps=${N}"]}`:            false,
		`{"command":"npx","args":["@playwright/mcp","--config=settings.json"]}`: false,
		`{"command":"npx","args":["nx-mcp"]}`:                                   false,
		`{"command":"x","mode":"per-project"}`:                                  false,
	} {
		key := func(n string) string {
			return launchOf(t, User, body, Session{ID: n, Env: []string{"N=" + n, "PATH=/" + n}}, "/tree"+n).CatalogKey
		}
		if (key("1") == key("2")) != same {
			t.Errorf("%s: equal keys should be %v", body, same)
		}
	}
}

func TestAServerThatTheRuleMakesPerSessionKeepsTheBase(t *testing.T) {
	l := launchOf(t, User, npx("sequential-thinking", "", ""), Session{Env: []string{"PATH=/desktop:/bare", "OWN=1"}}, "/p")
	if got := strings.Join(l.Env, " "); got != "HOME=/home/u OWN=1 PATH=/desktop:/bare:/login" {
		t.Errorf("it gets %s", got)
	}
}

func TestAnEntryWithoutACommandIsNoServer(t *testing.T) {
	const text = `{"servers":{"settings":{"mode":"shared","excludeTools":["t"]},"forgotten":{"args":["x"],"lazy":true}}}`
	servers := Make(testHost(), []Source{source(User, text)}, &Session{}, "/p").Servers
	if len(servers) != 1 || servers[0].Name != "forgotten" || !strings.Contains(servers[0].Withheld, `needs a "command"`) {
		t.Errorf("got %+v", servers)
	}
	if fault := config.Parse("/p/"+config.ProjectFileName, []byte(text)).Servers[0].Fault; !strings.Contains(fault, `needs a "command"`) {
		t.Errorf("in a project file its fault is %q", fault)
	}
}
