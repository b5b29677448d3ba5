// Package control tests, through the built binaries, how a user sets mcpmux up: its
// commands, config, approvals and upgrades, and which tools the model gets to see.
package control

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

type obj = harness.Obj

var (
	searching   = harness.Options{Args: []string{"--search"}}
	passthrough = harness.Options{Args: []string{"--passthrough", "docs"}}
)

func tool(name, description string) obj {
	return obj{"name": name, "description": description, "inputSchema": obj{"type": "object"}}
}

// offer writes the file from which a fake started with -lists takes its tools.
func offer(h *harness.Home, tools ...obj) string { return h.Write("lists.json", obj{"tools": tools}) }

// served lists a session's tools, sorted and without the gateway's own.
func served(c *harness.Client) []string {
	tools := slices.DeleteFunc(c.Tools(), func(name string) bool { return name == "gateway_status" })
	slices.Sort(tools)
	return tools
}

func wantTools(t *testing.T, c *harness.Client, want ...string) {
	t.Helper()
	if got := served(c); !slices.Equal(got, want) {
		t.Fatalf("the tools are %v, want %v", got, want)
	}
}

func awaitTools(t *testing.T, c *harness.Client, want ...string) {
	t.Helper()
	harness.Eventually(t, "the tools "+strings.Join(want, ", "), func() bool { return slices.Equal(served(c), want) })
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// search returns the definitions that search_tools finds.
func search(c *harness.Client, arguments obj) gjson.Result {
	return gjson.Get(c.MustCall("search_tools", arguments), "tools")
}

func found(c *harness.Client, query string) []string {
	var names []string
	for _, definition := range search(c, obj{"query": query}).Array() {
		names = append(names, definition.Get("name").Str)
	}
	return names
}

// wantUnreachable tries every route to a tool of the server docs.
func wantUnreachable(t *testing.T, h *harness.Home, docs *harness.Fake, own string) {
	t.Helper()
	exposed, callsBefore := "docs__"+own, len(docs.Received("tools/call"))
	for _, era := range harness.Eras {
		for _, args := range [][]string{nil, {"--only", "docs"}, passthrough.Args, searching.Args} {
			c := h.Connect(harness.Options{Version: era, Args: args})
			if tools := c.Tools(); slices.Contains(tools, own) || slices.Contains(tools, exposed) {
				t.Errorf("%s %v lists %v", era, args, tools)
			}
			for _, name := range []string{own, exposed} {
				if !c.Call(name, nil).Failed() || !c.Call("call_tool", obj{"name": name}).Failed() {
					t.Errorf("%s %v could call %s", era, args, name)
				}
			}
			if slices.Equal(args, searching.Args) && slices.Contains(found(c, exposed), exposed) {
				t.Errorf("%s: search finds %s", era, exposed)
			}
			c.Close()
		}
	}
	if result := h.Ctl("call", exposed); result.Code == 0 {
		t.Errorf("mcpctl call %s succeeded: %s", exposed, result.Stdout)
	}
	if calls := docs.Received("tools/call"); len(calls) != callsBefore {
		t.Errorf("the server received %v", calls[callsBefore:])
	}
}
