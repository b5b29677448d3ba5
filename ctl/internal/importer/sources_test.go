//go:build unix

package importer_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/ctl/internal/importer"
	"github.com/mcpmux/mcpmux/ctl/internal/journal"
)

func withVariable(name, path string) func(*scratch) {
	return func(s *scratch) {
		s.options.Machine.Getenv = func(asked string) string { return map[string]string{name: filepath.Join(s.home, path)}[asked] }
	}
}

func managed(s *scratch) { s.options.Machine.Root = filepath.Join(s.home, "root") }

func TestNothingIsSkippedInSilence(t *testing.T) {
	db := servers(`"db": {"command": "db"}`)
	const copilot, policy = ".copilot/mcp-config.json", "root/etc/github-copilot/managed-settings.json"
	both := `"db": {"command": "db"}, "docs": {"command": "docs"}`
	runScenarios(t, map[string]scenario{
		"Kiro's powers": {
			files: files{".kiro/settings/mcp.json": `{"mcpServers": {"db": {"command": "db"}}, "powers": {"mcpServers": {"power-pw": {"command": "pw"}}}}`},
			says:  []string{"wrap kiro db", "stays kiro power-pw: it belongs to a power"},
		},
		"Devin's project files": {
			files: files{"app/.devin/mcp_config.json": db, "app/.devin/mcp_config.local.json": servers(`"own": {"command": "own"}`)},
			says:  []string{"wrap windsurf db", "wrap windsurf own"},
		},
		"Cline's variable": {files: files{"moved.json": db}, prepare: withVariable("CLINE_MCP_SETTINGS_PATH", "moved.json"), says: []string{"wrap cline db"}},
		"Goose's variable": {
			files:   files{"moved/config/config.yaml": "extensions:\n  db:\n    type: stdio\n    cmd: db\n"},
			prepare: withVariable("GOOSE_PATH_ROOT", "moved"), says: []string{"wrap goose db"},
		},
		"Copilot's sandbox": {
			files: files{copilot: db, team: db, ".copilot/settings.json": `{"sandbox": {"enabled": true}}`},
			says:  []string{"stays copilot db: ~/.copilot/settings.json has Copilot CLI run in a sandbox", "!wrap"},
		},
		"Copilot's sandbox without servers": {
			files: files{copilot: db, ".copilot/settings.json": `{"sandbox": {"enabled": true, "sandboxMcpServers": false}}`}, says: []string{"wrap copilot db"},
		},
		"Copilot's denied command": {
			files:   files{copilot: servers(both), vscode: `{"servers": {` + both + `}}`, policy: `{"deniedMcpServers": [{"serverCommand": ["db"]}]}`},
			prepare: managed, says: []string{"stays copilot db: a rule in", "stays vscode db: a rule in", "wrap copilot docs", "wrap vscode docs"},
		},
		"Copilot's allowed commands": {
			files: files{copilot: servers(both), policy: `{"allowedMcpServers": [{"serverCommand": ["db"]}]}`}, prepare: managed, says: []string{"!wrap"},
		},
		"VS Code's sandbox": {
			files: files{vscode: `{"servers": {"db": {"command": "db"}}}`, ".config/Code/User/settings.json": `{"chat.agent.sandbox.enabled": "on", /* mine */ "chat.agent.sandbox.mcpServers": true}`},
			says:  []string{"stays vscode db: ~/.config/Code/User/settings.json has VS Code run in a sandbox"},
		},
	})
}

func TestSubagents(t *testing.T) {
	const own = ".claude/agents/tester.md"
	const agent = "---\nname: tester\nmcpServers:\n  # mine\n  - pw:\n      command: npx\n      args:\n        - pw\n      env: {KEY: hunter2}\n  - github\n  - flat: {command: flat}\n---\nmcpServers: is in my prompt.\n---\n"
	for name, text := range map[string]string{"plain": agent, "CRLF": strings.ReplaceAll(agent, "\n", "\r\n"), "BOM": "\uFEFF" + agent} {
		runScenarios(t, map[string]scenario{name: {
			files: files{
				own: text, "app/.claude/agents/team.md": text, "app/.claude/agents/odd.md": "---\ndescription: use: it\nmcpServers:\n  - x\n---\n",
				".codex/agents/a.toml": "[mcp_servers.db]\ncommand = \"db\"\n", ".gemini/agents/a.md": "---\nmcp_servers:\n  db:\n    command: db\n---\n",
			},
			prepare: track(".claude/agents/team.md"),
			says: []string{
				"wrap claude-code pw", "stays claude-code pw: git tracks", "stays claude-code flat: ", "!github", "odd.md", "faults []", "wrap codex db", "wrap gemini db",
			},
			values: map[string]string{own + " mcpServers/pw/args": `["--name","pw","--","npx","pw"]`},
			check: func(s *scratch) {
				content, _ := os.ReadFile(filepath.Join(s.home, own))
				if _, rest, _ := strings.Cut(text, "      env:"); !strings.HasSuffix(string(content), rest) || !strings.Contains(string(content), "  - pw:") {
					s.Errorf("the file has become\n%s", content)
				}
			},
		}})
	}
}

func TestPlugins(t *testing.T) {
	const installed = ".claude/plugins/installed_plugins.json"
	plugin := func(manifest string, more files) files {
		more[installed] = `{"plugins": {"pw@mk": [{"scope": "user", "installPath": "@HOME/cache/pw"}]}}`
		more[".claude/settings.json"] = `{"enabledPlugins": {"pw@mk": true}}`
		more["cache/pw/.claude-plugin/plugin.json"] = manifest
		more["cache/pw/.mcp.json"] = servers(`"browser": {"command": "pw", "env": {"KEY": "hunter2"}, "timeout": 9}, "far": {"type": "http", "url": "http://localhost/"}`)
		return more
	}
	const override = `{"command":"@SHIM","timeout":9,"type":"stdio","args":["follow","plugin:pw:browser","claude-code"]}`
	runScenarios(t, map[string]scenario{
		"is followed, and its twin is wrapped": {
			files:  plugin(`{"name": "pw"}`, files{claude: servers(`"mine": {"command": "pw"}`)}),
			says:   []string{"follow claude-code plugin:pw:browser", "wrap claude-code mine", "stays claude-code plugin:pw:far: it is remote"},
			values: map[string]string{claude + " mcpServers/plugin:pw:browser": override},
		},
		"stays outside, and so does its twin": {
			files: plugin(`{"name": "pw", "userConfig": {}}`, files{claude: servers(`"mine": {"command": "pw"}`)}),
			says:  []string{"plugin:pw:browser: its plugin has options", "stays claude-code mine: Claude Code would then also load plugin:pw:browser", "!wrap"},
		},
		"has a file that its client may reject": {
			files: plugin(`{"name": "pw"}`, files{}),
			prepare: func(s *scratch) {
				s.write(files{"cache/pw/.mcp.json": "// mine\n" + servers(`"browser": {"command": "pw"}`)})
			},
			says: []string{"plugin:pw:.mcp.json: that file is not plain JSON", "!follow"},
		},
		"has gone": {
			files: files{claude: servers(`"plugin:pw:browser": ` + override)}, says: []string{"remove claude-code plugin:pw:browser"},
		},
	})
}

func TestAnImportThatIsOverwrittenAtOnceFails(t *testing.T) {
	before := files{claude: servers(`"db": {"command": "db"}`), cursor: servers(`"db": {"command": "db"}`)}
	s := newScratch(t, before)
	s.write(files{".cursor/.mcp.json.123.mcpmux-tmp": "what a killed import has left"})
	plan, err := importer.Import(t.Context(), s.options)
	s.must(err)
	_, err = journal.Apply(s.layout, "import", plan.Changes)
	s.must(err)
	if left, _ := os.ReadDir(filepath.Join(s.home, ".cursor")); len(left) != 1 {
		t.Errorf("a draft is left: %v", left)
	}
	// One client writes its old copy back, and the other only adds to the new one.
	kept, _ := os.ReadFile(filepath.Join(s.home, cursor))
	s.write(files{claude: before[claude], cursor: string(kept) + "\n"})
	if err := journal.Verify(plan.Changes); err == nil || !strings.Contains(err.Error(), claude+" was overwritten at once") || strings.Contains(err.Error(), cursor) {
		t.Errorf("got %v", err)
	}
}
