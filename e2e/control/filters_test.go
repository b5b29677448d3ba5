package control

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestHiddenToolHasNoRoute(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	docs := h.Fake("docs", "-tools", "read_page,read_secret,list,drop")
	h.Servers(obj{"docs": docs.Entry(obj{"includeTools": []string{"read_*", "list"}, "excludeTools": []string{"*secret"}})})
	c := h.Connect(harness.Options{})
	awaitTools(t, c, "docs__list", "docs__read_page")
	wantTools(t, h.Connect(passthrough), "list", "read_page")
	wantUnreachable(t, h, docs, "read_secret")
	wantUnreachable(t, h, docs, "drop")
	c.MustCall("docs__read_page", nil)
	h.Connect(searching).MustCall("call_tool", obj{"name": "docs__read_page"})
}

// Some servers run a request whether or not it has an id.
func TestHiddenToolIsNotReachedByACallWithoutAnID(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	docs := h.Fake("docs", "-tools", "read,drop")
	h.Servers(obj{"docs": docs.Entry(obj{"excludeTools": []string{"drop"}})})
	c := h.Connect(passthrough)
	c.MustCall("read", nil)
	c.Notify("tools/call", harness.CallParams("drop", nil))
	c.MustCall("read", nil)
	if calls := docs.Received("tools/call"); len(calls) != 2 {
		t.Errorf("the server got %v", calls)
	}
}

// A call may be a session's first request, and may come before any catalog.
func TestFilterHoldsWhileTheServerStarts(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	docs := h.Fake("docs", "-start-gate", "start")
	h.Servers(obj{"docs": docs.Entry(obj{"excludeTools": []string{"echo"}})})
	c := h.Shim(harness.Options{Version: harness.Modern, Args: passthrough.Args})
	id := c.StartCall("echo", nil)
	h.WaitStatus("the session", func(s harness.Status) bool { return len(s.GetSessions()) == 1 })
	h.Release("start")
	if reply := c.Reply(id); !reply.Failed() || len(docs.Received("tools/call")) > 0 {
		t.Fatalf("the hidden tool was called: %v", reply)
	}
}

func TestFilterCoversToolsAddedLater(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Servers(obj{"docs": h.Fake("docs", "-tools", "add").Entry(obj{"excludeTools": []string{"drop_*"}})})
	c := h.Connect(harness.Options{})
	c.WaitTool("docs__add")
	c.MustCall("docs__add", obj{"name": "drop_table"})
	c.MustCall("docs__add", obj{"name": "select"})
	awaitTools(t, c, "docs__add", "docs__select")
}

func TestSavedFilterAppliesWithoutARestart(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	docs := h.Fake("docs", "-tools", "read,write")
	h.Servers(obj{"docs": docs.Entry()})
	c, searcher := h.Connect(harness.Options{}), h.Connect(searching)
	c.WaitTool("docs__write")
	if names := found(searcher, "write"); !slices.Equal(names, []string{"docs__write"}) {
		t.Fatalf("search found %v", names)
	}
	h.Servers(obj{"docs": docs.Entry(obj{"excludeTools": []string{"write"}})})
	c.Next("notifications/tools/list_changed")
	awaitTools(t, c, "docs__read")
	harness.Eventually(t, "search to lose the tool", func() bool { return len(found(searcher, "write")) == 0 })
	if reply := c.Call("docs__write", nil); !reply.Failed() {
		t.Errorf("the hidden tool answered %v", reply)
	}
	h.Servers(obj{"docs": docs.Entry(obj{"includeTools": []string{}})})
	awaitTools(t, c)
	if starts := docs.Starts(); len(starts) != 1 {
		t.Errorf("the server started as %v", starts)
	}
}

func TestStatusNamesPatternsThatMatchNothing(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Servers(obj{"docs": h.Fake("docs", "-tools", "read_page,delete").Entry(
		obj{"includeTools": []string{"read_*", "lsit"}, "excludeTools": []string{"delte*"}})})
	h.Connect(harness.Options{}).WaitTool("docs__read_page")
	status := h.MustCtl("status")
	wantText(t, status, "lsit", "delte*")
	if strings.Contains(status, "read_*") {
		t.Errorf("a pattern that matches is reported:\n%s", status)
	}
}

func TestToolsShowsWhatSessionsPay(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	lists := offer(h, tool("read", strings.Repeat("word ", 100)), tool("drop", strings.Repeat("word ", 1000)))
	h.Servers(obj{"docs": h.Fake("docs", "-lists", lists).Entry(obj{"excludeTools": []string{"drop"}})})
	c := h.Connect(harness.Options{})
	c.WaitTool("docs__read")
	size := len(c.MustRequest("tools/list", nil).Get(`result.tools.#(name=="docs__read")`).Raw)
	cost := gjson.Get(h.MustCtl("tools", "--json"), "servers.0")
	if cost.Get("bytes").Int() != int64(size) || cost.Get("withheld.0.ownName").Str != "drop" {
		t.Errorf("a session gets %d bytes, and mcpctl tools says %s", size, cost)
	}
	wantText(t, h.MustCtl("tools"), fmt.Sprint("~", (size+3)/4), "estimate")
}

func TestDoctorWarnsOfAClientsLimits(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	long := strings.Repeat("n", 56)
	tools := []obj{tool(long, "")}
	for i := range 110 {
		tools = append(tools, tool(fmt.Sprint("tool", i), ""))
	}
	h.Servers(obj{"docs": h.Fake("docs", "-lists", offer(h, tools...)).Entry()})
	h.Connect(harness.Options{Name: "Visual Studio Code"}).WaitTool("docs__tool0")
	if out := h.Ctl("doctor").Stdout; strings.Contains(out, "--search") {
		t.Errorf("doctor warns of a cap that is not passed:\n%s", out)
	}
	h.Connect(harness.Options{Name: "Windsurf"}).WaitTool("docs__tool0")
	h.Connect(harness.Options{Name: "cursor-vscode"}).WaitTool("docs__tool0")
	wantText(t, h.Ctl("doctor").Stdout, "Windsurf", "100", "112", "--search", "maxNameLength")
}
