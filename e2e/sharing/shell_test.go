//go:build linux

package sharing

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestAShellKeepsItsBrowserPage(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<title>The shop</title>") }))
	defer site.Close()
	h.Write("home/.claude.json", obj{"mcpServers": obj{"pw": obj{
		"command": harness.NodeModule(t, ".bin", "playwright-mcp"), "args": []string{"--headless", "--executable-path", offlineChromium(t, h)},
	}}})
	h.MustCtl("import", "--yes")
	h.Env = append(h.Env, "TMPDIR="+h.Mkdir("tmp"))
	if alone := h.Ctl("call", "pw__browser_snapshot"); !strings.Contains(alone.Stdout, "about:blank") || !strings.Contains(alone.Stderr, "--session NAME") {
		t.Errorf("a call without a session: %+v", alone)
	}

	h.Env = append(h.Env, "MCPMUX_SESSION=web")
	defer h.Ctl("call", "--end")
	h.MustCtl("call", "pw__browser_navigate", "url="+site.URL)
	if page := h.MustCtl("call", "pw__browser_snapshot"); !strings.Contains(page, "The shop") {
		t.Errorf("the next command sees:\n%s", page)
	}
	h.MustCtl("restart")
	if page := h.MustCtl("call", "pw__browser_snapshot"); !strings.Contains(page, "The shop") {
		t.Errorf("after a restart of the daemon it sees:\n%s", page)
	}
	shot := h.MustCtl("call", "pw__browser_take_screenshot")
	if file := regexp.MustCompile(`(?m)^/.*mcpctl-image-.*$`).FindString(shot); file == "" || !strings.HasPrefix(h.Read(file), "\x89PNG") {
		t.Errorf("no image was saved:\n%s", shot)
	}
}
