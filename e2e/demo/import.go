package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

const sessions = 4

type clientConfig struct {
	Servers map[string]entry `json:"mcpServers"`
}

type entry struct {
	Command string   `json:"command"`
	Args    []string `json:"args,omitempty"`
}

// showImport gives Claude Code three servers, imports them, and opens sessions as that client would.
func (s scratch) showImport(ctx context.Context, nodeModules string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	program := func(name string) string { return filepath.Join(nodeModules, ".bin", "mcp-server-"+name) }
	config := clientConfig{map[string]entry{
		"memory":   {Command: program("memory")},
		"files":    {Command: program("filesystem"), Args: []string{"."}},
		"thinking": {Command: program("sequential-thinking")},
	}}
	file, project := filepath.Join(s.home, ".claude.json"), filepath.Join(s.home, "app")
	content, err := json.Marshal(config)
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(file, content, 0o600), os.MkdirAll(filepath.Join(project, ".git"), 0o700)); err != nil {
		return err
	}
	fmt.Println("\nIn a scratch home, Claude Code has three real servers.")
	if err := s.mcpctl("import", "--yes"); err != nil {
		return err
	}
	if content, err = os.ReadFile(file); err != nil {
		return err
	}
	if err := json.Unmarshal(content, &config); err != nil {
		return err
	}

	fmt.Printf("\n%d sessions start those entries, and each calls two of the servers.\n", sessions)
	for n := range sessions {
		for _, use := range [][2]string{{"memory", "read_graph"}, {"files", "list_allowed_directories"}, {"thinking", ""}} {
			server, tool := use[0], use[1]
			session, err := s.connect(ctx, "claude-code", project, config.Servers[server].Args...)
			if err != nil {
				return err
			}
			defer session.Close()
			if tool == "" {
				continue
			}
			result, err := session.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: struct{}{}}})
			if err != nil {
				return fmt.Errorf("calling %s: %w", tool, err)
			}
			if result.IsError || len(result.Content) == 0 {
				return fmt.Errorf("calling %s: %v", tool, result.Content)
			}
			fmt.Printf("  session %d  %-6s  %s\n", n+1, server, strings.Join(strings.Fields(mcp.GetTextFromContent(result.Content[0])), " "))
		}
	}
	fmt.Printf("\nWithout mcpmux, that takes %d server processes. COPIES says how many run now.\n", sessions*len(config.Servers))
	return s.mcpctl("status")
}
