//go:build unix

package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/importer"
	"github.com/mcpmux/mcpmux/ctl/internal/journal"
)

func TestEachClientsEntriesAreWrappedWhereTheyAre(t *testing.T) {
	all := scenario{files: files{}, values: map[string]string{user + " servers": ""}, says: []string{"!stays", "!gains", "faults []"}}
	const storage = ".config/Code/User/globalStorage/"
	for _, at := range []string{
		claude, team, desktop, cursor, "app/" + cursor, gemini, "app/" + gemini, windsurf, ".config/devin/mcp_config.json",
		".cline/data/settings/cline_mcp_settings.json", storage + "saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
		storage + "rooveterinaryinc.roo-cline/settings/mcp_settings.json", "app/.roo/mcp.json",
		".kiro/settings/mcp.json", "app/.kiro/settings/mcp.json", ".copilot/mcp-config.json", "app/.github/mcp.json",
		vscode + " servers", ".config/Code - Insiders/User/mcp.json servers", ".config/Code/User/profiles/-1a2b/mcp.json servers", "app/.vscode/mcp.json servers",
		".config/zed/settings.json context_servers", "app/.zed/settings.json context_servers",
	} {
		file, key, _ := strings.Cut(at, ".json")
		if file, key = file+".json", strings.TrimSpace(key); key == "" {
			key = "mcpServers"
		}
		const rest = `"env":{"K":"hunter2","P":"${env:PATH}:${input:x}"},"cwd":"sub","disabled":true,"anything":[1]}`
		all.files[file] = `{"` + key + `": {"my db": {"command":"db","args":["${V:-d}",80],` + rest + `}}`
		all.values[file+" "+key+"/my db"] = `{"command":"@SHIM","args":["--name","my db","--","db","${V:-d}",80],` + rest
	}
	runScenarios(t, map[string]scenario{
		"the usual shape": all,
		"other shapes": {
			files: files{
				codex: "[mcp_servers.a]\ncommand = 'a'\nenv_vars = ['K']\n[mcp_servers.a.tools.x]\napproval_mode = 'prompt'", "app/" + codex: "[mcp_servers]\nb = { command = 'b' }",
				".config/opencode/opencode.jsonc":              `{"mcp": {"a": {"type": "local", "command": ["a", "x"]}, "off": {"enabled": false}}}`,
				"app/opencode.json":                            `{"mcp": {"timeout": {"startup": 1}, "servers": {"b": {"type": "local", "command": ["b"]}}}}`,
				".config/zed/settings.json":                    `{"context_servers": {"a": {"command": {"path": "a", "args": []}}, "extension": {"settings": {}}}}`,
				".cline/data/settings/cline_mcp_settings.json": servers(`"a": {"transport": {"type": "stdio", "command": "a"}}`),
				".config/goose/config.yaml":                    "extensions:\n  developer:\n    type: builtin\n  a:\n    type: stdio\n    cmd: node\n    args:\n    - x\n    envs: {}\n  screened:\n    cmd: npx\n    args: [x]\n",
				team:                                           `{"bare": {"command": "a"}}`,
			},
			says: []string{"zed extension: it has no command", "!developer", "!timeout", "!off", "goose screened: Goose checks its package", `~/app/.mcp.json has no "mcpServers", so Claude Code reads`},
			values: map[string]string{
				codex + " mcp_servers/a":                                              `{` + wrapped("a", "a") + `,"env_vars":["K"],"tools":{"x":{"approval_mode":"prompt"}}}`,
				"app/" + codex + " mcp_servers/b":                                     `{` + wrapped("b", "b") + `}`,
				".config/opencode/opencode.jsonc mcp/a/command":                       `["@SHIM","--name","a","--","a","x"]`,
				"app/opencode.json mcp/servers/b/command":                             `["@SHIM","--name","b","--","b"]`,
				".config/zed/settings.json context_servers/a/command":                 `{"path":"@SHIM","args":["--name","a","--","a"]}`,
				".cline/data/settings/cline_mcp_settings.json mcpServers/a/transport": `{"type":"stdio",` + wrapped("a", "a") + `}`,
				".config/goose/config.yaml extensions/a":                              `{"type":"stdio","cmd":"@SHIM","args":["--name","a","--","node","x"],"envs":{}}`,
				team + " bare":                                                        `{` + wrapped("bare", "a") + `}`,
			},
		},
		"other projects": {
			files: files{
				claude:                 `{"projects": {"@HOME/other": ` + servers(`"a": {"command": "a", "env": {"K": "hunter2"}}`) + `, "@HOME/gone": ` + servers(`"z": {"command": "z"}`) + `}}`,
				"other/" + cursor:      servers(`"b": {"command": "b"}`),
				"other/.mcp.json":      `{`,
				"unknown/" + cursor:    servers(`"c": {"command": "c"}`),
				"app/.vscode/mcp.json": servers(`"d": {"command": "d"}`),
			},
			says: []string{"wrap claude-code a", "wrap cursor b", "! c ", "! z ", "another project was not read", "faults []", `has no "servers", so VS Code`},
		},
		"Windows": {
			files: files{
				"AppData/Local/Packages/Claude_x1/LocalCache/Roaming/Claude/claude_desktop_config.json": servers(`"a": {"command": "a"}`),
				"AppData/Roaming/Zed/settings.json":                                                     `{"context_servers": {"b": {"command": "C:\\bin\\b.exe"}}}`,
				"AppData/Roaming/Block/goose/config/config.yaml":                                        "extensions:\n  c:\n    cmd: c\n",
			},
			prepare: func(s *scratch) { s.options.Machine.OS = "windows" },
			says:    []string{"wrap claude-desktop a", "wrap zed b", "wrap goose c"},
			values:  map[string]string{"AppData/Roaming/Zed/settings.json context_servers/b": `{` + wrapped("b", `C:\bin\b.exe`) + `}`},
		},
		"one client": {
			files:   files{cursor: servers(`"a": {"command": "a"}`), gemini: servers(`"b": {"command": "b"}`)},
			prepare: func(s *scratch) { s.options.Clients = []*clients.Client{clients.Cursor} },
			says:    []string{"wrap cursor a", "!gemini"},
		},
	})
}

func TestWrapping(t *testing.T) {
	runScenarios(t, map[string]scenario{
		"modes": {
			files: files{
				cursor: servers(`"browser": {"command": "npx", "args": ["@playwright/mcp@latest"]}, "own": {"command": "x"}, "set": {"command": "x"},
					"time": {"command": "uvx mcp-server-time"}`),
				user: `{"servers": {"set": {"mode": "shared"}}}`,
			},
			says: []string{"browser per-session", "own per-session", "time shared", "set shared"},
		},
		"a whole command line": {
			files: files{
				cursor: servers(`"line": {"command": "env K=v npx -y \"a b\" ${env:A B}/'c d'", "args": ["e"]}, "spaced": {"command": "@HOME/my tools/db"},
					"piped": {"command": "a | b"}, "assigns": {"command": "K=v a"}, "home": {"command": "~/a"},
					"unsure": {"command": "${workspaceFolder}/my tools/db"}, "script": {"command": "/bin/sh a/b"}, "flag": {"command": "./a -b"}`),
				claude: servers(`"whole": {"command": "a b"}`), "my tools/db": "",
			},
			says: []string{"piped: its command is one that only a shell", "assigns: its command", "home: its command", "unsure: its command may be a path", "wrap cursor script", "wrap cursor flag"},
			values: map[string]string{
				cursor + " mcpServers/line/args": `["--name","line","--","env","K=v","npx","-y","a b","${env:A B}/c d","e"]`,
				cursor + " mcpServers/spaced":    `{` + wrapped("spaced", "@HOME/my tools/db") + `}`,
				claude + " mcpServers/whole":     `{` + wrapped("whole", "a b") + `}`,
			},
		},
		"what stays": {
			files: files{
				vscode: `{"servers": {"web": {"type": "http", "url": "https://example.invalid/hunter2"}, "boxed": {"command": "a", "sandboxEnabled": true},
					"empty": {}, "odd": "hunter2", "args": {"command": "a", "args": "hunter2"}, "_comment": "x",
					"homed": {"command": "a", "env": {"HOME": "/other"}}, "nested": {"command": "env", "args": ["K=v", "mcpmux"]}}}`,
				gemini: servers(`"both": {"command": "a", "httpUrl": "https://example.invalid"}`),
				codex:  "[mcp_servers.far]\ncommand = 'a'\nexperimental_environment = 'remote'",
			},
			says: []string{"!wrap ", "!_comment", "web: it is remote", "both: it is remote", "boxed: its client runs it in a sandbox", "empty: it has no command", "odd: it is not an object",
				"args: its arguments are not a list", "homed: it sets HOME", "nested: it starts mcpmux", "far: its client may run it on another machine"},
		},
		"entries that Codex merges": {
			files: files{
				codex:          "[mcp_servers.a]\ncommand = 'a'\nargs = ['x']\n[mcp_servers.b]\ncommand = 'b'\nargs = []",
				"app/" + codex: "[mcp_servers.a]\nargs = ['y']\n[mcp_servers.b]\nenabled = false",
			},
			says: []string{"codex a: Codex merges", "wrap codex b"},
		},
		"rules that go by the command line": {
			files: files{
				claude: servers(`"a": {"command": "a", "args": ["x"]}, "b": {"command": "b"}`), ".claude/settings.json": `{"deniedMcpServers": [{"serverName": "z"}, {"serverCommand": ["a", "x"]}]}`,
				codex: "[mcp_servers.c]\ncommand = 'c'", "root/etc/codex/requirements.toml": "[mcp_servers.c]\nidentity = { command = 'c' }",
			},
			prepare: func(s *scratch) { s.options.Machine.Root = filepath.Join(s.home, "root") },
			says:    []string{"a: a rule in ~/.claude/settings.json goes by its command line", "wrap claude-code b", "c: a rule in ~/root/etc/codex/requirements.toml"},
		},
		"an administrator's list of commands": {
			files:   files{claude: servers(`"a": {"command": "a"}`), "root/etc/claude-code/managed-settings.json": `{"allowedMcpServers": [{"serverCommand": ["a"]}]}`},
			prepare: func(s *scratch) { s.options.Machine.Root = filepath.Join(s.home, "root") },
			says:    []string{"a: a rule in ~/root/etc/claude-code/managed-settings.json"},
		},
		"a name that a client would expand": {
			files: files{claude: servers(`"${K}": {"command": "a"}`)}, values: map[string]string{claude + " mcpServers/${K}/args": `["--","a"]`},
		},
		"a name that the daemon would refuse": {
			files: files{claude: servers(`"a\tb": {"command": "a"}`)}, values: map[string]string{claude + " mcpServers/a\tb/args": `["--","a"]`},
		},
		"a home folder with a variable in it": {
			files: files{cursor: servers(`"own": {"command": "a", "env": {"HOME": "${env:HOME}"}}, "other": {"command": "a", "env": {"HOME": "${workspaceFolder}/.home"}}`)},
			says:  []string{"wrap cursor own", "other: it sets HOME"},
		},
		"a client in a sandbox": {
			files: files{gemini: servers(`"a": {"command": "a"}`), "app/" + gemini: `{"tools": {"sandbox": "docker"}}`},
			says:  []string{"a: ~/app/.gemini/settings.json has Gemini CLI run in a sandbox"},
		},
		"a sandbox that is off": {files: files{gemini: `{"tools": {"sandbox": false}, "mcpServers": {"a": {"command": "a"}}}`}, says: []string{"wrap gemini a"}},
		"a separate daemon": {
			files:   files{cursor: servers(`"a": {"command": "a", "env": {"K": "v"}}`), codex: "[mcp_servers.b]\ncommand = 'b'\n\n[mcp_servers.b.env]\nK = 'v'"},
			prepare: func(s *scratch) { s.options.Shim.Home = "/other" },
			values:  map[string]string{cursor + " mcpServers/a/env": `{"K":"v","MCPMUX_HOME":"/other"}`, codex + " mcp_servers/b/env": `{"K":"v","MCPMUX_HOME":"/other"}`},
		},
		"a shim that has moved": {
			files:  files{cursor: servers(`"a": {"command": "/gone/mcpmux", "args": ["--name", "a", "--", "a"]}`)},
			says:   []string{"repair cursor a"},
			values: map[string]string{cursor + " mcpServers/a": `{` + wrapped("a", "a") + `}`},
		},
		"a shim whose path has a space": {
			files:   files{cursor: servers(`"a": {"command": "a"}`)},
			prepare: func(s *scratch) { s.options.Shim.Path = "/my bin/mcpmux" },
			says:    []string{"a: Cursor would read the path"},
		},
	})
}

func TestFilesAsPeopleKeepThem(t *testing.T) {
	one := servers(`"a": {"command": "a"}`)
	runScenarios(t, map[string]scenario{
		"one broken file": {
			files: files{cursor: `{"mcpServers": {"a": {"command": hunter2}}}`, windsurf: "\ufeff// mine\r\n" + servers(`"b": {"command": "b",},`), gemini: "", user: "{"},
			says:  []string{"wrap windsurf b", "mcp.json:1: not valid JSON"},
		},
		"half an emoji in the history":  {files: files{claude: `{"history": "\ud83d", "mcpServers": {"a": {"command": "a"}}}`}, says: []string{"wrap claude-code a"}},
		"two clients share a file":      {files: files{desktop: one}, prepare: link(cursor, desktop), values: map[string]string{desktop + " mcpServers/a": `{` + wrapped("a", "a") + `}`}},
		"mcpmux shares a client's file": {files: files{desktop: one}, prepare: link(user, desktop), says: []string{"mcpmux's own config"}},
		"a read-only file": {
			files: files{cursor: one}, prepare: func(s *scratch) { s.must(os.Chmod(filepath.Join(s.home, cursor), 0o444)) },
			says: []string{"a: ~/.cursor/mcp.json is read-only"},
		},
		"a hard link": {
			files: files{cursor: one}, prepare: func(s *scratch) { s.must(os.Link(filepath.Join(s.home, cursor), filepath.Join(s.home, "mine.json"))) },
			says: []string{"a: ~/.cursor/mcp.json has a hard link"},
		},
		"a file that is not the user's to replace": {
			files: files{cursor: one, gemini: one},
			prepare: func(s *scratch) {
				// Only root can give a file away, and no folder is closed to root.
				if folder := filepath.Join(s.home, ".cursor"); os.Chown(filepath.Join(s.home, cursor), os.Geteuid()+1, -1) != nil {
					s.must(os.Chmod(folder, 0o500))
					s.Cleanup(func() { s.must(os.Chmod(folder, 0o700)) })
				}
			},
			says: []string{"stays cursor a: ~/.cursor/mcp.json ", "wrap gemini a"},
		},
		"an inline table": {files: files{codex: "mcp_servers = { a = { command = 'a' } }"}, says: []string{"a: ~/.codex/config.toml: \"mcp_servers\" is an inline table"}},
		"tracked dotfiles": {
			files: files{"app/mine.json": one}, prepare: func(s *scratch) { link(cursor, "app/mine.json")(s); track("mine.json")(s) },
			says: []string{"a: git tracks ~/.cursor/mcp.json; --tracked"},
		},
		"tracked, on request": {
			files:   files{"app/" + cursor: one},
			prepare: func(s *scratch) { track(cursor)(s); s.options.Tracked, s.options.Shim.OnPath = true, true },
			says:    []string{"Whoever else uses ~/app/.cursor/mcp.json will need mcpmux"},
			values:  map[string]string{"app/" + cursor + " mcpServers/a/command": `"mcpmux"`},
		},
		"a dev container": {files: files{"app/" + cursor: one, "app/.devcontainer/devcontainer.json": "{}"}, says: []string{"a: the project's dev container"}},
	})
}

func TestUndoKeepsLaterEditsOfAWrappedEntry(t *testing.T) {
	s := newScratch(t, files{cursor: servers(`"a": {"command": "a", "args": ["1"]}, "b": {"command": "b"}, "c": {"command": "c"}, "d": {"command": "d"}`)})
	s.run()
	s.write(files{cursor: servers(`"a": {"command": "@SHIM", "args": ["--name", "a", "--", "a", "2"], "env": {"K": "v"}}, "c": {` + wrapped("c", "other") + `},
		"d": {"command": "mcpmux", "args": ["--mode", "shared", "--name", "d", "--", "d", "--", "x"]}`)})
	undone, err := journal.Undo(s.layout, false)
	s.must(err)
	if got, want := s.value(cursor+" mcpServers"), `{"a":{"command":"a","args":["2"],"env":{"K":"v"}},"c":{"command":"other","args":[]},"d":{"command":"d","args":["--","x"]}}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if left := undone.Files[0].Left; !slices.Equal(left, []string{"b"}) {
		t.Errorf("left %v", left)
	}
}

// largeHome has a file of Claude Code's with three servers and 33 kB of history in each project.
func largeHome(tb testing.TB, projects int) *scratch {
	history := strings.Repeat(`{"display": "make the tests pass, please", "pastedContents": {}},`+"\n", 500)
	content, members := files{}, make([]string, projects)
	for i := range members {
		content[fmt.Sprintf("p%d/README", i)] = ""
		members[i] = fmt.Sprintf(`"@HOME/p%d": {"history": [%s{}], "mcpServers": {"a": {"command": "a"}, "b": {"command": "b", "args": ["%[1]d"]}, "c": {"command": "c"}}}`, i, history)
	}
	content[claude] = `{"projects": {` + strings.Join(members, ",\n") + `}}`
	return newScratch(tb, content)
}

func TestMemoryIsLinear(t *testing.T) {
	allocated := func(projects int) float64 {
		s := largeHome(t, projects)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		plan, err := importer.Import(t.Context(), s.options)
		runtime.ReadMemStats(&after)
		if s.must(err); len(plan.Moves) != 3*projects {
			t.Fatalf("%d moves for %d projects", len(plan.Moves), projects)
		}
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	if small, large := allocated(4), allocated(40); large > 11*small {
		t.Errorf("ten times the projects allocate %.1f times as much", large/small)
	}
}

func BenchmarkImportOf300ProjectsIn10MB(b *testing.B) {
	s := largeHome(b, 300)
	for b.Loop() {
		s.run()
		b.StopTimer()
		_, err := journal.Undo(s.layout, false)
		s.must(err)
		b.StartTimer()
	}
}
