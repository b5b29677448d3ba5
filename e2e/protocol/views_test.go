package protocol

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func (r *rig) waitReady(servers ...string) {
	r.Daemon()
	for _, name := range servers {
		r.WaitState(name, "ready")
	}
}

func TestInstructionsAreMergedUnderTheirServersNames(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		r.Servers(obj{
			"long":   r.fake("long", "-instructions", "Start of the first. "+strings.Repeat("😀字", 3000)).Entry(),
			"longer": r.fake("longer", "-instructions", "Start of the second. "+strings.Repeat("word ", 3000)).Entry(),
			"short":  r.fake("short", "-instructions", "Search before you read.").Entry(),
		})
		r.waitReady("long", "longer", "short")
		text := r.connect().Opening.Get("result.instructions").Str
		wantContains(t, text, "long", "Start of the first.", "longer", "Start of the second.", "short", "Search before you read.")
		if length := len(utf16.Encode([]rune(text))); length > 4096 || length < 2048 || strings.ContainsRune(text, '\uFFFD') {
			t.Errorf("want most of 4096 whole characters as JavaScript counts them, got %d: %s", length, text)
		}
	})
}

func TestLinksInResultsCanBeReadBack(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		r.Servers(obj{"docs": r.fake("docs").Entry(), "wiki": r.fake("wiki").Entry()})
		c := r.connect()
		const prose = "see file:///unlisted"
		reply := r.relay(c, `"content":[{"type":"resource_link","uri":"file:///unlisted","name":"a"},`+
			`{"type":"resource","resource":{"uri":"odd:a b/../%zz?q#f","text":"`+prose+`"}},{"type":"text","text":"`+prose+`"},`+
			`{"type":"resource_link","uri":"https://example.com/page","name":"web"},{"type":"resource_link","uri":"wiki://x","name":"lookalike"}],`+
			`"structuredContent":{"uri":"file:///unlisted"}`)
		wantJSON(t, reply, "result.content.0.uri", `"docs://file:///unlisted"`)
		wantJSON(t, reply, "result.[content.1.resource.text,content.2.text,structuredContent.uri]", harness.JSON([]string{prose, prose, "file:///unlisted"}))
		wantJSON(t, reply, "result.content.3.uri", `"https://example.com/page"`)
		for uri, original := range map[string]string{
			reply.Get("result.content.0.uri").Str:          "file:///unlisted",
			reply.Get("result.content.1.resource.uri").Str: "odd:a b/../%zz?q#f",
			reply.Get("result.content.3.uri").Str:          "https://example.com/page",
			reply.Get("result.content.4.uri").Str:          "wiki://x",
			"docs://file///unlisted":                       "file:///unlisted", // as JavaScript's URL parser spells it
		} {
			wantJSON(t, c.Request("resources/read", obj{"uri": uri}), "result.contents.0.text", strconv.Quote("docs "+original))
		}
	})
}

func TestAppPagesStayUnderUI(t *testing.T) {
	across(t, harness.Eras, only(legacy), func(t *testing.T, r *rig) {
		const page = "ui://charts/main.html"
		const meta = `"_meta":{"ui":{"resourceUri":"` + page + `","visibility":["model"]},"ui/resourceUri":"` + page + `"}`
		lists := r.Write("lists.json", `{"tools":[{"name":"raw","inputSchema":{"type":"object"},`+meta+`}],"resources":[{"name":"main","uri":"`+page+`"}]}`)
		docs := r.fake("docs", "-lists", lists)
		r.Servers(obj{"docs": docs.Entry(), "wiki": r.fake("wiki", "-lists", lists).Entry()})
		c := r.connectWith(`{"extensions":{"` + prefix + `ui":{}}}`)
		docs.Wait("initialize", 2)
		tools := c.MustRequest("tools/list", nil)
		for _, server := range []string{"wiki", "docs"} {
			tool := message{Raw: tools.Get(`result.tools.#(name=="` + server + `__raw")`).Raw}
			uri := tool.Get("_meta.ui.resourceUri")
			if !strings.HasPrefix(uri.Str, "ui://") {
				t.Errorf("hosts insist on ui://, got %s", tool)
			}
			wantJSON(t, tool, metaPath("ui/resourceUri"), uri.Raw)
			wantJSON(t, tool, "_meta.ui.visibility", `["model"]`)
			wantJSON(t, c.Request("resources/read", obj{"uri": uri.Str}), "result.contents.0.[uri,text]", harness.JSON([]string{uri.Str, server + " " + page}))
			wantContains(t, c.MustRequest("resources/list", nil).Raw, uri.Raw)
			wantJSON(t, c.Call(server+"__raw", `{"result":{"content":[],`+meta+`}}`), "result._meta.ui.resourceUri", uri.Raw)
		}
		// Servers offer their pages only to a client that declares the extension.
		wantContains(t, docs.Received("initialize")[1].Get("params.capabilities.extensions").Raw, prefix+"ui")
	})
}

func TestPassthroughServesOneServerAsItself(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		docs := r.fake("docs", "-tools", "a.b,raw,update", "-instructions", "Own words.", "-capabilities",
			`{"tools":{},"resources":{"subscribe":true},"experimental":{"example.com/x":{"n":1}}}`)
		r.Servers(obj{"docs": docs.Entry(), "wiki": r.fake("wiki").Entry()})
		c := r.connect("--passthrough", "docs")
		identity := "result.serverInfo"
		if c.Modern() {
			identity = "result." + metaPath(prefix+"serverInfo")
		}
		wantJSON(t, c.Opening, identity, `{"name":"docs","version":"1.0"}`)
		wantJSON(t, c.Opening, "result.instructions", `"Own words."`)
		wantJSON(t, c.Opening, "result.capabilities.experimental", `{"example.com/x":{"n":1}}`)
		wantJSON(t, c.Opening, "result.capabilities.prompts", "")

		wantJSON(t, c.MustRequest("tools/list", nil), "result.tools.#.[name,description]", `[["a.b","The a.b"],["raw","The raw"],["update","The update"]]`)
		wantJSON(t, c.MustRequest("resources/list", nil), "result.resources.#.[name,uri]", `[["hello.txt","file:///hello.txt"]]`)
		wantJSON(t, c.MustRequest("resources/read", `{"uri":"wiki://a"}`), "result.contents.0", `{"uri":"wiki://a","text":"docs wiki://a"}`)
		wantContains(t, c.MustCall("a.b", nil), `"tool":"a.b"`)
		wantContains(t, c.MustCall("unlisted", nil), `"tool":"unlisted"`)
		subscribe(c, "file:///a")
		c.MustCall("update", `{"uri":"file:///a"}`)
		wantJSON(t, c.Next(updated), "params.uri", `"file:///a"`)

		wantContains(t, c.MustRequest("example/echo", `{"n":9007199254740993}`).Get("result.params").Raw, `"n":9007199254740993`)
		c.Notify("notifications/example", `{"n":1}`)
		wantJSON(t, docs.Wait("notifications/example", 1)[0].Message, "params.n", "1")
	})
}

func TestOnlyServesTheNamedServers(t *testing.T) {
	across(t, harness.Eras, only(legacy), func(t *testing.T, r *rig) {
		hidden := r.fake("hidden", "-instructions", "Hidden words.")
		r.Servers(obj{"docs": r.fake("docs").Entry(), "wiki": r.fake("wiki").Entry(), "hidden": hidden.Entry()})
		r.waitReady("docs", "wiki", "hidden")
		c, everything := r.connect("--only", "docs, wiki"), r.connect()
		c.Listen()
		tools := c.Tools()
		wantEqual(t, "both are served", slices.Contains(tools, "docs__echo") && slices.Contains(tools, "wiki__echo"), true)
		for _, method := range []string{"prompts/list", "resources/list", "resources/templates/list"} {
			c.MustRequest(method, nil)
		}
		c.MustCall("gateway_status", nil)
		wantNever(t, c, "idden")
		wantFailure(t, c.Call("hidden__echo", nil))
		wantFailure(t, c.Request("resources/read", `{"uri":"hidden://file:///a"}`))
		wantEqual(t, "requests at the hidden server", len(hidden.Received("tools/call"))+len(hidden.Received("resources/read")), 0)
		wantEqual(t, "the instance is shared", c.Whoami("docs").PID, everything.Whoami("docs").PID)
	})
}

func TestAMisspeltServerNameIsReported(t *testing.T) {
	r := newRig(t, legacy, legacy)
	r.docs(nil)
	for _, flag := range []string{"--only", "--passthrough"} {
		c := r.Shim(harness.Options{Args: []string{flag, "dosc"}})
		opening, err := c.TryHandshake()
		if err != nil && opening.Raw == "" {
			c.Wait()
		}
		wantContains(t, opening.Raw+c.Stderr(), "dosc")
	}
}
