//go:build unix

package importer_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/internal/config"
)

// TestMain gives the property test a seed, which -rapid.seed overrides.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

func runMerges(t *testing.T, scenarios map[string]scenario) {
	for name, c := range scenarios {
		prepare := c.prepare
		c.prepare = func(s *scratch) {
			if s.options.Merge = true; prepare != nil {
				prepare(s)
			}
		}
		scenarios[name] = c
	}
	runScenarios(t, scenarios)
}

const (
	secretive = `{"command": "db", "env": {"URL": "postgres://u:hunter2@staging"}}`
	connected = `"mcpmux": {"command": "@SHIM"}`
)

func TestMergeGivesNoClientAnotherServer(t *testing.T) {
	runMerges(t, map[string]scenario{
		"each gets its own": {
			files: files{
				claude: servers(`"a": {"command": "a"}, "b": {"type": "stdio", "command": "b", "args": ["${V:-d}"]}, "web": {"type": "http", "url": "http://localhost:1"}`),
				codex:  "[mcp_servers.a]\ncommand = 'a'\n[mcp_servers.b]\ncommand = 'other'\n[mcp_servers.c]\ncommand = 'c'\nargs = ['${V}']",
				cursor: servers(connected), user: `{"servers": {"mine": {"command": "m"}}}`,
			},
			says: []string{"merge claude-code a", "merge codex a", "Codex's b is wrapped and not merged: mcpmux has another entry", "web: it is remote", "becomes a__x of mcpmux"},
			values: map[string]string{
				user + " servers/a":                `{"command":"a","mode":"per-session","inheritEnv":true,"startTimeoutMs":600000,"requestTimeoutMs":0}`,
				user + " servers/b/args":           `["${V:-d}"]`,
				user + " servers/c/args":           `["$${V}"]`,
				claude + " mcpServers/a":           "",
				claude + " mcpServers/mcpmux":      `{"type":"stdio","command":"@SHIM","args":["--only","a,b"]}`,
				codex + " mcp_servers":             `{"b":{` + wrapped("b", "other") + `},"mcpmux":{"command":"@SHIM","required":true,"args":["--only","a,c"]}}`,
				cursor + " mcpServers/mcpmux/args": `["--only","!a,!b,!c"]`,
			},
		},
		"a gateway entry with a selection and a stale path": {
			files:  files{claude: servers(`"gw": {"command": "/gone/mcpmux", "args": ["--only=x", "--search"]}, "a": {"command": "a"}`)},
			values: map[string]string{claude + " mcpServers": `{"gw":{"command":"@SHIM","args":["--search","--only","x,a"]}}`},
		},
		"one that is off": {
			files: files{windsurf: servers(`"mcpmux": {"command": "@SHIM", "disabled": true}, "a": {"command": "a"}`)}, says: []string{"wrap windsurf a", `"mcpmux" is switched off`},
		},
		"one that cannot be changed": {
			files: files{claude: servers(`"a": {"command": "a"}`), "app/" + cursor: servers(connected)}, prepare: track(cursor),
			says: []string{"wrap claude-code a", `Cursor's entry "mcpmux" would have to change`},
		},
		"a config among the dotfiles": {
			files:   files{claude: servers(`"db": ` + secretive + `, "a": {"command": "a"}`), "app/config.json": "{}"},
			prepare: func(s *scratch) { link(user, "app/config.json")(s); s.options.Tracked = true },
			says:    []string{"merge claude-code a", "db is wrapped and not merged: git would pick up"},
		},
		"a config that others can read": {
			files: files{claude: servers(`"db": ` + secretive), user: "{}"}, prepare: func(s *scratch) { s.must(os.Chmod(s.options.ConfigFile, 0o644)) },
			check: func(s *scratch) {
				if now, _ := edit.Read(s.options.ConfigFile); now.Mode != 0o600 {
					s.Errorf("the mode is %o", now.Mode)
				}
			},
		},
	})
}

func TestMergeWrapsWhatCouldDependOnItsEntry(t *testing.T) {
	const settings = ".claude/settings.json"
	hook := func(event, matcher string) string {
		return fmt.Sprintf(`{"hooks": {%q: [{"matcher": %q, "hooks": [{"command": "guard"}]}]}}`, event, matcher)
	}
	scenarios := map[string]scenario{}
	for name, c := range map[string]struct {
		client string
		files  files
		merged bool
	}{
		"other rules":            {claude, files{settings: `{"permissions": {"deny": ["Bash(rm:*)", "mcp__other__*"]}, "hooks": {"Stop": [{}], "PreToolUse": [{"matcher": "Edit|Notebook.*|mcp__other__.*"}]}}`}, true},
		"an allow rule":          {claude, files{settings: `{"permissions": {"allow": ["mcp__my-db"]}}`}, false},
		"a glob":                 {claude, files{settings: `{"permissions": {"deny": ["mcp__my*"]}}`}, false},
		"a project's rule":       {claude, files{approvals: `{"permissions": {"ask": ["mcp__my-db__drop"]}}`}, false},
		"a rule for the gateway": {claude, files{settings: `{"permissions": {"allow": ["mcp__mcpmux"]}}`}, false},
		"a hook":                 {claude, files{settings: hook("PreToolUse", "Bash|mcp__my-db__drop")}, false},
		"a hook's pattern":       {claude, files{settings: hook("PostToolUse", "^mcp__.*__drop$")}, false},
		"a hook for all tools":   {claude, files{settings: hook("PreToolUse", "")}, false},
		"a plugin's hook":        {claude, files{".claude/plugins/cache/m/p/1/hooks/hooks.json": hook("PreToolUse", "*")}, false},
		"an agent":               {claude, files{".claude/agents/a.md": "---\ndisallowedTools: mcp__my-db__drop\n---\n"}, false},
		"an allowlist":           {claude, files{settings: `{"allowedMcpServers": [{"serverName": "my-db"}]}`}, false},
		"a switch":               {claude, files{claude: `{"mcpServers": {"my-db": {"command": "db"}}, "projects": {"@HOME/app": {"disabledMcpServers": ["my-db"]}}}`}, false},
		"a project's namesake":   {claude, files{team: servers(`"my-db": {"command": "x"}`)}, false},
		"one in a project file":  {claude, files{"app/.mcp-mux.json": servers(`"my-db": {"command": "x"}`)}, false},
		"a key of the client":    {claude, files{claude: servers(`"my-db": {"command": "db", "timeout": 5}`)}, false},
		"an unset variable":      {claude, files{claude: servers(`"my-db": {"command": "db", "args": ["${UNSET}"]}`)}, false},
		"a tilde":                {claude, files{claude: servers(`"my-db": {"command": "db", "args": ["~/x"]}`)}, false},
		"roots":                  {claude, files{claude: servers(`"my-db": {"command": "npx", "args": ["@modelcontextprotocol/server-filesystem", "/data"]}`)}, false},
		"Codex's hook":           {codex, files{".codex/hooks.json": hook("PreToolUse", "mcp__my_db__drop")}, false},
		"Gemini":                 {gemini, nil, true},
		"Gemini's hook":          {gemini, files{"app/" + gemini: hook("BeforeTool", "mcp_my-db_.*")}, false},
		"Gemini's policy":        {gemini, files{".gemini/policies/p.toml": "[[rule]]\nmcpName = 'my-db'\ndecision = 'deny'"}, false},
		"Gemini's switch":        {gemini, files{".gemini/mcp-server-enablement.json": `{"my-db": {"enabled": false}}`}, false},
		"Windsurf's hook":        {windsurf, files{".codeium/windsurf/hooks.json": `{"hooks": {"pre_mcp_tool_use": [{"command": "guard"}]}}`}, false},
		"an editor":              {cursor, nil, false},
	} {
		content := files{c.client: servers(`"my-db": {"command": "db"}`)}
		if c.client == codex {
			content[codex] = "[mcp_servers.my-db]\ncommand = 'db'"
		}
		maps.Copy(content, c.files)
		says := []string{"my-db is wrapped and not merged", "!merge "}
		if c.merged {
			says = []string{"merge ", "!wrap"}
		}
		scenarios[name] = scenario{files: content, says: says}
	}
	runMerges(t, scenarios)
}

// reach returns the commands that each client runs in the project, itself or through the shim.
func (s *scratch) reach() map[string][]string {
	entries := map[string]map[string]*clients.Entry{}
	for _, scope := range s.options.Machine.Scopes() {
		for _, e := range scope.Entries {
			if entries[scope.Client.ID] == nil {
				entries[scope.Client.ID] = map[string]*clients.Entry{}
			}
			entries[scope.Client.ID][e.Name] = e
		}
	}
	content, _ := edit.Read(s.options.ConfigFile)
	commands := map[string][]string{}
	for client, byName := range entries {
		for _, e := range byName {
			if shim, isShim := e.Shim(); isShim && shim.Gateway() {
				only, _ := shim.Selection()
				for _, server := range config.Parse("", content.Content).Servers {
					if only.Serves(server.Name) {
						commands[client] = append(commands[client], server.Command)
					}
				}
			} else if !e.Disabled {
				commands[client] = append(commands[client], e.Served()[0])
			}
		}
		slices.Sort(commands[client])
	}
	return commands
}

func TestAnyMixKeepsEachClientsServers(t *testing.T) {
	s := newScratch(t, nil)
	s.must(removeAll(s.home, "app/.git"))
	rapid.Check(t, func(t *rapid.T) {
		s.must(removeAll(s.home, user))
		for _, file := range []string{cursor, gemini, windsurf, "app/" + cursor, "app/" + gemini} {
			var members []string
			for _, name := range []string{"a", "b"} {
				if extra := rapid.SampledFrom([]string{"none", "none", "", "", "", `, "disabled": true`}).Draw(t, file+" "+name); extra != "none" {
					members = append(members, fmt.Sprintf(`%q: {"command": "%[1]s%d"%s}`, name, rapid.IntRange(1, 2).Draw(t, "version"), extra))
				}
			}
			if rapid.IntRange(0, 3).Draw(t, "connected") == 3 {
				members = append(members, connected)
			}
			s.write(files{file: servers(strings.Join(members, ","))})
		}
		before, plans := s.reach(), ""
		choices := [][]*clients.Client{clients.All, {clients.Cursor}, {clients.Gemini}, {clients.Windsurf}}
		for _, s.options.Clients = range rapid.SliceOfN(rapid.SampledFrom(choices), 1, 2).Draw(t, "runs") {
			s.options.Merge = rapid.IntRange(0, 3).Draw(t, "merge") > 0
			_, text := s.run()
			if again, more := s.run(); len(again.Changes) > 0 {
				t.Fatalf("a second run changes files:\n%s\n\n%s", text, more)
			}
			plans += text + "\n\n"
		}
		if after := s.reach(); !maps.EqualFunc(before, after, slices.Equal) {
			t.Fatalf("%v, then %v\n%s", before, after, plans)
		}
	})
}
