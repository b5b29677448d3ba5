package importer_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
)

const (
	staging    = `{"command": "db", "env": {"URL": "postgres://u:hunter2@staging"}}`
	production = `{"command": "db", "env": {"URL": "postgres://u:hunter2@production"}}`
	connected  = `{"mcpServers": {"mcpmux": {"command": "@SHIM"}}}`
)

func servers(members string) string { return `{"mcpServers": {` + members + `}}` }

func local(dir, members string) string {
	return `{"projects": {"@HOME` + dir + `": ` + servers(members) + `}}`
}

func track(names ...string) func(*scratch) {
	return func(s *scratch) { s.git(append([]string{"-C", "app", "add"}, names...)...) }
}

func TestNoClientGainsOrLosesSilently(t *testing.T) {
	runScenarios(t, map[string]scenario{
		"duplicates merge": {
			files: files{
				claude: servers(`"a": {"command": "a", "env": {"K": "${K}"}}, "b": {"command": "b"}`),
				cursor: servers(`"alias": {"command": "a", "env": {"K": "${env:K}"}}`),
			},
			says:   []string{"moves a per-project 2", "Cursor gains b.", "Cursor's alias is called a", "Tool names change", "!Claude Code gains"},
			values: map[string]string{user + " servers/a/env/K": `"${K:-}"`, cursor + " mcpServers": `{"mcpmux":{"command":"@SHIM"}}`},
		},
		"one name for two servers": {
			files: files{claude: servers(`"db": ` + staging), cursor: servers(`"db": ` + production), windsurf: connected},
			says:  []string{"moves db-cursor", "Windsurf gains db."},
			values: map[string]string{
				claude + " mcpServers/mcpmux/args": `["--only","!db-cursor"]`, cursor + " mcpServers/mcpmux/args": `["--only","!db"]`,
				windsurf + " mcpServers/mcpmux/args": `["--only","!db-cursor"]`,
			},
		},
		"off in one client": {
			files: files{claude: servers(`"db": ` + staging), windsurf: servers(`"other-name": {"command": "db", "disabled": true}, "db": {"command": "x", "disabled": true}`)},
			says:  []string{"stays windsurf db: it is switched off"}, values: map[string]string{windsurf + " mcpServers/mcpmux/args": `["--only","!db"]`},
		},
		"a client that was not named": {
			files:   files{user: `{"servers": {"db": ` + staging + `}}`, claude: connected, cursor: servers(`"db": ` + production), gemini: servers(`"g": {"command": "g"}`)},
			prepare: func(s *scratch) { s.options.Clients = []*clients.Client{clients.Cursor} },
			values:  map[string]string{claude + " mcpServers/mcpmux/args": `["--only","!db-cursor"]`, gemini + " mcpServers": `{"g":{"command":"g"}}`},
		},
		"an entry that exists is widened": {
			files: files{
				user:   "{\"servers\": [\n  {\"name\": \"a\", \"command\": \"a\", /* mine */ \"inheritEnv\": [\"K\"], \"maxRestarts\": 1}\n]}",
				claude: servers(`"a": {"command": "a"}, "b": {"command": "b"}`),
			},
			says:   []string{"The entry of a in mcpmux gets"},
			values: map[string]string{user + " servers/a": `{"name":"a","command":"a","maxRestarts":1,"mode":"per-project","requestTimeoutMs":0}`, user + " servers/b/command": `"b"`},
		},
		"a shim with a selection and a stale path": {
			files:  files{claude: servers(`"gw": {"command": "/gone/mcpmux", "args": ["--only=x", "--search"]}, "a": {"command": "a"}`)},
			values: map[string]string{claude + " mcpServers": `{"gw":{"command":"@SHIM","args":["--search","--only","x,a"]}}`},
		},
		"a shim that is off": {
			files: files{windsurf: servers(`"mcpmux": {"command": "@SHIM", "disabled": true}, "a": {"command": "a"}`)},
			says:  []string{`a: Windsurf has its entry "mcpmux" switched off`},
		},
		"a separate daemon": {
			files: files{cursor: servers(`"mcpmux": {"command": "@SHIM"}, "a": {"command": "a"}`)}, prepare: func(s *scratch) { s.options.Shim.Home = "/other" },
			values: map[string]string{cursor + " mcpServers/mcpmux-gateway": `{"command":"@SHIM","env":{"MCPMUX_HOME":"/other"}}`},
		},
		"names kept beside a gateway": {
			files: files{cursor: servers(`"mcpmux": {"command": "@SHIM"}, "a": {"command": "a"}`)}, prepare: func(s *scratch) { s.options.KeepNames = true },
			values: map[string]string{cursor + " mcpServers/mcpmux/args": `["--only","!a"]`},
		},
	})
}

func TestProjectsKeepTheirServers(t *testing.T) {
	approving := `{"mcpServers": {"db": ` + production + `}, "projects": {"@HOME/app": {"hasTrustDialogAccepted": true, "enabledMcpjsonServers": ["db"]}}}`
	runScenarios(t, map[string]scenario{
		"local scope": {
			files: files{claude: local("/app", `"db": `+staging)},
			says:  []string{"approves [db]", "git will ignore ~/app/.mcp-mux.json"},
			values: map[string]string{
				user + " servers": "", project + " servers/db/command": `"db"`, claude + " mcpServers/mcpmux/command": `"@SHIM"`,
			},
			check: func(s *scratch) {
				if status := s.git("-C", "app", "status", "--porcelain"); status != "" {
					s.Errorf("git sees %s", status)
				}
			},
		},
		"an override moves with what it overrides": {
			files: files{claude: approving, "app/.mcp.json": servers(`"db": ` + staging + `, "unasked": {"command": "x"}`), project: `{"servers": {"cloned": {"command": "y"}}}`, "app/.gitignore": ".mcp-mux.json"},
			says:  []string{"unasked: you have not approved it", "approves [db]"},
			values: map[string]string{
				user + " servers/db/env/URL": `"postgres://u:hunter2@production"`, project + " servers/db/env/URL": `"postgres://u:hunter2@staging"`,
			},
		},
		"or both stay": {
			files: files{claude: approving, "app/.mcp.json": servers(`"db": ` + staging)}, prepare: track(".mcp.json"),
			says: []string{"!moves", "git tracks ~/app/.mcp.json", "both would be in use"},
		},
		"tracked, on request": {
			files:   files{claude: approving, "app/.mcp.json": servers(`"db": ` + staging), "app/.cursor/mcp.json": servers(`"mine": {"command": "m", "env": {"K": "hunter2"}}`)},
			prepare: func(s *scratch) { track(".mcp.json")(s); s.options.Tracked = true },
			says:    []string{"Whoever else uses ~/app", "!git will ignore", "mine: it holds values that may be secret"},
			values:  map[string]string{"app/.mcp.json mcpServers": "{}", project + " servers/mine": ""},
		},
		"a clone approves nothing": {
			files: files{
				"app/.mcp.json": servers(`"a": {"command": "a"}`), "app/.claude/settings.json": `{"enableAllProjectMcpServers": true}`,
				"app/.gemini/settings.json": servers(`"b": {"command": "b"}`), "app/.codex/config.toml": "[mcp_servers.c]\ncommand = 'c'",
			},
			says: []string{"!moves", "a: you have not approved", "b: you have not trusted", "c: you have not trusted"},
		},
		"trusted projects": {
			files: files{
				"app/.gemini/settings.json": servers(`"b": {"command": "b"}`), ".gemini/trustedFolders.json": `{"@HOME/app": "TRUST_PARENT"}`,
				"app/.codex/config.toml": "[mcp_servers.c]\ncommand = 'c'", codex: "[projects.'@HOME/app']\ntrust_level = 'trusted'",
			},
			says: []string{"approves [b c]", "In ~/app, Codex gains b."},
		},
		"an editor starts the shim in the project": {
			files: files{"app/.vscode/mcp.json": `{"servers": {"a": {"command": "a", "args": ["${workspaceFolder}/x"], "cwd": "${workspaceFolder}"}}}`},
			values: map[string]string{
				project + " servers/a/args": `["${workspaceFolder}/x"]`, vscode + " servers": "",
				"app/.vscode/mcp.json servers": `{"mcpmux":{"type":"stdio","command":"@SHIM","cwd":"${workspaceFolder}"}}`,
			},
		},
		"two clients disagree": {
			files: files{claude: local("/app", `"db": `+staging), "app/.cursor/mcp.json": servers(`"db": ` + production)},
			says:  []string{"!moves", "has a different server of that name in this project"},
		},
		"another client's server is not replaced": {
			files: files{claude: local("/app", `"db": `+staging), gemini: servers(`"db": ` + production)},
			says:  []string{"stays claude-code db: in this project it would replace Gemini CLI's"},
		},
		"nor is it later": {
			files: files{project: `{"servers": {"db": ` + staging + `}}`, gemini: servers(`"db": ` + production)},
			says:  []string{"moves db-gemini", "In ~/app, Gemini CLI gains db, if approved."},
		},
		"the home folder":   {files: files{claude: local("", `"a": {"command": "a"}`)}, says: []string{"would apply to the projects below it"}},
		"a file further up": {files: files{claude: local("/app", `"a": {"command": "a"}`), ".mcp-mux.json": "{}"}, says: []string{"would hide ~/.mcp-mux.json"}},
		"another project's file": {
			files: files{claude: local("/other", ""), "other/.cursor/mcp.json": servers(`"a": {"command": "a"}`)}, says: []string{"run mcpctl import in ~/other"},
		},
		"a worktree": {
			files: files{claude: local("/app", `"a": {"command": "a"}`)},
			prepare: func(s *scratch) {
				s.git("-C", "app", "commit", "-q", "--allow-empty", "-m", "first")
				s.git("-C", "app", "worktree", "add", "-q", "../branch")
			},
			says: []string{"the worktree ~/branch would lose it"},
		},
	})
}

func TestFilesAsPeopleKeepThem(t *testing.T) {
	link := func(name, target string) func(*scratch) {
		return func(s *scratch) {
			s.must(os.MkdirAll(filepath.Dir(filepath.Join(s.home, name)), 0o700))
			s.must(os.Symlink(filepath.Join(s.home, target), filepath.Join(s.home, name)))
		}
	}
	runScenarios(t, map[string]scenario{
		"one broken file": {
			files: files{cursor: `{"mcpServers": {"a": {"command": hunter2}}}`, windsurf: "\ufeff// mine\r\n" + servers(`"b": {"command": "b",},`), gemini: ""},
			says:  []string{"moves b", "mcp.json:1: not valid JSON"},
		},
		"two clients share a file": {
			files: files{desktop: servers(`"a": {"command": "a"}`)}, prepare: link(cursor, desktop),
			values: map[string]string{desktop + " mcpServers": `{"mcpmux":{"command":"@SHIM"}}`},
		},
		"mcpmux shares a client's file": {files: files{desktop: servers(`"a": {"command": "a"}`)}, prepare: link(user, desktop), says: []string{"mcpmux's own config"}},
		"a config among the dotfiles": {
			files: files{cursor: servers(`"db": ` + staging + `, "a": {"command": "a"}`), "app/config.json": "{}"}, prepare: link(user, "app/config.json"),
			says: []string{"a: git would pick up", "db: it holds values that may be secret"},
		},
		"the same, on request": {
			files:   files{cursor: servers(`"db": ` + staging + `, "a": {"command": "a", "env": {"K": "${env:K}"}}`), "app/config.json": "{}"},
			prepare: func(s *scratch) { link(user, "app/config.json")(s); s.options.Tracked = true },
			says:    []string{"moves a", "db: it holds values that may be secret"},
		},
		"a config that others can read": {
			files: files{cursor: servers(`"db": ` + staging), user: "{}"}, prepare: func(s *scratch) { s.must(os.Chmod(s.options.ConfigFile, 0o644)) },
			check: func(s *scratch) {
				if now, _ := edit.Read(s.options.ConfigFile); now.Mode != 0o600 {
					s.Errorf("the mode is %o", now.Mode)
				}
			},
		},
		"a read-only file": {
			files: files{cursor: servers(`"a": {"command": "a"}`)}, prepare: func(s *scratch) { s.must(os.Chmod(filepath.Join(s.home, cursor), 0o444)) },
			says: []string{"a: ~/.cursor/mcp.json is read-only"},
		},
		"an inline table": {files: files{codex: "mcp_servers = { a = { command = 'a' } }"}, says: []string{"stays codex a", "inline table"}},
	})
}
