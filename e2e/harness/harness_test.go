package harness_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestClientAndFakeAgreeInEveryRevision(t *testing.T) {
	for _, revision := range harness.Revisions {
		t.Run(revision, func(t *testing.T) {
			h := harness.New(t)
			fake := h.Fake("direct", "-era", "both")
			c := h.Stdio(h.Command(fake.Path, fake.Args...), harness.Options{Version: revision})
			if opening := c.Handshake(); !strings.Contains(opening.Raw, revision) {
				t.Errorf("opened with %s", opening)
			}
			c.Listen()
			held := c.StartCall("hold", `{"gate":"g"}`)
			c.MustCall("add", `{"name":"late"}`)
			c.Next("notifications/tools/list_changed")
			if !slices.Contains(c.Tools(), "late") {
				t.Errorf("tools: %v", c.Tools())
			}
			c.MustRequest("tools/call", `{"_meta":{"progressToken":7},"name":"progress","arguments":{"count":3}}`)
			if got := len(c.Received("notifications/progress")); got != 3 {
				t.Errorf("%d progress reports, want 3", got)
			}
			if early := c.Replies(held); len(early) != 0 {
				t.Errorf("the held call ended early: %v", early)
			}
			h.Release("g")
			if got := c.Reply(held).Text(); got != "released" {
				t.Errorf("the held call gave %q", got)
			}
			if got := len(fake.Received("tools/call")); got != 3 {
				t.Errorf("the journal has %d calls, want 3", got)
			}
		})
	}
}

// The tests for orphans prove something only if these survive and are seen.
func TestStubbornProcessesAreFound(t *testing.T) {
	h := harness.New(t)
	fake := h.Fake("stubborn", "-stubborn", "-child")
	cmd := h.Command(fake.Path, fake.Args...)
	c := h.Stdio(cmd, harness.Options{})
	child := fake.Wait("fake/child", 1)[0].PID
	c.CloseStdin()
	h.Signal(c.PID(), syscall.SIGTERM)
	h.Signal(child, syscall.SIGTERM)
	fake.Wait("fake/term", 2)
	if got := fake.Running(); len(got) != 2 {
		t.Errorf("running: %v, want the server and its child", got)
	}
	h.Kill(child)
	c.Kill()
}
