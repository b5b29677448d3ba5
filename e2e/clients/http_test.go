//go:build clients && linux

package clients

import (
	"crypto/rand"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// pasteLines sets each client up with nothing but what mcpctl token create prints.
func pasteLines(t *testing.T, h *harness.Home, client Client) Sandbox {
	printed := h.MustCtl("token", "create", "client")
	section := func(title string) string {
		found := regexp.MustCompile(`(?m)^` + title + `.*\n((?:  .*\n)+)`).FindStringSubmatch(printed)
		if found == nil {
			t.Fatalf("there are no lines for %s in:\n%s", title, printed)
		}
		return strings.TrimSpace(found[1])
	}
	box := Sandbox{Home: h.Dir, Dir: h.Work}
	h.Write("home/.codex/config.toml", section("Codex")+"\n")
	h.Write("home/.gemini/settings.json", `{"security": {"auth": {"selectedType": "gemini-api-key"}}, `+section("Gemini CLI")[1:])
	if client.Program == Claude.Program {
		words := h.Run(h.Command("sh", "-c", `printf '%s\n' `+section("Claude Code"))).Stdout
		client.Run(t, box, strings.Split(strings.TrimSpace(words), "\n")[1:]...)
	}
	return box
}

func TestEachClientReadsAFileOverHTTP(t *testing.T) {
	for _, client := range []Client{Claude, Codex, Gemini} {
		t.Run(client.Program, func(t *testing.T) {
			h := harness.New(t)
			content := rand.Text()
			file := h.Write("work/note.txt", content)
			h.ServersOverHTTP(harness.Obj{"files": harness.NPMServer(t, "filesystem", h.Work), "legacy": h.Fake("legacy").Entry()})
			box := pasteLines(t, h, client)
			read := Call{Server: "mcpmux", Tool: "files__read_text_file", Arguments: harness.JSON(harness.Obj{"path": file})}
			if result := client.CallTool(t, box, read); !strings.Contains(result, content) {
				t.Errorf("want %s, got %s", content, result)
			}

			// The daemon is replaced after the client has listed its tools, and before it calls one.
			again := Call{Server: "mcpmux", Tool: "legacy__echo", Arguments: harness.JSON(harness.Obj{"text": content}), Before: func() {
				if restart := h.Ctl("restart"); restart.Code != 0 {
					t.Errorf("mcpctl restart: %+v", restart)
				}
			}}
			if result := client.CallTool(t, box, again); !strings.Contains(result, content) {
				t.Errorf("after a restart: want %s, got %s", content, result)
			}
		})
	}
}
