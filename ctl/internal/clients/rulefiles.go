package clients

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

// inProjects returns the files that match in a folder of each project.
func inProjects(projects []string, folder string, patterns ...string) (files []string) {
	for _, project := range projects {
		files = append(files, glob(join(project, folder), patterns...)...)
	}
	return files
}

func (m Machine) claudeManagedFiles() []string {
	return glob(m.managed("etc/claude-code", "Library/Application Support/ClaudeCode", "Program Files/ClaudeCode"), "managed-settings.json", "managed-settings.d/*.json")
}

func (m Machine) claudeSettingsFiles(projects []string) []string {
	return slices.Concat(glob(m.claudeHome(), "settings.json", "remote-settings.json"), inProjects(projects, ".claude", "settings.json", "settings.local.json"), m.claudeManagedFiles())
}

func (m Machine) claudeRuleFiles(projects []string) []string {
	prompts := []string{"agents/*.md", "agents/*/*.md", "commands/*.md", "commands/*/*.md", "skills/*/SKILL.md"}
	return slices.Concat(m.claudeSettingsFiles(projects), inProjects(projects, ".claude", prompts...),
		glob(m.claudeHome(), append(prompts, "plugins/cache/*/*/*/hooks/hooks.json")...))
}

func (m Machine) codexManaged() string {
	return m.managed("etc/codex", "etc/codex", "ProgramData/OpenAI/Codex")
}

func (m Machine) codexRuleFiles(projects []string) []string {
	patterns := []string{"*.toml", "hooks.json", "agents/*.toml"}
	return slices.Concat(glob(m.codexHome(), patterns...), inProjects(projects, ".codex", patterns...), glob(m.codexManaged(), patterns...))
}

const geminiSwitchesFile = "mcp-server-enablement.json"

func (m Machine) geminiRuleFiles(projects []string) []string {
	return m.geminiFiles(projects, "settings.json", geminiSwitchesFile, "policies/*.toml", "agents/*.md", "extensions/*/hooks/hooks.json", "extensions/*/policies/*.toml")
}

func (m Machine) geminiFiles(projects []string, patterns ...string) []string {
	managed := m.managed("etc/gemini-cli", "Library/Application Support/GeminiCli", "ProgramData/gemini-cli")
	return slices.Concat(glob(m.geminiHome(), patterns...), inProjects(projects, ".gemini", patterns...), glob(managed, patterns...))
}

func (m Machine) windsurfRuleFiles(projects []string) []string {
	return slices.Concat(glob(m.Home, ".codeium/windsurf/hooks.json", ".config/devin/config.json"), inProjects(projects, ".", ".windsurf/hooks.json", ".devin/*.json"))
}

func (m Machine) copilotSettingsFiles(projects []string) []string {
	managed := m.managed("etc/github-copilot", "Library/Application Support/GitHubCopilot", "Program Files/GitHubCopilot")
	return slices.Concat(glob(m.copilotHome(), "*settings.json", "config.json"), inProjects(projects, ".github/copilot", "settings*.json"), glob(managed, "managed-settings.json"))
}

// settingsIn returns what a settings file holds. One that does not parse holds nothing, for its client either.
func settingsIn(file string) gjson.Result {
	if doc, err := edit.Open(file); err == nil && filepath.Ext(file) != ".md" {
		return gjson.ParseBytes(doc.Get())
	}
	return gjson.Result{}
}

// CommandRules allow or deny a client's servers by their command lines, which the shim would hide.
type CommandRules []commandRule

type commandRule struct {
	file string
	// denied is nil for a list of the only commands that are allowed.
	denied []string
}

// CommandRules returns those of a client.
func (m Machine) CommandRules(client *Client, projects []string) (rules CommandRules) {
	switch client {
	case ClaudeCode:
		return claudeCommandRules(m.claudeSettingsFiles(projects))
	case Copilot, VSCode:
		return claudeCommandRules(m.copilotSettingsFiles(projects))
	case Codex:
		for _, file := range glob(m.codexManaged(), "requirements.toml") {
			if settingsIn(file).Get(Codex.key).Exists() {
				rules = append(rules, commandRule{file: file})
			}
		}
	}
	return rules
}

func claudeCommandRules(files []string) (rules CommandRules) {
	for _, file := range files {
		settings := settingsIn(file)
		if len(settings.Get("allowedMcpServers.#.serverCommand").Array()) > 0 {
			rules = append(rules, commandRule{file: file})
		}
		for _, line := range settings.Get("deniedMcpServers.#.serverCommand").Array() {
			rule := commandRule{file: file, denied: []string{}}
			for _, word := range line.Array() {
				rule.denied = append(rule.denied, word.String())
			}
			rules = append(rules, rule)
		}
	}
	return rules
}

// Obstacle names the rule that would judge an entry differently behind the shim, if there is one.
func (rules CommandRules) Obstacle(e *Entry) string {
	mayEqual := func(a, b string) bool { return a == b || holdsVariable(a) || holdsVariable(b) }
	for _, rule := range rules {
		if rule.denied == nil || slices.EqualFunc(rule.denied, e.Served(), mayEqual) {
			return fmt.Sprintf("a rule in %s goes by its command line", ui.Path(rule.file))
		}
	}
	return ""
}

// Sandbox says so if a client runs inside a sandbox, where the shim is missing or the daemon would lead out.
func (m Machine) Sandbox(client *Client, projects []string) string {
	const reason = "%s has %s run in a sandbox, which mcpmux is not in"
	isOn := func(value string) bool { return !slices.Contains([]string{"", "0", "false", "off"}, value) }
	if client == Gemini && isOn(m.Getenv("GEMINI_SANDBOX")) {
		return fmt.Sprintf(reason, "GEMINI_SANDBOX", client.Name)
	}
	var files []string
	switch client {
	case Gemini:
		files = m.geminiFiles(projects, "settings.json")
	case Copilot:
		files = m.copilotSettingsFiles(projects)
	case VSCode:
		files = append(glob(m.appData(), "Code*/User/settings.json", "Code*/User/profiles/*/settings.json"), inProjects(projects, ".vscode", "settings.json")...)
	}
	for _, file := range files {
		settings := settingsIn(file)
		// Each has one switch for its sandbox, and one for whether servers run in it, which is on unless it is set.
		sandbox, servers := settings.Get("sandbox.enabled"), settings.Get("sandbox.sandboxMcpServers")
		switch client {
		case VSCode:
			sandbox, servers = settings.Get(gjson.Escape("chat.agent.sandbox.enabled")), settings.Get(gjson.Escape("chat.agent.sandbox.mcpServers"))
		case Gemini:
			sandbox, servers = settings.Get("tools.sandbox"), settings.Get("tools.sandbox.enabled")
		}
		if (isOn(sandbox.String()) || !sandbox.Exists() && servers.Type == gjson.True) && servers.Type != gjson.False {
			return fmt.Sprintf(reason, ui.Path(file), client.Name)
		}
	}
	return ""
}
