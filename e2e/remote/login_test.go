package remote

import (
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmux/mcpmux/e2e/harness"
	"github.com/mcpmux/mcpmux/e2e/servers/oauthtest"
	mcpmuxv1 "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// login runs mcpctl login, and plays the user at the address that it hands to the browser.
func login(t *testing.T, h *harness.Home, server string) string {
	t.Helper()
	cmd := h.Command("mcpctl", "login", server)
	cmd.Env = append(cmd.Env, "BROWSER="+h.Script("browser", `printf '%s\n' "$1" > "$0.opened"`))
	h.Write("browser.opened", "")
	ctl := h.Start(cmd)
	harness.Eventually(t, "the browser is opened", func() bool { return strings.HasSuffix(h.Read("browser.opened"), "\n") || ctl.Exited() })
	address := h.Read("browser.opened")
	wantText(t, oauthtest.Browse(t, strings.TrimSpace(address), true), "logged in")
	if code := ctl.Wait(); code != 0 {
		t.Fatalf("mcpctl login: status %d\n%s%s", code, ctl.Stdout(), ctl.Stderr())
	}
	wantText(t, ctl.Stdout(), address)
	return ctl.Stdout() + ctl.Stderr()
}

func TestLoginRefreshAndLogout(t *testing.T) {
	for name, stateless := range map[string]bool{"legacy server": false, "modern server": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			issuer := oauthtest.New(t, newSDKServer().handler(sdk.StreamableHTTPOptions{Stateless: stateless}))
			h := harness.New(t)
			h.Servers(harness.Obj{"web": harness.Obj{"url": issuer.Resource, "mode": "per-project"}})
			first := h.Connect(harness.Options{})
			const remedy = "mcpctl login web"
			wantLoginAskedFor := func() {
				t.Helper()
				h.WaitStatus("the server fails at once for want of a login", func(s harness.Status) bool {
					return slices.ContainsFunc(s.Instances("web"), func(row *mcpmuxv1.Server) bool {
						return row.GetState() == "failed" && row.GetRestarts() == 0 && strings.Contains(row.GetLastError(), remedy)
					})
				})
				wantText(t, first.MustCall("gateway_status", nil), remedy)
			}
			wantLoginAskedFor()
			second := h.Connect(harness.Options{Version: harness.Modern, Dir: h.Project("other")})
			wantText(t, second.MustCall("gateway_status", nil), remedy)

			shown := login(t, h, "web")
			sessions := []*harness.Client{first, second}
			callTogether := func() {
				t.Helper()
				var calls []string
				for i := range 8 {
					calls = append(calls, sessions[i%2].StartCall("web__echo", `{"region":"eu"}`))
				}
				for i, call := range calls {
					wantText(t, sessions[i%2].Reply(call).Text(), `{"region":"eu"}`)
				}
			}
			first.WaitTool("web__echo")
			second.WaitTool("web__echo")
			callTogether()
			for refreshes := 1; refreshes <= 2; refreshes++ {
				issuer.Expire()
				callTogether()
				if got := issuer.With(nil).Refreshes; got != refreshes {
					t.Fatalf("%d refreshes; want %d", got, refreshes)
				}
			}

			// The rotated refresh token was stored for the next daemon.
			h.MustCtl("restart")
			issuer.Expire()
			callTogether()

			issuer.Revoke()
			refused := first.Call("web__echo", nil).Text()
			wantText(t, refused, remedy)
			wantLoginAskedFor()
			shown += refused + login(t, h, "web")
			callTogether()

			shown += h.MustCtl("logout", "web")
			for _, c := range sessions {
				wantText(t, c.Call("web__echo", nil).Text(), remedy)
			}
			shown += h.Ctl("status", "--json").Output() + h.Read(h.Layout.DaemonLog()) + h.Read(h.Layout.ServerLog("web"))
			for _, token := range issuer.With(nil).Issued {
				if strings.Contains(shown, token) {
					t.Errorf("a token was shown:\n%s", shown)
				}
			}
		})
	}
}

func TestALoginBeforeTheDaemonRuns(t *testing.T) {
	t.Parallel()
	issuer := oauthtest.New(t, newSDKServer().handler(sdk.StreamableHTTPOptions{}))
	h := harness.New(t)
	h.Servers(harness.Obj{"web": harness.Obj{"url": issuer.Resource, "oauth": harness.Obj{"clientId": oauthtest.ClientID, "clientSecret": "${secret:client}"}}})
	setSecret(t, h, "client", oauthtest.ClientSecret)
	login(t, h, "web")
	if pid := h.DaemonPID(); pid != 0 {
		t.Errorf("the login started a daemon, pid %d", pid)
	}
	issuer.Expire()
	c := h.Connect(harness.Options{})
	c.WaitTool("web__echo")
	wantText(t, c.MustCall("web__echo", `{"n":1}`), `{"n":1}`)
}
