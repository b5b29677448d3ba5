package remote

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func setSecret(t *testing.T, h *harness.Home, name, value string) {
	t.Helper()
	cmd := h.Command("mcpctl", "secret", "set", name)
	cmd.Stdin = strings.NewReader(value + "\r\n")
	if result := h.Run(cmd); result.Code != 0 {
		t.Fatal(result.Output())
	}
}

func TestSecretsAndFilesReachServersAndNothingElse(t *testing.T) {
	t.Parallel()
	url := serve(t, newSDKServer().handler(sdk.StreamableHTTPOptions{Stateless: true}))
	h := harness.New(t)
	h.Servers(harness.Obj{
		"web":   harness.Obj{"url": url, "headers": harness.Obj{"X-Key": "${secret:key}"}},
		"local": h.Fake("local").Entry(harness.Obj{"env": harness.Obj{"TOKEN": "${file:" + h.Write("token", "hunter2-file\n") + "}"}}),
	})
	c := h.Connect(harness.Options{})
	c.WaitTool("local__whoami")
	if got := c.Whoami("local").Env["TOKEN"]; got != "hunter2-file" {
		t.Errorf("TOKEN is %q", got)
	}
	wantText(t, c.MustCall("gateway_status", nil), "mcpctl secret set key")

	for _, value := range []string{"hunter2-first", "hunter2-second"} {
		setSecret(t, h, "key", value)
		c.WaitTool("web__echo")
		wantText(t, c.MustCall("web__echo", nil), value)
	}
	doctor := h.Ctl("doctor", "--json").Output()
	wantText(t, doctor, "secrets.json")
	shown := doctor + h.MustCtl("secret", "list") + h.MustCtl("status", "--json") + c.MustCall("gateway_status", nil) + h.Read(h.Layout.DaemonLog())
	if strings.Contains(shown, "hunter2") {
		t.Errorf("a secret was shown:\n%s", shown)
	}

	h.MustCtl("secret", "rm", "key")
	wantText(t, h.WaitState("web", "withheld").GetLastError(), "mcpctl secret set key")
}

func TestTenantToolUsesEachSessionsOwnKey(t *testing.T) {
	t.Parallel()
	const tool = "get_tenant_context"
	reply := func(user string) string {
		return fmt.Sprintf(`{"tenants":[{"id":9007199254740993,"owner":%q,"timeZone":"Asia/Tokyo","rate":1.10}]}`, user)
	}
	platform := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, known := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer jwt-of-")
		if !known || r.URL.Path != "/tenants" {
			http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		_, _ = fmt.Fprint(w, reply(user))
	}))
	h := harness.New(t)
	block := harness.Obj{"tenantContext": harness.Obj{"baseUrl": platform, "path": "/tenants"}}
	connect := func(key string, options harness.Options) *harness.Client {
		options.Env = []string{"API_KEY=" + key}
		return h.Connect(options)
	}

	project := h.Project("cloned")
	h.Write("cloned/.mcp-mux.json", block)
	if unasked := connect("jwt-of-one", harness.Options{}); slices.Contains(unasked.Tools(), tool) {
		t.Error("the tool is listed without a tenantContext block")
	}
	if unapproved := connect("jwt-of-one", harness.Options{Dir: project}).Call(tool, nil); !unapproved.Failed() {
		t.Errorf("an unapproved block was used: %v", unapproved)
	}

	h.Config(block)
	h.MustCtl("reload")
	sessions := map[string]*harness.Client{
		"one": connect("jwt-of-one", harness.Options{}),
		"two": connect("jwt-of-two", harness.Options{Version: harness.Modern}),
	}
	calls := map[string]string{}
	for user, c := range sessions {
		c.WaitTool(tool)
		calls[user] = c.StartCall(tool, nil)
	}
	for user, c := range sessions {
		if got := c.Reply(calls[user]).Text(); got != reply(user) {
			t.Errorf("%s got %s", user, got)
		}
	}
	for key, want := range map[string]string{"": "no API key", "hunter2-stale": "refused the API key"} {
		got := connect(key, harness.Options{}).Call(tool, nil)
		if !got.Get("result.isError").Bool() || !strings.Contains(got.Text(), want) || strings.Contains(got.Raw, "hunter2") {
			t.Errorf("with key %q: %v", key, got)
		}
	}
}
