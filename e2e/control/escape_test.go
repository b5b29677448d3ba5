package control

import (
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// unruly would clear the screen, set the title, overwrite its line and reverse what follows.
const unruly = "MARK\x1b[2J\x1b]0;title\x07\r\b\u009b31m\u202e"

func TestServersTextCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	docs := h.Fake("docs", "-lists", offer(h, tool("echo", ""), tool("raw", "")), "-stderr", unruly)
	h.Servers(obj{
		"docs":   docs.Entry(pinned),
		"broken": h.Fake("broken", "-stderr", unruly, "-fail-until", "never").Entry(obj{"maxRestarts": 0}),
	})
	c := h.Connect(harness.Options{})
	c.WaitTool("docs__echo")
	h.WaitState("broken", "failed")
	check := func(shows bool, args ...string) {
		t.Helper()
		result := h.Ctl(args...)
		out := result.Stdout + result.Stderr
		if strings.ContainsAny(out, "\x1b\x07\r\b\u009b\u202e") {
			t.Errorf("mcpctl %q printed a control character: %q", args, out)
		}
		if shows && !strings.Contains(out, "MARK") {
			t.Errorf("mcpctl %q did not show the server's text: %q", args, out)
		}
	}

	odd := tool(unruly, unruly).With(obj{"inputSchema": obj{"type": "object", "properties": obj{unruly: obj{"type": unruly, "description": unruly}}}})
	offer(h, tool("echo", ""), tool("raw", ""), odd)
	h.MustCtl("restart", "docs")
	check(true, "tools")
	check(true, "status")
	check(true, "approve", "docs", "--yes")
	c.MustCall(served(c)[0], nil)
	for _, args := range [][]string{
		{"tools"}, {"tools", "docs"}, {"tools", "--json"}, {"status", "--json"}, {"events"}, {"logs", "docs"}, {"start", "broken"},
		{"call", "docs__echo", harness.JSON(obj{"text": unruly})},
		{"call", "docs__raw", harness.JSON(obj{"error": obj{"code": 1, "message": unruly}})},
	} {
		check(true, args...)
	}
	check(false, "doctor")
}
