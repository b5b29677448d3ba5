package page

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// The configured db has a variable that only its client sets, and a wrapped server has its name.
func TestThePageLooksAtWhatSessionsHaveAndChangesTheOneServer(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	configured, wrapped := h.Fake("configured", "-tools", "whoami,echo"), h.Fake("wrapped", "-tools", "whoami,echo")
	h.Servers(harness.Obj{"db": configured.Entry(harness.Obj{"env": harness.Obj{"KEY": "${ONLY_IN_THE_CLIENT}"}})})
	h.Write("home/.claude.json", harness.Obj{"mcpServers": harness.Obj{"db": wrapped.Entry()}})
	h.MustCtl("import", "--yes")
	merged := h.Connect(harness.Options{Env: []string{"ONLY_IN_THE_CLIENT=1"}})
	own := h.Connect(harness.Options{Args: append([]string{"--name", "db", "--", wrapped.Path}, wrapped.Args...)})
	merged.MustCall("db__whoami", nil)
	own.MustCall("whoami", nil)

	printed := serve(t, h, "--no-open")
	origin, cookie := "http://"+printed.Host, ask(t, http.MethodGet, printed.String()).cookies[0]
	request := func(method, path string, query url.Values) string {
		return ask(t, method, origin+cookie.Path+path+"?"+query.Encode(), "Host", printed.Host, "Origin", origin, "Cookie", cookie.Name+"="+cookie.Value).body
	}
	harness.Eventually(t, "the configured server's tools", func() bool {
		return strings.Contains(request(http.MethodGet, "server", url.Values{"name": {"db"}}), "Hide echo")
	})
	if starts := configured.Starts(); len(starts) != 1 {
		t.Errorf("looking at the server has started it again: %v", starts)
	}

	if said := request(http.MethodPost, "do/hide", url.Values{"server": {"db@claude-code"}, "tool": {"echo"}}); !strings.Contains(said, "Hid echo.") {
		t.Fatal(said)
	}
	harness.Eventually(t, "the wrapped server's tool to go", func() bool { return len(own.Tools()) == 1 })
	merged.MustCall("db__echo", `{"text":"still here"}`)
}
