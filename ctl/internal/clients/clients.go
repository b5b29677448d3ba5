// Package clients knows the MCP clients: where each keeps its servers, how it writes a
// command line, and which of its settings go by a server's name. It reads files and writes none.
package clients

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Client is one kind of MCP client: its places, and the shape of its entries.
type Client struct {
	// ID is its name on the command line.
	ID, Name string
	// WithholdsVariables says that a server gets only a part of the client's environment.
	WithholdsVariables bool
	// ScreensPackages says that it looks up the package behind npx or uvx in a list of malware.
	ScreensPackages bool

	aliases []string
	// userFiles are those that it may read. The first is the one to make if none exists.
	userFiles    func(Machine) []string
	projectFiles []string
	// key names the list of servers in a file.
	key string
	// shapes are those of its entries, if not the usual one. The first is for a new entry.
	shapes []shape
	// template holds what a new entry needs beside its command line.
	template string
	// splitsCommand says that "command" may hold a whole command line.
	splitsCommand bool
	// references finds its variables in a text, unless they are written as ${NAME}.
	references *regexp.Regexp
	// mergesKeys says that entries of one name in several files are merged key by key.
	mergesKeys bool
	// ruleFiles is nil for a client that keeps rules or switches where they cannot be read.
	ruleFiles func(m Machine, projects []string) []string
}

// A shape says where an entry has its command line.
type shape struct {
	// inside is the member that holds the others, if the entry itself does not.
	inside string
	// args is empty if the arguments follow the program in one list.
	program, args, env string
}

var usualShape = shape{program: "command", args: "args", env: "env"}

// The clients that other code tells apart.
var (
	ClaudeCode = &Client{
		ID: "claude-code", Name: "Claude Code", aliases: []string{"claude"},
		userFiles: func(m Machine) []string {
			return []string{join(cmp.Or(m.Getenv("CLAUDE_CONFIG_DIR"), m.Home), ".claude.json")}
		},
		projectFiles: []string{claudeProjectFile}, key: "mcpServers", template: `{"type":"stdio"}`, ruleFiles: Machine.claudeRuleFiles,
	}
	ClaudeDesktop = &Client{
		ID: "claude-desktop", Name: "Claude Desktop", aliases: []string{"desktop"}, WithholdsVariables: true, key: "mcpServers", references: noReference,
		userFiles: func(m Machine) []string {
			files := []string{join(m.appData(), "Claude/claude_desktop_config.json")}
			if m.OS != "windows" {
				return files
			}
			local := cmp.Or(m.Getenv("LOCALAPPDATA"), join(m.Home, "AppData/Local"))
			for _, installed := range glob(local, "Packages/Claude_*") {
				files = slices.Insert(files, 0, join(installed, "LocalCache/Roaming/Claude/claude_desktop_config.json"))
			}
			return files
		},
	}
	Cursor = &Client{
		ID: "cursor", Name: "Cursor", userFiles: inHome(".cursor/mcp.json"), projectFiles: []string{".cursor/mcp.json"},
		key: "mcpServers", splitsCommand: true,
	}
	VSCode = &Client{
		ID: "vscode", Name: "VS Code", aliases: []string{"vs-code", "code", "vscode-insiders"},
		userFiles: func(m Machine) (files []string) {
			for _, editor := range vscodeBuilds {
				user := join(m.appData(), editor+"/User")
				files = append(append(files, join(user, "mcp.json")), glob(user, "profiles/*/mcp.json")...)
			}
			return files
		},
		projectFiles: []string{".vscode/mcp.json"}, key: "servers", template: `{"type":"stdio"}`,
	}
	Codex = &Client{
		ID: "codex", Name: "Codex", WithholdsVariables: true, references: noReference,
		userFiles:    func(m Machine) []string { return []string{join(m.codexHome(), "config.toml")} },
		projectFiles: []string{".codex/config.toml"}, key: "mcp_servers", mergesKeys: true, ruleFiles: Machine.codexRuleFiles,
		// Otherwise Codex waits one second for the tools, and then goes on without them.
		template: `{"command":"","required":true}`,
	}
	Gemini = &Client{
		ID: "gemini", Name: "Gemini CLI", aliases: []string{"gemini-cli"}, WithholdsVariables: true, references: shellReference,
		userFiles:    func(m Machine) []string { return []string{join(m.geminiHome(), "settings.json")} },
		projectFiles: []string{".gemini/settings.json"}, key: "mcpServers", ruleFiles: Machine.geminiRuleFiles,
	}
	Windsurf = &Client{
		ID: "windsurf", Name: "Windsurf", aliases: []string{"devin"},
		userFiles:    inHome(".codeium/windsurf/mcp_config.json", ".config/devin/mcp_config.json"),
		projectFiles: []string{".devin/mcp_config.json", ".devin/mcp_config.local.json"}, key: "mcpServers", ruleFiles: Machine.windsurfRuleFiles,
	}
	OpenCode = &Client{
		ID: "opencode", Name: "OpenCode", references: bareReference,
		userFiles: func(m Machine) []string {
			return []string{join(m.xdgConfig(), "opencode/opencode.json"), join(m.xdgConfig(), "opencode/opencode.jsonc")}
		},
		projectFiles: []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"},
		key:          "mcp", shapes: []shape{{program: "command", env: "environment"}}, template: `{"type":"local"}`,
	}
	Copilot = &Client{
		ID: "copilot", Name: "Copilot CLI", aliases: []string{"copilot-cli"}, WithholdsVariables: true, references: shellReference,
		userFiles: func(m Machine) []string {
			return []string{join(m.copilotHome(), "mcp-config.json")}
		},
		projectFiles: []string{claudeProjectFile, ".github/mcp.json"}, key: "mcpServers", template: `{"type":"local","command":"","args":[],"tools":["*"]}`,
	}
)

// All lists the clients.
var All = []*Client{
	ClaudeCode, ClaudeDesktop, Cursor, VSCode, Codex, Gemini, Windsurf,
	{
		ID: "cline", Name: "Cline", key: "mcpServers",
		userFiles: func(m Machine) []string {
			data := cmp.Or(m.Getenv("CLINE_DATA_DIR"), join(cmp.Or(m.Getenv("CLINE_DIR"), join(m.Home, ".cline")), "data"))
			return append([]string{cmp.Or(m.Getenv("CLINE_MCP_SETTINGS_PATH"), join(data, "settings/cline_mcp_settings.json"))}, m.extensionFiles("saoudrizwan.claude-dev/settings/cline_mcp_settings.json")...)
		},
		shapes: []shape{usualShape, {inside: "transport", program: "command", args: "args", env: "env"}},
	},
	{
		ID: "roo", Name: "Roo Code", aliases: []string{"roo-code"}, projectFiles: []string{".roo/mcp.json"}, key: "mcpServers",
		userFiles: func(m Machine) []string {
			return m.extensionFiles("rooveterinaryinc.roo-cline/settings/mcp_settings.json")
		},
	},
	{
		ID: "zed", Name: "Zed", projectFiles: []string{".zed/settings.json"}, key: "context_servers", splitsCommand: true,
		userFiles: func(m Machine) []string {
			return []string{join(m.bySystem(m.xdgConfig()+"/zed", m.Home+"/.config/zed", m.appData()+"/Zed"), "settings.json")}
		},
		shapes: []shape{usualShape, {inside: "command", program: "path", args: "args", env: "env"}}, template: `{"command":"","args":[]}`,
	},
	OpenCode,
	{
		ID: "goose", Name: "Goose", key: "extensions", ScreensPackages: true,
		userFiles: func(m Machine) []string {
			if root := m.Getenv("GOOSE_PATH_ROOT"); root != "" {
				return []string{join(root, "config/config.yaml")}
			}
			return []string{join(m.bySystem(m.xdgConfig()+"/goose", m.xdgConfig()+"/goose", m.appData()+"/Block/goose/config"), "config.yaml")}
		},
		shapes: []shape{{program: "cmd", args: "args", env: "envs"}}, template: `{"enabled":true,"type":"stdio","name":"mcpmux","description":"","cmd":"","args":[]}`,
	},
	{ID: "kiro", Name: "Kiro", userFiles: inHome(".kiro/settings/mcp.json"), projectFiles: []string{".kiro/settings/mcp.json"}, key: "mcpServers"},
	Copilot,
}

// IDs lists the names that Named takes.
func IDs() []string {
	ids := make([]string, len(All))
	for i, client := range All {
		ids[i] = client.ID
	}
	return ids
}

// Named finds a client by the name that a user typed.
func Named(name string) (*Client, error) {
	id := strings.NewReplacer(" ", "-", "_", "-").Replace(strings.ToLower(name))
	for _, client := range All {
		if client.ID == id || slices.Contains(client.aliases, id) {
			return client, nil
		}
	}
	return nil, fmt.Errorf("there is no client %q; the clients are %s", name, strings.Join(IDs(), ", "))
}

func (c *Client) entryShapes() []shape {
	if c.shapes == nil {
		return []shape{usualShape}
	}
	return c.shapes
}

func (c *Client) newEntry() jsontext.Value { return jsontext.Value(cmp.Or(c.template, "{}")) }
