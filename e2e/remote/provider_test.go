package remote

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func startProvider(t *testing.T, h *harness.Home) (issuer string) {
	if _, err := os.Stat(harness.Repo("e2e", "remote", "node_modules")); err != nil {
		harness.Missing(t, "%v; run make e2e/remote/node_modules", err)
	}
	provider := h.Start(h.Command(harness.Node(t), harness.Repo("e2e", "remote", "testdata", "provider.js")))
	return printed(t, provider, "issuer=", ";")
}

// audience asks the provider whom a token is good for. One that is not valid has none.
func audience(t *testing.T, issuer, token string) string {
	var answer struct {
		Audience string `json:"aud"`
	}
	response, err := http.PostForm(strings.Replace(issuer, "//", "//resource:resource-secret@", 1)+"/token/introspection", url.Values{"token": {token}})
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		err = json.UnmarshalRead(response.Body, &answer)
	}
	if err != nil {
		t.Errorf("introspection: %v", err)
	}
	return answer.Audience
}

func TestLoginAtARealAuthorizationServer(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	issuer, tools := startProvider(t, h), newSDKServer().handler(sdk.StreamableHTTPOptions{})
	var accepted, expired atomic.Value
	resource := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		self := "http://" + r.Host + "/mcp"
		switch token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
		case r.URL.Path != "/mcp":
			_, _ = fmt.Fprintf(w, `{"resource":%q,"authorization_servers":[%q],"scopes_supported":["tools"]}`, self, issuer)
		case token == expired.Load() || audience(t, issuer, token) != self:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			accepted.Store(token)
			tools.ServeHTTP(w, r)
		}
	})) + "/mcp"
	h.Servers(harness.Obj{"web": harness.Obj{"url": resource}})
	login(t, h, "web")
	c := h.Connect(harness.Options{})
	c.WaitTool("web__echo")
	// The provider rotates refresh tokens, and ends the login if one is used twice.
	for range 3 {
		expired.Store(accepted.Load())
		wantText(t, c.MustCall("web__echo", `{"n":1}`), `{"n":1}`)
	}

	if result := h.Ctl("logout", "web"); result.Code != 0 || strings.Contains(result.Output(), "stay valid") {
		t.Errorf("logout: %s", result.Output())
	}
	if still := audience(t, issuer, accepted.Load().(string)); still != "" {
		t.Errorf("after the logout the token is still good for %s", still)
	}
}
