//go:build clients && linux

package clients

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// A pair is two homes with one client, of which the second has imported. Whatever is done to both, the model must be offered the same.
type pair struct {
	*testing.T
	client Client
	homes  [2]*harness.Home
	server string
}

func newPair(t *testing.T, client Client) pair {
	t.Parallel()
	p := pair{T: t, client: client, homes: [2]*harness.Home{harness.New(t), harness.New(t)}}
	// Its one tool has its first argument for a name, and says how it was started.
	p.server = p.homes[0].Script("server", fmt.Sprintf(`echo "$* K=$K ROOT=$CLAUDE_PLUGIN_ROOT DATA=$CLAUDE_PLUGIN_DATA in $PWD" >>"$HOME/starts"; exec '%s' -tools "$1"`,
		harness.Build(t, "e2e/servers/fake")))
	return p
}

func (p pair) box(h *harness.Home, dir string) Sandbox {
	return Sandbox{Home: h.Dir, Dir: h.Mkdir(dir), Env: []string{"SET=v", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_API_KEY=dummy"}}
}

func (p pair) each(do func(h *harness.Home)) {
	for _, h := range p.homes {
		do(h)
	}
}

// run runs the client's own command in both, with @ROOT for the folder that holds the home.
func (p pair) run(dir, line string) {
	p.each(func(h *harness.Home) {
		p.client.Run(p, p.box(h, dir), strings.Fields(strings.ReplaceAll(line, "@ROOT", h.Root))...)
	})
}

var complaint = regexp.MustCompile(`mcpmux|mcpctl|MCP issues|already registered|MCP.*(failed|Error)`)

// compare wants the same tools, among them just these of the test's, from servers that were started alike.
func (p pair) compare(when, dir string, want ...string) {
	p.Helper()
	var seen [2]string
	for n, h := range p.homes {
		h.Write("home/starts", "")
		h.MustCtl("stop")
		if err := os.RemoveAll(h.Layout.State("catalogs")); err != nil {
			p.Fatal(err)
		}
		_, offered, output := p.client.turn(p, p.box(h, dir), Call{Tool: "none", Arguments: "{}"})
		own := slices.DeleteFunc(names(offered), func(name string) bool { return !strings.Contains(name, "probe") })
		if slices.Sort(own); !slices.Equal(own, want) || complaint.MatchString(output) {
			p.Errorf("%s, home %d is offered %q, not %q\n%s", when, n, own, want, output)
		}
		starts := slices.Compact(slices.Sorted(strings.Lines(h.Read("home/starts"))))
		seen[n] = strings.ReplaceAll(fmt.Sprintf("%q\n%s", slices.Sorted(slices.Values(names(offered))), strings.Join(starts, "")), h.Root, "")
	}
	if seen[0] != seen[1] {
		p.Errorf("%s, the client has\n%s\nand after the import\n%s", when, seen[0], seen[1])
	}
}

func (p pair) wantNoFailure(dir string) {
	p.Helper()
	if listed := p.client.Run(p, p.box(p.homes[1], dir), "mcp", "list"); strings.Contains(listed, "Failed") || strings.Contains(listed, "Disconnected") || !strings.Contains(listed, "Connected") {
		p.Errorf("an override without a plugin shows as:\n%s", listed)
	}
}

func (p pair) undo() {
	for p.homes[1].Ctl("import", "--undo").Code == 0 {
		p.Log("an import is undone")
	}
	if plan := p.homes[1].Ctl("import", "--undo").Output(); strings.Contains(plan, "still start mcpmux") {
		p.Error(plan)
	}
}

func TestClaudeCodeGetsTheSameFromItsPlugins(t *testing.T) {
	p := newPair(t, Claude)
	release := func(version, tool string) {
		p.each(func(h *harness.Home) {
			h.Write("market/.claude-plugin/marketplace.json", obj{"name": "mk", "owner": obj{"name": "test"}, "plugins": []obj{{"name": "pw", "source": "./pw"}, {"name": "opt", "source": "./opt"}}})
			h.Write("market/pw/.claude-plugin/plugin.json", obj{"name": "pw", "version": version, "mcpServers": obj{"twin": obj{"command": p.server, "args": []string{"probe_twin"}}}})
			h.Write("market/pw/.mcp.json", obj{"browser": obj{
				"command": p.server, "env": obj{"K": "${SET}"}, "args": []string{tool, "${CLAUDE_PLUGIN_ROOT}/a", "${CLAUDE_PLUGIN_DATA}", "${UNSET:-d}", "${CLAUDE_PROJECT_DIR}"},
			}})
			h.Write("market/opt/.claude-plugin/plugin.json", obj{
				"name": "opt", "version": version, "mcpServers": obj{"s": obj{"command": p.server, "args": []string{"probe_opt"}}},
				"userConfig": obj{"level": obj{"type": "string", "title": "Level", "description": "Any", "default": "1"}},
			})
		})
	}
	release("1.0.0", "probe_one")
	p.each(func(h *harness.Home) {
		trusted := obj{"hasTrustDialogAccepted": true}
		h.Write("home/.claude.json", obj{
			"mcpServers": obj{"mine": obj{"command": p.server, "args": []string{"probe_twin"}, "env": obj{"K": "mine"}}, "other": obj{"command": p.server, "args": []string{"probe_opt"}}},
			"projects":   obj{h.Work: trusted, h.Project("off"): trusted, h.Project("alone"): trusted.With(obj{"disabledMcpServers": []string{"mine", "plugin:pw:browser"}})},
		})
	})
	p.run("work", "plugin marketplace add @ROOT/market")
	p.run("work", "plugin install pw@mk")
	p.run("work", "plugin install opt@mk")
	p.run("off", "plugin disable pw@mk --scope local")
	imported := p.homes[1]
	if report := imported.Ctl("doctor").Stdout; !strings.Contains(report, "plugin:pw:browser") || !strings.Contains(report, "plugin:opt:s") {
		t.Errorf("doctor does not name the plugins' servers:\n%s", report)
	}
	mustImport(t, imported, "Imported 3 servers")

	const mine, other = "mcp__mine__probe_twin", "mcp__other__probe_opt"
	p.compare("as imported", "work", mine, other, "mcp__plugin_pw_browser__probe_one")
	wantServed(t, imported, "plugin:pw:browser")
	if got := imported.Ctl("call", "plugin:pw:browser__probe_one"); got.Code != 1 || !strings.Contains(got.Stderr, "needs ${SET}") {
		t.Errorf("a call without the plugin's variable: %+v", got)
	}
	p.compare("where it is disabled", "off", mine, other)
	p.wantNoFailure("off")
	p.compare("where its twin and its other server are off", "alone", other, "mcp__plugin_pw_twin__probe_twin")
	p.each(func(h *harness.Home) {
		h.Write("clone/.claude/settings.json", obj{"enabledPlugins": obj{"pw@mk": false}})
	})
	p.compare("where a project that is not trusted disables it", "clone", mine, other)
	p.compare("below where it is disabled", "off/sub", mine, other)
	p.run("work", "plugin disable pw@mk --scope user")
	p.each(func(h *harness.Home) {
		h.Write("clone/.claude/settings.json", obj{"enabledPlugins": obj{"pw@mk": true}})
	})
	p.compare("where only a project that is not trusted enables it", "clone", mine, other, "mcp__plugin_pw_browser__probe_one")
	p.run("work", "plugin enable pw@mk --scope user")
	release("2.0.0", "probe_two")
	p.run("work", "plugin update pw@mk")
	p.compare("after an update", "work", mine, other, "mcp__plugin_pw_browser__probe_two")
	p.run("work", "plugin uninstall pw@mk")
	p.compare("once it is removed", "work", mine, other)
	p.wantNoFailure("work")
	p.run("work", "plugin install pw@mk")
	p.undo()
	p.compare("after undo", "work", mine, other, "mcp__plugin_pw_browser__probe_two")
}

func TestClaudeCodeGetsTheSameFromASubagent(t *testing.T) {
	p := newPair(t, Claude)
	p.each(func(h *harness.Home) {
		h.Write("home/.claude/agents/tester.md", fmt.Sprintf("---\nname: tester\ndescription: Tests\nmcpServers:\n  - pw:\n      type: stdio\n      command: %s\n      args: [probe_agent]\n  - absent\n---\nYou test.\n", p.server))
		h.Write("home/.claude/settings.json", obj{"agent": "tester"})
	})
	mustImport(t, p.homes[1], "Imported 1 server")
	p.compare("as imported", "work", "mcp__pw__probe_agent")
	wantServed(t, p.homes[1], "pw")
}

func TestCodexGetsTheSameFromItsPlugins(t *testing.T) {
	p := newPair(t, Codex)
	release := func(version, tools string) {
		p.each(func(h *harness.Home) {
			h.Mkdir("home/.codex")
			h.Write("market/.agents/plugins/marketplace.json", obj{"name": "mk", "plugins": []obj{{"name": "pw", "source": obj{"source": "local", "path": "./pw"}}}})
			h.Write("market/pw/.codex-plugin/plugin.json", obj{"name": "pw", "version": version})
			h.Write("market/pw/.mcp.json", obj{"mcpServers": obj{"browser": obj{
				"command": p.server, "args": []string{tools, "${SET}"}, "cwd": ".", "env": obj{"K": "k"}, "env_vars": []string{"SET"}, "required": true,
			}}})
		})
	}
	configure := func(from, to string) {
		p.each(func(h *harness.Home) {
			h.Write("home/.codex/config.toml", strings.Replace(h.Read("home/.codex/config.toml"), from, strings.ReplaceAll(to, "@ROOT", h.Root), 1))
		})
	}
	release("1.9.0", "probe_one,probe_drop")
	p.run("work", "plugin marketplace add @ROOT/market")
	p.run("work", "plugin add pw@mk")
	configure("enabled = true\n", `enabled = true

[plugins."pw@mk".mcp_servers.browser]
disabled_tools = ["probe_drop"]
tools.probe_one.approval_mode = "approve"

[projects."@ROOT/off"]
trust_level = "trusted"
`)
	p.each(func(h *harness.Home) {
		h.Write(h.Project("off")+"/.codex/config.toml", "[plugins.\"pw@mk\"]\nenabled = false\n")
	})
	imported := p.homes[1]
	mustImport(t, imported, "Imported 1 server")

	p.compare("as imported", "work", "mcp__browserprobe_one")
	wantServed(t, imported, "browser")
	p.each(func(h *harness.Home) {
		if result := Codex.CallTool(t, p.box(h, "work"), Call{Tool: "probe_one", Arguments: "{}"}); !strings.Contains(result, "pid") {
			t.Errorf("the tool that is approved for the plugin did not run: %s", result)
		}
	})
	p.compare("where it is disabled", "off")
	release("1.10.0", "probe_two,probe_drop")
	p.run("work", "plugin add pw@mk")
	p.compare("after an update", "work", "mcp__browserprobe_two")
	configure("enabled = true", "enabled = false")
	p.compare("once it is disabled", "work")
	configure("enabled = false", "enabled = true")
	configure(`disabled_tools = ["probe_drop"]`, `disabled_tools = []`)
	mustImport(t, imported, "Imported 1 server")
	p.compare("with other rules, imported again", "work", "mcp__browserprobe_drop", "mcp__browserprobe_two")
	p.run("work", "plugin remove pw@mk")
	p.compare("once it is removed", "work")
	p.run("work", "plugin add pw@mk")
	p.undo()
	p.compare("after undo", "work", "mcp__browserprobe_drop", "mcp__browserprobe_two")
}

func TestGeminiGetsTheSameFromItsExtensions(t *testing.T) {
	p := newPair(t, Gemini)
	release := func(version, tools string) {
		p.each(func(h *harness.Home) {
			h.Write("source/gemini-extension.json", obj{"name": "pw", "version": version, "mcpServers": obj{"browser": obj{
				"command": p.server, "args": []string{tools, "${extensionPath}${/}a", "${workspacePath}"}, "cwd": "${extensionPath}",
				"env": obj{"K": "${SET}"}, "excludeTools": []string{"probe_drop"},
			}}})
		})
	}
	release("1.0.0", "probe_one,probe_drop")
	p.each(func(h *harness.Home) {
		h.Write("home/.gemini/settings.json", geminiLogin)
		h.Write("home/.gemini/policies/all.toml", "[[rule]]\nmcpName = 'browser'\ntoolName = '*'\ndecision = 'allow'\npriority = 100\n")
	})
	p.run("work", "extensions install @ROOT/source --consent")
	p.run("off", "extensions disable pw --scope workspace")
	imported := p.homes[1]
	mustImport(t, imported, "Imported 1 server")

	p.compare("as imported", "work", "mcp_browser_probe_one")
	wantServed(t, imported, "browser")
	p.compare("where it is disabled", "off")
	p.wantNoFailure("off")
	release("2.0.0", "probe_two,probe_drop")
	// Its own update asks for consent on a terminal.
	p.each(func(h *harness.Home) {
		h.Write("home/.gemini/extensions/pw/gemini-extension.json", h.Read("source/gemini-extension.json"))
	})
	p.compare("after an update", "work", "mcp_browser_probe_two")
	p.run("work", "extensions uninstall pw")
	p.compare("once it is removed", "work")
	p.run("work", "extensions install @ROOT/source --consent")
	p.undo()
	p.compare("after undo", "work", "mcp_browser_probe_two")
}
