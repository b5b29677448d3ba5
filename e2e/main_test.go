//go:build unix

package e2e

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

type (
	obj     = harness.Obj
	options = harness.Options
)

const toolsChanged = "notifications/tools/list_changed"

func TestMain(m *testing.M) {
	// Most tests wait for the product's timers, not for a core. The command line still wins.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// newHome also makes the test parallel.
func newHome(t *testing.T) *harness.Home {
	t.Helper()
	t.Parallel()
	return harness.New(t)
}

// oneServer configures the fake server as "a".
func oneServer(h *harness.Home, keys obj, flags ...string) *harness.Fake {
	fake := h.Fake("a", flags...)
	h.Servers(obj{"a": fake.Entry(keys)})
	return fake
}

func inBothEras(t *testing.T, test func(t *testing.T, h *harness.Home, client options)) {
	t.Helper()
	t.Parallel()
	for _, era := range harness.Eras {
		t.Run(era, func(t *testing.T) { test(t, newHome(t), options{Version: era}) })
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func differ[T comparable](t *testing.T, what string, a, b T) {
	t.Helper()
	if a == b {
		t.Errorf("%s: both are %v", what, a)
	}
}

func contains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %.3000s", what, part, text)
		}
	}
}

func lacks(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("%s holds %q: %.600s", what, part, text[max(0, at-200):])
		}
	}
}

// fails wants an error whose message holds each part.
func fails(t *testing.T, reply harness.Message, parts ...string) {
	t.Helper()
	if !reply.Failed() {
		t.Errorf("wanted an error, got %s", reply)
		return
	}
	contains(t, "the error", reply.Text(), parts...)
}

// offers wants the session's tools, less gateway_status, to be exactly these.
func offers(t *testing.T, c *harness.Client, tools ...string) {
	t.Helper()
	got := slices.DeleteFunc(c.Tools(), func(name string) bool { return name == "gateway_status" })
	slices.Sort(got)
	slices.Sort(tools)
	if !slices.Equal(got, tools) {
		t.Errorf("tools: got %v, want %v", got, tools)
	}
}

// gatewayStatus returns a server's object in the text of gateway_status.
func gatewayStatus(c *harness.Client, server string) gjson.Result {
	return gjson.Get(c.MustCall("gateway_status", nil), `#(name=="`+server+`")`)
}

func instructions(c *harness.Client) string { return c.Opening.Get("result.instructions").Str }

// hold starts a call that waits at a gate, and returns its id once the server has it.
func hold(c *harness.Client, fake *harness.Fake, server, gate string) string {
	before := len(fake.Received("tools/call"))
	id := c.StartCall(server+"__hold", obj{"gate": gate})
	fake.Wait("tools/call", before+1)
	return id
}

// runs counts how often a tool was called at any instance.
func runs(fake *harness.Fake, tool string) int {
	return len(slices.DeleteFunc(fake.Received("tools/call"), func(r harness.Record) bool { return r.Get("params.name").Str != tool }))
}

func waitSessions(h *harness.Home, count int) harness.Status {
	return h.WaitStatus("the number of sessions to settle", func(s harness.Status) bool { return len(s.GetSessions()) == count })
}

func daemons(t *testing.T, h *harness.Home) []int {
	t.Helper()
	return h.PIDs(harness.Bin(t, "mcpmuxd"))
}
