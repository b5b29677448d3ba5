//go:build clients && linux

package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

type obj = harness.Obj

var geminiLogin = obj{"security": obj{"auth": obj{"selectedType": "gemini-api-key"}}}

func mustImport(t *testing.T, h *harness.Home, want string, flags ...string) {
	t.Helper()
	if plan := h.MustCtl(append([]string{"import", "--yes"}, flags...)...); !strings.Contains(plan, want) {
		t.Fatalf("want %q in:\n%s", want, plan)
	}
}

// wantServed goes by the daemon's log, since a shim without a daemon would serve too.
func wantServed(t *testing.T, h *harness.Home, server string) {
	t.Helper()
	if !strings.Contains(h.Read(h.Layout.DaemonLog()), "msg=ready of="+server+" ") {
		t.Errorf("the daemon did not run %s", server)
	}
}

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

			mustImport(t, h, "Imported 1 server")
			if result := c.CallTool(t, box, Call{Server: "db", Tool: "whoami", Arguments: "{}"}); !strings.Contains(result, token) {
				t.Errorf("the server did not get its token: %s", result)
			}
			wantServed(t, h, "db")
			// By now the client may have rewritten its file.
			h.MustCtl("import", "--undo")
			if listed := c.Run(t, box, "mcp", "list"); !strings.Contains(listed, fake) || strings.Contains(listed, harness.Bin(t, "mcpmux")) {
				t.Errorf("after undo:\n%s", listed)
			}
		})
	}
}

// Each client has a rule that allows read, one that denies drop, a hook that blocks truncate, no rule for write, and a server that is off.
func TestAnImportChangesNoToolAndNoVerdict(t *testing.T) {
	hooks := func(event, matcher string) obj {
		return obj{"hooks": obj{event: []obj{{"matcher": matcher, "hooks": []obj{{"type": "command", "command": "echo stopped-by-the-hook >&2; exit 2"}}}}}}
	}
	for _, c := range []struct {
		Client
		configure func(h *harness.Home, db, off obj)
	}{
		{Claude, func(h *harness.Home, db, off obj) {
			h.Write("home/.claude.json", obj{"mcpServers": obj{"db": db, "off": off}, "projects": obj{h.Work: obj{"disabledMcpServers": []string{"off"}}}})
			h.Write("home/.claude/settings.json", hooks("PreToolUse", "mcp__db__truncate").With(obj{
				"permissions": obj{"defaultMode": "default", "allow": []string{"mcp__db__read_row", "mcp__db__truncate"}, "deny": []string{"mcp__db__drop"}},
			}))
		}},
		{Codex, func(h *harness.Home, db, off obj) {
			h.Write("home/.codex/config.toml", fmt.Sprintf(`[mcp_servers.db]
command = %q
args = %s
required = true
disabled_tools = ["drop"]
tools = { read_row.approval_mode = "approve", truncate.approval_mode = "approve" }

[mcp_servers.off]
command = %q
enabled = false
`, db["command"], harness.JSON(db["args"]), off["command"]))
			h.Write("home/.codex/hooks.json", hooks("PreToolUse", "mcp__db__truncate"))
		}},
		{Gemini, func(h *harness.Home, db, off obj) {
			h.Write("home/.gemini/settings.json", hooks("BeforeTool", "mcp_db_truncate").With(geminiLogin).With(obj{
				"mcpServers": obj{"db": db, "off": off}, "mcp": obj{"excluded": []string{"off"}},
			}))
			rule := "[[rule]]\nmcpName = 'db'\ntoolName = %q\ndecision = %q\npriority = 100\n"
			h.Write("home/.gemini/policies/db.toml", fmt.Sprintf(rule+rule+rule, "read_row", "allow", "truncate", "allow", "drop", "deny"))
		}},
	} {
		t.Run(c.Program, func(t *testing.T) {
			h := harness.New(t)
			box := Sandbox{Home: h.Dir, Dir: h.Work}
			db, off := h.Fake("db", "-tools", "read_row,drop,truncate,write_row"), h.Fake("off")
			c.configure(h, db.Entry(), off.Entry())
			observe := func(when string) (offered []tool) {
				for tool, want := range map[string]string{"read_row": "ran", "drop": "not offered", "truncate": "stopped by the hook", "write_row": "refused"} {
					calls := len(db.Received("tools/call"))
					result, tools, output := c.turn(t, box, Call{Tool: tool, Arguments: "{}"})
					verdict := "refused"
					switch {
					case len(db.Received("tools/call")) > calls:
						verdict, offered = "ran", tools
					case strings.Contains(result, "stopped-by-the-hook"):
						verdict = "stopped by the hook"
					case result == "" && want != verdict:
						// Gemini CLI does not offer a tool for which it would have to ask.
						verdict = "not offered"
					}
					if verdict != want {
						t.Errorf("%s the import %s is %s, not %s: %s\n%q\n%s", when, tool, verdict, want, result, names(tools), output)
					}
				}
				return offered
			}

			before := observe("before")
			mustImport(t, h, "Imported 2 servers")
			if after := observe("after"); !slices.Equal(before, after) {
				t.Errorf("the model is offered %q, and then %q, or with other definitions", names(before), names(after))
			}
			if wantServed(t, h, "db"); len(off.Starts()) > 0 {
				t.Error("the server that is off has run")
			}
		})
	}
}

func TestEachClientWorksWithAMergedServer(t *testing.T) {
	for _, client := range []Client{Claude, Codex, Gemini} {
		t.Run(client.Program, func(t *testing.T) {
			h := harness.New(t)
			name, servers := client.Program+"db", func(name string) obj { return obj{"mcpServers": obj{name: h.Fake(name).Entry()}} }
			h.Write("home/.claude.json", servers("claudedb"))
			h.Write("home/.gemini/settings.json", servers("geminidb").With(geminiLogin))
			h.Write("home/.codex/config.toml", fmt.Sprintf("[mcp_servers.codexdb]\ncommand = %q\n", harness.Build(t, "e2e/servers/fake")))
			mustImport(t, h, "Moved to mcpmux's config", "--merge")
			result, offered, output := client.turn(t, Sandbox{Home: h.Dir, Dir: h.Work}, Call{Server: "mcpmux", Tool: name + "__whoami", Arguments: "{}"})
			if all := strings.Join(names(offered), " "); !strings.Contains(result, "pid") || strings.Count(all, "db__whoami") != 1 {
				t.Errorf("want its own server alone, got %s from %s\n%s", result, all, output)
			}
		})
	}
}
