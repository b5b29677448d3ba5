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
			box := pointAt(h, harness.Bin(t, "mcpmux"))

			// The first run finds no daemon, and the second finds the one that the first left.
			for _, call := range []Call{
				{Server: "mux", Tool: "files__read_text_file", Arguments: harness.JSON(harness.Obj{"path": file})},
				{Server: "mux", Tool: "modern__echo", Arguments: harness.JSON(harness.Obj{"text": content})},
			} {
				if result := client.CallTool(t, box, call); !strings.Contains(result, content) {
					t.Errorf("%s: want %s, got %s", call.Tool, content, result)
				}
			}
		})
	}
}

// With no user to ask these clients turn the question down, which they can say only in a retry.
func TestAModernClientAnswersALegacyServersQuestion(t *testing.T) {
	for _, client := range []Client{Claude, Codex} {
		t.Run(client.Program, func(t *testing.T) {
			h := harness.New(t)
			legacy := h.Fake("legacy")
			h.Servers(harness.Obj{"legacy": legacy.Entry()})
			tapped := h.Script("tapped-shim", fmt.Sprintf("tee -a '%s' | '%s'", h.Path("sent"), harness.Bin(t, "mcpmux")))
			result := client.CallTool(t, pointAt(h, tapped), Call{Server: "mux", Tool: "legacy__ask", Arguments: "{}"})
			if calls := legacy.Received("tools/call"); len(calls) != 1 || !strings.Contains(result, "action") {
				t.Errorf("want one call that ends with the client's action, got %v and %s", calls, result)
			}
			if sent := h.Read("sent"); !strings.Contains(sent, `"inputResponses"`) {
				t.Errorf("the client did not answer in a retry:\n%s", sent)
			}
		})
	}
}

// pointAt gives each client the shim as its server "mux".
func pointAt(h *harness.Home, shim string) Sandbox {
	servers := harness.Obj{"mcpServers": harness.Obj{"mux": harness.Obj{"command": shim}}}
	h.Write("home/.claude.json", servers)
	h.Write("home/.gemini/settings.json", servers.With(harness.Obj{"security": harness.Obj{"auth": harness.Obj{"selectedType": "gemini-api-key"}}}))
	h.Write("home/.codex/config.toml", fmt.Sprintf("[mcp_servers.mux]\ncommand = %q\nrequired = true\n", shim))
	return Sandbox{Home: h.Dir, Dir: h.Work}
}
