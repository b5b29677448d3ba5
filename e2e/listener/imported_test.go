package listener

import (
	"net/http"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestATokenGetsAnImportedServerOnlyByName(t *testing.T) {
	t.Parallel()
	h, _, all := serve(t)
	early := h.Token("early", "--only", "a,memory")
	h.Write("home/.claude.json", obj{"mcpServers": obj{
		"memory": h.Fake("memory").Entry(obj{"env": obj{"KEY": "hunter2"}}),
		"asks":   h.Fake("asks").Entry(obj{"env": obj{"KEY": "${ONLY_IN_THE_CLIENT}"}}),
	}})
	h.MustCtl("import", "--yes")
	named := h.Token("named", "--only", "a,memory")

	for endpoint, tool := range map[string]string{"": "memory__whoami", "memory": "whoami"} {
		at := named
		if endpoint != "" {
			at = named.At(endpoint)
		}
		c := connect(t, at, "2025-11-25")
		if got := c.post(c.callLine(tool, obj{})); !strings.Contains(got.Raw, "hunter2") {
			t.Errorf("%s at %s: %s", tool, at.URL, got.Raw)
		}
	}
	for _, other := range []caller{connect(t, all, "2025-11-25"), connect(t, early, "2025-11-25")} {
		if listed := other.post(other.line("tools/list", obj{})); strings.Contains(listed.Raw, "memory__") {
			t.Errorf("a token that was made before the import has gained its tools")
		}
		(caller{t: t, Endpoint: other.At("memory")}).want(http.StatusNotFound, http.MethodPost, initializeLine("2025-11-25"))
	}
	for _, name := range []string{"nobody", "memory@claude-code"} {
		(caller{t: t, Endpoint: all.At(name)}).want(http.StatusNotFound, http.MethodPost, initializeLine("2025-11-25"))
		modern := connect(t, all.At(name), harness.Modern)
		modern.want(http.StatusNotFound, http.MethodPost, modern.line("tools/list", obj{}))
	}
	if strings.Contains(h.Read(h.Layout.State("access-tokens.json")), "hunter2") {
		t.Error("the token holds a copy of the server's secret")
	}
	if made := h.Ctl("token", "create", "late", "--only", "asks"); made.Code != 1 || !strings.Contains(made.Stderr, "needs ${ONLY_IN_THE_CLIENT}") {
		t.Errorf("a token for a server that only its client can start: %+v", made)
	}
}
