//go:build clients && linux

package clients

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestEachClientReadsAFileThroughTheGateway(t *testing.T) {
	for _, client := range []Client{Claude, Codex, Gemini} {
		t.Run(client.Program, func(t *testing.T) {
			h := harness.New(t)
			content := rand.Text()
			file := h.Write("work/note.txt", content)
			h.Servers(harness.Obj{
				"files":  harness.NPMServer(t, "filesystem", h.Work),
				"modern": h.Fake("modern", "-era", "modern").Entry(),
			})
			shim := harness.Bin(t, "mcpmux")
			servers := harness.Obj{"mcpServers": harness.Obj{"mux": harness.Obj{"command": shim}}}
			h.Write("home/.claude.json", servers)
			h.Write("home/.gemini/settings.json", servers.With(harness.Obj{"security": harness.Obj{"auth": harness.Obj{"selectedType": "gemini-api-key"}}}))
			h.Write("home/.codex/config.toml", fmt.Sprintf("[mcp_servers.mux]\ncommand = %q\nrequired = true\n", shim))

			// The first run finds no daemon, and the second finds the one that the first left.
			for _, call := range []Call{
				{Server: "mux", Tool: "files__read_text_file", Arguments: harness.JSON(harness.Obj{"path": file})},
				{Server: "mux", Tool: "modern__echo", Arguments: harness.JSON(harness.Obj{"text": content})},
			} {
				if result := client.CallTool(t, Sandbox{Home: h.Dir, Dir: h.Work}, call); !strings.Contains(result, content) {
					t.Errorf("%s: want %s, got %s", call.Tool, content, result)
				}
			}
		})
	}
}
