package control

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestSearchReturnsWholeDefinitions(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	const schema = `{"type":"object","properties":{"postalCode":{"maximum":9007199254740993}}}`
	lists := offer(h, tool("listOpenIssues", "Shows tickets"), tool("close_issue", "Ends a ticket"),
		obj{"name": "forecast", "description": "Predicts rain", "inputSchema": json.RawMessage(schema), "x-extra": true})
	h.Servers(obj{"docs": h.Fake("docs", "-lists", lists).Entry()})
	plain := h.Connect(harness.Options{})
	plain.WaitTool("docs__forecast")
	listed := plain.MustRequest("tools/list", nil).Get(`result.tools.#(name=="docs__forecast")`).Raw
	wantText(t, listed, schema, "x-extra")
	for _, era := range harness.Eras {
		c := h.Connect(harness.Options{Version: era, Args: searching.Args})
		wantTools(t, c, "call_tool", "search_tools")
		c.MustCall("gateway_status", nil)
		for query, want := range map[string]string{
			"which issues are open": "docs__listOpenIssues", "closing issues": "docs__close_issue",
			"will it rain": "docs__forecast", "postal code": "docs__forecast", "close_issue": "docs__close_issue",
		} {
			if names := found(c, query); len(names) == 0 || names[0] != want {
				t.Errorf("%q found %v, want %s first", query, names, want)
			}
		}
		if got := search(c, obj{"query": "rain"}).Get("0").Raw; got != listed {
			t.Errorf("search gave %s, and the list %s", got, listed)
		}
		if got := search(c, obj{"query": "ticket", "limit": 1}).Array(); len(got) != 1 {
			t.Errorf("a limit of 1 gave %v", got)
		}
		if names := found(c, "zebra"); len(names) != 0 {
			t.Errorf("zebra found %v", names)
		}
	}
}

func TestSearchWakesNoServer(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	docs := h.Fake("docs")
	h.Servers(obj{"docs": docs.Entry(obj{"lazy": true})})
	c := h.Connect(searching)
	harness.Eventually(t, "the catalog", func() bool { return slices.Contains(found(c, "echo"), "docs__echo") })
	h.WaitState("docs", "idle")
	h.WaitGone(docs.Starts()...)
	starts := len(docs.Starts())

	later := h.Connect(searching)
	if names := found(later, "echo"); !slices.Contains(names, "docs__echo") {
		t.Fatalf("search found %v", names)
	}
	if state := h.Status().Server("docs").GetState(); state != "idle" || len(docs.Starts()) != starts {
		t.Fatalf("after a search the server is %s, and has started as %v", state, docs.Starts())
	}
	if got := later.MustCall("call_tool", obj{"name": "docs__echo", "arguments": obj{"text": "awake"}}); got != "awake" {
		t.Errorf("call_tool gave %q", got)
	}
}

func TestSearchFollowsTheCatalog(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Servers(obj{"docs": h.Fake("docs").Entry(), "other": h.Fake("other", "-tools", "zebra").Entry()})
	c := h.Connect(harness.Options{Args: []string{"--search", "--only", "docs"}})
	if names := found(c, "zebra"); len(names) != 0 || !c.Call("call_tool", obj{"name": "other__zebra"}).Failed() {
		t.Fatalf("a server outside --only is in reach: %v", names)
	}
	c.MustCall("call_tool", obj{"name": "docs__add", "arguments": obj{"name": "zebra"}})
	harness.Eventually(t, "the new tool", func() bool { return slices.Equal(found(c, "zebra"), []string{"docs__zebra"}) })
}

func TestBadSearchArgumentsAreNamed(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	docs := h.Fake("docs")
	h.Servers(obj{"docs": docs.Entry()})
	c := h.Connect(searching)
	for _, bad := range []struct{ tool, arguments, cause string }{
		{"search_tools", `{}`, "query"},
		{"search_tools", `{"query":7}`, "query"},
		{"search_tools", `{"query":"echo","limit":-1}`, "limit"},
		{"call_tool", `{}`, "name"},
		{"call_tool", `{"name":"docs__nothing"}`, "docs__nothing"},
		{"call_tool", `{"name":"docs__echo","arguments":[1]}`, "arguments"},
		{"call_tool", `{"name":"call_tool","arguments":{"name":"docs__echo"}}`, "name"},
	} {
		if reply := c.Call(bad.tool, bad.arguments); !reply.Failed() || !strings.Contains(reply.Text(), bad.cause) {
			t.Errorf("%s %s gave %v", bad.tool, bad.arguments, reply)
		}
	}
	if calls := docs.Received("tools/call"); len(calls) > 0 {
		t.Errorf("the server received %v", calls)
	}
}

func TestCallToolIsAWholeCall(t *testing.T) {
	t.Parallel()
	for _, clientEra := range harness.Eras {
		for _, serverEra := range []string{"legacy", "modern"} {
			t.Run(clientEra+" to "+serverEra, func(t *testing.T) {
				t.Parallel()
				h := harness.New(t)
				docs := h.Fake("docs", "-era", serverEra)
				h.Servers(obj{"docs": docs.Entry()})
				c := h.Connect(harness.Options{Version: clientEra, Args: searching.Args, Capabilities: `{"elicitation":{}}`})
				checkBytes(t, c)
				checkProgress(t, c)
				checkQuestion(t, c)
				checkCancellation(t, c, docs)
			})
		}
	}
}

func checkBytes(t *testing.T, c *harness.Client) {
	const arguments = `{"z":9007199254740993,"a":1.0}`
	params := c.MustCall("call_tool", `{"name":"docs__params","arguments":`+arguments+`}`)
	if gjson.Get(params, "arguments").Raw != arguments || gjson.Get(params, "name").Str != "params" {
		t.Errorf("the server received %s", params)
	}
	if params := c.MustCall("call_tool", `{"name":"docs__params"}`); gjson.Get(params, "arguments.name").Exists() {
		t.Errorf("a call without arguments arrived as %s", params)
	}
	const fault = `{"code":-32099,"message":"no","data":{"why":1}}`
	if reply := c.Call("call_tool", `{"name":"docs__raw","arguments":{"error":`+fault+`}}`); reply.Get("error").Raw != fault {
		t.Errorf("the server's error arrived as %v", reply)
	}
}

func checkProgress(t *testing.T, c *harness.Client) {
	c.MustRequest("tools/call", `{"name":"call_tool","arguments":{"name":"docs__progress","arguments":{"count":3}},"_meta":{"progressToken":"mine"}}`)
	progress := c.Received("notifications/progress")
	if len(progress) != 3 || progress[2].Get("params.progressToken").Str != "mine" {
		t.Errorf("the progress was %v", progress)
	}
}

func checkQuestion(t *testing.T, c *harness.Client) {
	call := obj{"name": "call_tool", "arguments": obj{"name": "docs__ask"}}
	answer := obj{"action": "accept", "content": obj{"who": "Ada"}}
	id := c.Start("tools/call", call)
	if c.Modern() {
		asked := c.Reply(id)
		keys := asked.Strings("result.inputRequests.@keys")
		if len(keys) != 1 {
			t.Fatalf("no question in %v", asked)
		}
		id = c.Start("tools/call", call.With(obj{"inputResponses": obj{keys[0]: answer}, "requestState": asked.Get("result.requestState").Str}))
	} else {
		c.Answer(c.Next("elicitation/create"), answer)
	}
	wantText(t, c.Reply(id).Text(), "Ada")
}

func checkCancellation(t *testing.T, c *harness.Client, docs *harness.Fake) {
	before := len(docs.Received("tools/call"))
	id := c.StartCall("call_tool", obj{"name": "docs__hold", "arguments": obj{"gate": "never"}})
	held := docs.Wait("tools/call", before+1)[before]
	c.Cancel(id)
	if cancelled := docs.Wait("notifications/cancelled", 1)[0]; cancelled.Get("params.requestId").Raw != held.ID() {
		t.Errorf("%v does not cancel %v", cancelled, held)
	}
	c.MustCall("call_tool", obj{"name": "docs__echo"})
	if replies := c.Replies(id); len(replies) > 0 {
		t.Errorf("the cancelled call got %v", replies)
	}
}

func TestSearchOverARealServer(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	note := h.Write("files/note.txt", "")
	h.Servers(obj{"files": harness.NPMServer(t, "filesystem", h.Path("files"))})
	c := h.Connect(searching)
	harness.Eventually(t, "the catalog", func() bool { return slices.Contains(found(c, "rename a file"), "files__move_file") })
	c.MustCall("call_tool", obj{"name": "files__write_file", "arguments": obj{"path": note, "content": "hello"}})
	if got := h.Read(note); got != "hello" {
		t.Errorf("the file holds %q", got)
	}
}
