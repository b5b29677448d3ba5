//go:build unix

package manual

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmux/mcpmux/e2e/harness"
	"github.com/mcpmux/mcpmux/e2e/servers/oauthtest"
	"github.com/mcpmux/mcpmux/internal/config"
)

// claudeConfig is the client's config with which every page starts.
const claudeConfig = `{"mcpServers": {
  "memory": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-memory"]},
  "files": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem", "."]},
  "thinking": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-sequential-thinking"]}
}}
`

// programs stand in for those that would reach the network or change the machine. Other tests run the real ones.
var programs = map[string]string{
	// It runs the real server, which must not write into the checkout.
	"npx": `[ "$1" = -y ] && shift
package=$1; shift
MEMORY_FILE_PATH=${MEMORY_FILE_PATH:-$HOME/memory.jsonl} exec node REPO/e2e/node_modules/"$package"/dist/index.js "$@"`,
	"npm":  `case "$*" in "install -g "*mcpmux* | "uninstall -g mcpmux"*) ;; *) exit 1 ;; esac`,
	"make": `PATH=TEST_PATH exec make --no-print-directory -C REPO -n "$@" >/dev/null`,
	// The machine's own service manager is out of reach.
	"systemctl": "exit 1",
	// It follows the redirects of a login to which the user agrees.
	"browser": `exec node -e 'fetch(process.argv[1]).catch(() => {})' "$1" >/dev/null 2>&1`,
}

func newUser(t *testing.T) *user {
	h := harness.New(t)
	harness.NodeModule(t)
	h.Work = h.Project(filepath.Join(h.Dir, "src", "app"))
	h.Write(filepath.Join(h.Work, "README.md"), "# App\n")
	h.Write(filepath.Join(h.Dir, ".claude.json"), claudeConfig)
	filled := strings.NewReplacer("REPO", config.ShellWord(harness.Repo()), "TEST_PATH", config.ShellWord(os.Getenv("PATH")))
	for name, script := range programs {
		h.Script(filepath.Join("stand-ins", name), filled.Replace(script))
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("an example reaches for %s", r.Host)
		w.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(proxy.Close)
	binaries := filepath.Dir(harness.Bin(t, "mcpctl"))
	h.Env = append(h.Env,
		"PATH="+strings.Join([]string{h.Path("stand-ins"), binaries, filepath.Dir(harness.Node(t)), "/usr/bin", "/bin"}, ":"),
		"BROWSER="+h.Path("stand-ins/browser"), "HTTPS_PROXY="+proxy.URL, "SHELL_STATE="+h.Write("shell-state", ""))

	// Each pair is a name in the pages and what stands for it here.
	pairs := [][2]string{
		{"/home/you", h.Dir},
		{"https://tracker.example.com/mcp", oauthtest.New(t, tracker()).Resource},
		{"127.0.0.1:7411", h.FreeAddress()},
	}
	var forth, back []string
	for _, pair := range pairs {
		forth, back = append(forth, pair[0], pair[1]), append(back, pair[1], pair[0])
	}
	return &user{t: t, home: h, standIns: strings.NewReplacer(forth...), asShown: strings.NewReplacer(back...)}
}

// tracker is a remote server with one tool.
func tracker() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "tracker", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "list_issues"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "No open issues."}}}, nil, nil
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}
