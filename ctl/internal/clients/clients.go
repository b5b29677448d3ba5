// Package clients knows the MCP clients: where each keeps its servers, what its entries
// mean in mcpmux's terms, and how it is pointed at the shim. It reads files and writes none.
package clients

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Passing says how much of its environment a client gives to the servers that it starts.
type Passing int

// The ways of passing the environment.
const (
	PassesAll        Passing = iota
	PassesNoSecrets          // all but token-like names, unless the entry asks for them
	PassesOnlyListed         // the basics, and what the entry lists
	PassesOnlyBasics
)

// Client is one kind of MCP client.
type Client struct {
	// ID is its name on the command line.
	ID, Name string
	Passing  Passing
	// Editor says that it starts a user-level server outside the open project, and
	// that it keeps switches for servers and tools in a database of its own.
	Editor bool

	aliases     []string
	userFile    func(Machine) string
	projectFile string
	key         string
	// typed says that its entries spell out "type": "stdio".
	typed bool
	// ownKeys are keys of an entry that concern the client alone.
	ownKeys []string
}

// The clients.
var (
	ClaudeCode = &Client{
		ID: "claude-code", Name: "Claude Code", aliases: []string{"claude"},
		key: "mcpServers", projectFile: ".mcp.json", typed: true, ownKeys: []string{"alwaysLoad"},
		userFile: func(m Machine) string {
			return filepath.Join(cmp.Or(m.Getenv("CLAUDE_CONFIG_DIR"), m.Home), ".claude.json")
		},
	}
	ClaudeDesktop = &Client{
		ID: "claude-desktop", Name: "Claude Desktop", aliases: []string{"desktop"}, Passing: PassesOnlyBasics, key: "mcpServers",
		userFile: func(m Machine) string { return filepath.Join(m.appData(), "Claude", "claude_desktop_config.json") },
	}
	Cursor = &Client{
		ID: "cursor", Name: "Cursor", Editor: true, key: "mcpServers", projectFile: ".cursor/mcp.json",
		userFile: func(m Machine) string { return filepath.Join(m.Home, ".cursor", "mcp.json") },
	}
	VSCode = &Client{
		ID: "vscode", Name: "VS Code", aliases: []string{"vs-code", "code"}, Editor: true,
		key: "servers", projectFile: ".vscode/mcp.json", typed: true, ownKeys: []string{"gallery", "version"},
		userFile: func(m Machine) string { return filepath.Join(m.appData(), "Code", "User", "mcp.json") },
	}
	Codex = &Client{
		ID: "codex", Name: "Codex", Passing: PassesOnlyListed, key: "mcp_servers", projectFile: ".codex/config.toml",
		ownKeys: []string{"required", "supports_parallel_tool_calls", "default_tools_approval_mode", "tools"},
		userFile: func(m Machine) string {
			return filepath.Join(cmp.Or(m.Getenv("CODEX_HOME"), filepath.Join(m.Home, ".codex")), "config.toml")
		},
	}
	Gemini = &Client{
		ID: "gemini", Name: "Gemini CLI", aliases: []string{"gemini-cli"}, Passing: PassesNoSecrets,
		key: "mcpServers", projectFile: ".gemini/settings.json", ownKeys: []string{"trust"},
		userFile: func(m Machine) string {
			return filepath.Join(cmp.Or(m.Getenv("GEMINI_CLI_HOME"), m.Home), ".gemini", "settings.json")
		},
	}
	Windsurf = &Client{
		ID: "windsurf", Name: "Windsurf", key: "mcpServers", ownKeys: []string{"registry"},
		userFile: func(m Machine) string { return filepath.Join(m.Home, ".codeium", "windsurf", "mcp_config.json") },
	}

	// All is in the order in which clients get to keep a contested name.
	All = []*Client{ClaudeCode, ClaudeDesktop, Cursor, VSCode, Codex, Gemini, Windsurf}
)

// KnowsProjects reports whether the client works in a project's folder.
func (c *Client) KnowsProjects() bool { return c.projectFile != "" }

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

// Machine holds what decides where the clients' files are.
type Machine struct {
	// Home is the home folder, and Dir the current one.
	Home, Dir string
	OS        string
	Getenv    func(string) string
}

// Here describes the machine as this process sees it.
func Here() (Machine, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Machine{}, fmt.Errorf("finding the home folder: %w", err)
	}
	dir, err := os.Getwd()
	if err != nil {
		return Machine{}, fmt.Errorf("finding the current folder: %w", err)
	}
	return Machine{Home: home, Dir: dir, OS: runtime.GOOS, Getenv: os.Getenv}, nil
}

func (m Machine) appData() string {
	switch m.OS {
	case "darwin":
		return filepath.Join(m.Home, "Library", "Application Support")
	case "windows":
		return cmp.Or(m.Getenv("APPDATA"), filepath.Join(m.Home, "AppData", "Roaming"))
	}
	return cmp.Or(m.Getenv("XDG_CONFIG_HOME"), filepath.Join(m.Home, ".config"))
}
