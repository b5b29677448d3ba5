//go:build unix

package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

// scratch makes a home with these files, in which HOME stands for its path. The current folder is ~/app.
func scratch(t *testing.T, files map[string]string) Machine {
	t.Helper()
	home := edit.Resolve(t.TempDir())
	t.Setenv("HOME", home)
	files["app/.git/HEAD"] = ""
	for name, content := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(content, "HOME", filepath.ToSlash(home))), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Machine{Home: home, Dir: filepath.Join(home, "app"), OS: "linux", Getenv: func(string) string { return "" }}
}

func TestScopesFindShimsServersAndFaults(t *testing.T) {
	m := scratch(t, map[string]string{
		".claude.json":         `{"mcpServers": {"gw": {"command": "HOME/gone/mcpmux"}}, "projects": {"HOME/app": {"mcpServers": {"a": {}}}, "HOME/deleted": {"mcpServers": {"b": {}}}}}`,
		".cursor/mcp.json":     `{"mcpServers": []}`,
		".codex/config.toml":   "[mcp_servers.db]\ncommand = 'C:\\bin\\mcpmux.exe'\nargs = ['--passthrough', 'db']",
		"app/.vscode/mcp.json": `{"servers": {"a": {}, "b": {}}}`,
	})
	var got []string
	for _, scope := range m.Scopes() {
		if scope.Err == nil && !scope.Doc.Original.Exists {
			continue
		}
		words := []string{scope.Client.ID, filepath.ToSlash(ui.Path(scope.File)) + strings.Repeat(" server", len(scope.Entries)-len(scope.Shims()))}
		for _, shim := range scope.Shims() {
			words = append(words, fmt.Sprintf("gateway=%v found=%v", shim.Gateway(), shim.Found()))
		}
		if scope.Err != nil {
			words = append(words, "unreadable")
		}
		got = append(got, strings.Join(words, " "))
	}
	want := `claude-code ~/.claude.json gateway=true found=false
claude-code ~/.claude.json server
cursor ~/.cursor/mcp.json unreadable
vscode ~/app/.vscode/mcp.json server server
codex ~/.codex/config.toml gateway=false found=false`
	if strings.Join(got, "\n") != want {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}
