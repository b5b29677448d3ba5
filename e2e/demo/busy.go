package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/internal/browser"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// busyConfig has a server of each mode, and one for doctor to find. Its argument is the demo server, as JSON.
const busyConfig = `{"servers": {
  "notes":   {"command": %[1]s},
  "db":      {"command": %[1]s, "args": ["db"], "recordCalls": true},
  "code":    {"command": %[1]s, "args": ["code"], "mode": "per-project"},
  "browser": {"command": %[1]s, "args": ["browser"], "mode": "per-session", "recordCalls": true},
  "tickets": {"command": %[1]s, "env": {"TOKEN": "${secret:tickets}"}}
}}`

var (
	busyClients = []struct{ name, project string }{
		{"editor", "shop"}, {"terminal", "shop"}, {"editor", "blog"}, {"terminal", "billing"}, {"desktop", "blog"}, {"editor", "billing"},
	}
	busyCalls = []struct {
		tool, argument, value string
		weight                int
	}{
		{"db__query", "sql", "select id, total from orders", 12}, {"db__query", "sql", "select * from order", 1},
		{"code__search", "text", "applyDiscount", 8}, {"notes__add", "text", "check the totals", 3}, {"browser__screenshot", "url", "/cart", 1},
	}
)

// showPage runs mcpctl ui until it is interrupted, while clients join one after another and keep calling.
func (s scratch) showPage(ctx context.Context, server string) error {
	command, err := json.Marshal(server)
	if err != nil {
		return err
	}
	if err := os.WriteFile(paths.Under(s.home).ConfigFile, fmt.Appendf(nil, busyConfig, command), 0o600); err != nil {
		return err
	}
	if err := s.mcpctl("start"); err != nil {
		return err
	}
	var clients sync.WaitGroup
	defer clients.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for n, c := range busyClients {
		dir := filepath.Join(s.home, c.project)
		if err := os.MkdirAll(filepath.Join(dir, ".git"), 0o700); err != nil {
			return err
		}
		clients.Go(func() {
			if !pause(ctx, time.Duration(n*n)*2*time.Second) {
				return
			}
			session, err := s.connect(ctx, c.name, dir)
			if err != nil {
				fmt.Fprintln(os.Stderr, "demo:", err)
				return
			}
			defer session.Close()
			for pause(ctx, rand.N(2*time.Second)) {
				callAny(ctx, session)
			}
		})
	}
	if err := s.serve(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// serve opens the browser itself, which needs the user's real environment.
func (s scratch) serve(ctx context.Context) error {
	cmd := s.command(ctx, "mcpctl", "ui", "--no-open")
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	fmt.Println("\n$ mcpctl ui")
	if err := cmd.Start(); err != nil {
		return err
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		fmt.Println(lines.Text())
		browser.Open(lines.Text())
	}
	return cmd.Wait()
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func callAny(ctx context.Context, session *client.Client) {
	var requests []mcp.CallToolRequest
	for _, c := range busyCalls {
		for range c.weight {
			requests = append(requests, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: c.tool, Arguments: map[string]string{c.argument: c.value}}})
		}
	}
	_, _ = session.CallTool(ctx, requests[rand.N(len(requests))]) // A failure is there to be seen on the page.
}
