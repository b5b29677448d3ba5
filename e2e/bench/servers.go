//go:build linux

package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const firstTool = "tool_0"

func benchServerName(i int) string { return fmt.Sprint("bench", i) }

// madeUpTools are each about as large as a modest real definition.
func madeUpTools(n int) []jsonrpc.Raw {
	tools := make([]jsonrpc.Raw, n)
	for i := range tools {
		tools[i] = jsonrpc.Raw(fmt.Sprintf(`{"name":"tool_%d","description":"Returns text of a given length, which lets a caller `+
			`see what a result of that size costs. It keeps no state and reads no file, so any number of callers may use it at once.",`+
			`"inputSchema":{"type":"object","properties":{"bytes":{"type":"integer","description":"How many bytes of text to return"},`+
			`"label":{"type":"string","description":"A note for the caller's own records, which the server ignores"}},"required":["bytes"]}}`, i))
	}
	return tools
}

// benchServers gives the entries of n benchmark servers that each list tools.
func (b *bench) benchServers(n int, tools []jsonrpc.Raw) (serverSet, error) {
	dir, err := os.MkdirTemp(b.scratch, "tools")
	if err != nil {
		return nil, err
	}
	file, servers := filepath.Join(dir, "tools.json"), serverSet{}
	for i := range n {
		servers[benchServerName(i)] = serverEntry{Command: filepath.Join(b.bin, "bench", "server"), Args: []string{file}}
	}
	return servers, os.WriteFile(file, jsonrpc.Array(tools).Bytes(), 0o600)
}

// realServer is a package in catalogs/package.json.
type realServer struct {
	name, pkg, program string
	args               []string
	// required are variables without which it will not start. Any value does.
	required []string
}

var realServers = []realServer{
	{name: "everything", pkg: "@modelcontextprotocol/server-everything", program: "mcp-server-everything"},
	{name: "filesystem", pkg: "@modelcontextprotocol/server-filesystem", program: "mcp-server-filesystem", args: []string{"."}},
	{name: "github", pkg: "@modelcontextprotocol/server-github", program: "mcp-server-github"},
	{name: "gitlab", pkg: "@modelcontextprotocol/server-gitlab", program: "mcp-server-gitlab", required: []string{"GITLAB_PERSONAL_ACCESS_TOKEN"}},
	{name: "maps", pkg: "@modelcontextprotocol/server-google-maps", program: "mcp-server-google-maps", required: []string{"GOOGLE_MAPS_API_KEY"}},
	{name: "memory", pkg: "@modelcontextprotocol/server-memory", program: "mcp-server-memory"},
	{name: "playwright", pkg: "@playwright/mcp", program: "playwright-mcp"},
	{name: "slack", pkg: "@modelcontextprotocol/server-slack", program: "mcp-server-slack", required: []string{"SLACK_BOT_TOKEN", "SLACK_TEAM_ID"}},
	{name: "thinking", pkg: "@modelcontextprotocol/server-sequential-thinking", program: "mcp-server-sequential-thinking"},
	{name: "kubernetes", pkg: "mcp-server-kubernetes", program: "mcp-server-kubernetes"},
	{name: "notion", pkg: "@notionhq/notion-mcp-server", program: "notion-mcp-server"},
}

var quietAndOffline = map[string]string{
	"DO_NOT_TRACK": "1", "ENABLE_TELEMETRY": "false", "npm_config_offline": "true", "npm_config_update_notifier": "false",
}

// realEntries are written as users write them, with npx, which finds each package installed in its folder.
func (b *bench) realEntries(servers []realServer, keepNpx bool) (serverSet, error) {
	entries := serverSet{}
	for _, s := range servers {
		if _, err := os.Stat(filepath.Join(b.catalogs, "node_modules", s.pkg)); err != nil {
			return nil, fmt.Errorf("%s is not installed; run npm ci in %s", s.pkg, b.catalogs)
		}
		env := maps.Clone(quietAndOffline)
		for _, name := range s.required {
			env[name] = "placeholder"
		}
		entries[s.name] = serverEntry{"npx", append([]string{"-y", s.pkg}, s.args...), env, b.catalogs, keepNpx}
	}
	return entries, nil
}
