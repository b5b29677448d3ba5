//go:build linux

package page

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// runScript runs a script of this folder in a scratch home, with what rig.js expects in its environment.
func runScript(tb testing.TB, h *harness.Home, args ...string) string {
	tb.Helper()
	if _, err := os.Stat("node_modules/playwright-core"); err != nil {
		harness.Missing(tb, "%v; run make e2e/page/node_modules", err)
	}
	cmd := h.Command(harness.Node(tb), args...)
	cmd.Dir = harness.Repo("e2e", "page")
	cmd.Env = append(cmd.Env, "TMPDIR="+h.Mkdir("tmp"), "CHROMIUM="+harness.Need(tb, "chromium"),
		"BIN="+filepath.Dir(harness.Bin(tb, "mcpctl")), "FAKE="+harness.Build(tb, "e2e/servers/fake"),
		"EVERYTHING="+harness.NodeModule(tb, "@modelcontextprotocol", "server-everything", "dist", "index.js"))
	output, err := cmd.CombinedOutput()
	if err != nil {
		tb.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func TestEveryScreenInChromium(t *testing.T) {
	t.Log("\n" + runScript(t, harness.New(t), "--test-reporter=spec", "screens.js"))
}

func TestTryByKeyboardWithNoClient(t *testing.T) {
	t.Parallel()
	runScript(t, harness.New(t), "--test-reporter=spec", "keyboard.js")
}

// Run it with -v -benchtime 1x.
func BenchmarkScreens(b *testing.B) {
	for b.Loop() {
		b.Log("\n" + runScript(b, harness.New(b), "timing.js", "1000000"))
	}
}
