//go:build clients && linux

package clients

import (
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// Each client writes its own config, with a server that needs a token from the client's environment.
func TestEachClientWorksWithWhatImportWrote(t *testing.T) {
	const token = "token-from-the-shell"
	fake := harness.Build(t, "e2e/servers/fake")
	for _, c := range []struct {
		Client
		add []string
	}{
		{Claude, []string{"--scope", "local", "db", "-e", "SEEN=${DB_TOKEN}", "--", fake}},
		{Codex, []string{"db", "--", fake}},
		{Gemini, []string{"--scope", "user", "--timeout", "900000", "db", fake, "-e", "SEEN=$DB_TOKEN"}},
	} {
		t.Run(c.Program, func(t *testing.T) {
			h := harness.New(t)
			box := Sandbox{Home: h.Dir, Dir: h.Work, Env: []string{"DB_TOKEN=" + token}}
			h.Write("home/.gemini/settings.json", "// Mine.\n"+`{"security": {"auth": {"selectedType": "gemini-api-key"}}}`)
			c.Run(t, box, append([]string{"mcp", "add"}, c.add...)...)
			if c.Program == Codex.Program {
				// Its command line has no flags for these.
				h.Write("home/.codex/config.toml", h.Read("home/.codex/config.toml")+"env_vars = [\"DB_TOKEN\"]\ntool_timeout_sec = 900\nstartup_timeout_sec = 90\n")
			}

			for _, way := range []struct {
				flag string
				call Call
			}{
				{"--keep-names=false", Call{Server: "mcpmux", Tool: "db__whoami", Arguments: "{}"}},
				{"--keep-names", Call{Server: "db", Tool: "whoami", Arguments: "{}"}},
			} {
				if plan := h.MustCtl("import", "--yes", way.flag); !strings.Contains(plan, "Imported 1 server") {
					t.Fatalf("%s:\n%s", way.flag, plan)
				}
				if result := c.CallTool(t, box, way.call); !strings.Contains(result, token) {
					t.Errorf("%s: the server did not get its token: %s", way.flag, result)
				}
				if status := h.Status(); len(status.Servers) == 0 {
					t.Errorf("%s: the call did not go through the daemon", way.flag)
				}
				// By now the client may have rewritten its file.
				h.MustCtl("import", "--undo")
			}
			if listed := c.Run(t, box, "mcp", "list"); !strings.Contains(listed, fake) || strings.Contains(listed, harness.Bin(t, "mcpmux")) {
				t.Errorf("after undo:\n%s", listed)
			}
		})
	}
}
