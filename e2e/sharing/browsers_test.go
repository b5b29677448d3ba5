//go:build linux

package sharing

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// offlineChromium returns a program that starts Chromium with no way to any host but loopback.
func offlineChromium(t *testing.T, h *harness.Home) string {
	t.Helper()
	flags := `--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync ` +
		`'--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'`
	if os.Geteuid() == 0 {
		flags += " --no-sandbox"
	}
	return h.Script("chromium", fmt.Sprintf(`exec '%s' %s "$@"`, harness.Need(t, "chromium"), flags))
}

func TestTwoSessionsInOneFolderBothGetABrowser(t *testing.T) {
	for _, server := range []struct{ program, open, look, profiles string }{
		{"playwright-mcp", "browser_navigate", "browser_snapshot", ".cache/ms-playwright-mcp/*"},
		{"chrome-devtools-mcp", "new_page", "list_pages", ".cache/chrome-devtools-mcp/chrome-profile"},
	} {
		t.Run(server.program, func(t *testing.T) {
			h := harness.New(t)
			site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if name := r.FormValue("login"); name != "" {
					http.SetCookie(w, &http.Cookie{Name: "user", Value: name})
				}
				_, _ = fmt.Fprintf(w, "<title>cookies [%s]</title>", r.Header.Get("Cookie"))
			}))
			defer site.Close()
			h.Servers(obj{"web": obj{
				"command": harness.NodeModule(t, ".bin", server.program), "args": []string{"--headless", "--executable-path", offlineChromium(t, h)},
				"env": obj{"CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS": "1", "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1"},
			}})
			project := h.Project("project")
			open := func(c *harness.Client, query string) string {
				return c.MustCall("web__"+server.open, obj{"url": site.URL + query})
			}

			first := h.Connect(options{Dir: project})
			first.WaitTool("web__" + server.open)
			open(first, "/?login=first")
			locks, _ := filepath.Glob(filepath.Join(h.Dir, server.profiles, "SingletonLock"))
			harness.Equal(t, "profiles of the user that are open", len(locks), 1)

			second := h.Connect(options{Dir: project})
			second.WaitTool("web__" + server.open)
			harness.Contains(t, "the second session's page", open(second, "/?login=second"), "cookies []")
			harness.Contains(t, "the first session's page", open(first, "/"), "cookies [user=first]")
			for _, upset := range []func(){func() { h.MustCtl("restart") }, func() { h.Kill(h.DaemonPID()) }} {
				upset()
				second.Tools()
				harness.Contains(t, "the second session's page under the next daemon", second.MustCall("web__"+server.look, nil), "login=second")
				harness.Contains(t, "its login", open(second, "/?login=second"), "cookies [user=second]")
				first.Tools()
				harness.Contains(t, "the first session's login", open(first, "/"), "cookies [user=first]")
			}

			temporary := func() int {
				entries, _ := os.ReadDir(h.Layout.State("profiles"))
				return len(entries)
			}
			harness.Equal(t, "temporary profiles", temporary(), 1)

			// The user's profile comes free, and is not for a session that began without it.
			first.Close()
			h.MustCtl("stop")
			harness.Fails(t, second.Call("web__"+server.open, obj{"url": site.URL}), "state is gone")
			harness.Contains(t, "the second session's page in a new browser", open(second, "/"), "cookies []")
			harness.Equal(t, "temporary profiles", temporary(), 1)
			second.Close()
			harness.Eventually(t, "the temporary profile to be removed", func() bool { return temporary() == 0 })
		})
	}
}
