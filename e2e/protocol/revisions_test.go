package protocol

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestEveryRevisionWorksWithEveryOther(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	entries := obj{}
	for i, revision := range harness.Revisions {
		name := fmt.Sprint("s", i)
		entries[name] = (&rig{Home: h, server: revision}).fake(name).Entry()
	}
	h.Servers(entries)
	for _, revision := range harness.Revisions {
		c := h.Connect(harness.Options{Version: revision})
		resultType, notFound := "", int64(-32002)
		if c.Modern() {
			resultType, notFound = `"complete"`, codeInvalidParams
		} else {
			wantJSON(t, c.Opening, "result.protocolVersion", strconv.Quote(revision))
		}
		for name := range entries {
			for _, step := range []struct{ method, params, path, want string }{
				{"tools/call", `{"name":"%s__echo","arguments":{"text":"hi"}}`, "result.content.0.text", "hi"},
				{"prompts/get", `{"name":"%s__greet","arguments":{"who":"you"}}`, "result.messages.0.content.text", name + " greet you"},
				{"resources/read", `{"uri":"%s://file:///a"}`, "result.contents.0.uri", name + "://file:///a"},
			} {
				reply := c.Request(step.method, fmt.Sprintf(step.params, name))
				wantJSON(t, reply, step.path, strconv.Quote(step.want))
				wantJSON(t, reply, "result.resultType", resultType)
			}
			missing := c.Request("resources/read", obj{"uri": name + "://file:///missing"})
			if c.Modern() || name != "s4" { // A modern server's code does not tell this fault from others.
				wantCode(t, missing, notFound)
			}
		}
		wantCode(t, c.Request("resources/read", `{"uri":"nobody://file:///a"}`), notFound)
		wantCode(t, c.Call("nobody__echo", nil), codeInvalidParams)
		wantCode(t, c.Request("no/such", nil), codeMethodNotFound)
	}
}

func TestAnUnknownRevisionIsNegotiated(t *testing.T) {
	r := newRig(t, modern, legacy)
	r.docs(nil)
	wantJSON(t, r.Connect(harness.Options{Version: "2023-01-01"}).Opening, "result.protocolVersion", strconv.Quote(legacy))

	c := r.Shim(harness.Options{Version: "2099-01-01"})
	for _, method := range []string{"server/discover", "tools/list"} {
		refusal := c.Request(method, nil)
		wantCode(t, refusal, -32022)
		wantJSON(t, refusal, "error.data.requested", `"2099-01-01"`)
		wantContains(t, refusal.Get("error.data.supported").Raw, modern)
	}
}

func TestAModernClientNeedsNoHandshake(t *testing.T) {
	across(t, only(modern), harness.Eras, func(t *testing.T, r *rig) {
		r.docs(nil)
		reply := r.Shim(harness.Options{Version: modern}).Call("docs__echo", `{"text":"first"}`)
		wantEqual(t, "the first request", reply.Text(), "first")
	})
}

// Claude Code and Codex do this when the answer to server/discover is late.
func TestAClientMayFallBackToInitializeAfterDiscover(t *testing.T) {
	r := newRig(t, legacy, legacy)
	r.docs(nil)
	c := r.Shim(harness.Options{Capabilities: allCapabilities})
	c.Send(`{"jsonrpc":"2.0","id":"discover","method":"server/discover","params":{"_meta":{"` +
		prefix + `protocolVersion":"` + modern + `","` + prefix + `clientCapabilities":{}}}}`)
	c.Handshake()
	c.Reply(`"discover"`)
	wantJSON(t, c.MustRequest("tools/list", nil), "result.resultType", "")
	d := ask(t, c, elicit, formQuestion)
	d.question()
	wantJSON(t, heard(d.answer(formAnswer).reply()), "result", formAnswer)
	c.MustCall("docs__add", `{"name":"new"}`)
	c.Next("notifications/tools/list_changed")
}

func TestModernResultsCarryCachingHints(t *testing.T) {
	across(t, only(modern), harness.Eras, func(t *testing.T, r *rig) {
		r.docs(nil)
		c := r.connect()
		for _, method := range []string{"server/discover", "tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read"} {
			reply := c.MustRequest(method, `{"uri":"docs://file:///a"}`)
			wantJSON(t, reply, "result.resultType", `"complete"`)
			wantJSON(t, reply, "result.cacheScope", `"private"`)
			if _, err := strconv.ParseUint(reply.Get("result.ttlMs").Raw, 10, 64); err != nil {
				t.Errorf("%s has no ttlMs: %s", method, reply)
			}
		}
		wantEqual(t, "discover names the gateway", c.Opening.Meta(prefix+"serverInfo").Get("name").Str, "mcpmux")
	})
}

func TestAModernServersCachingHintsAreKept(t *testing.T) {
	r := newRig(t, modern, modern)
	docs := r.docs(nil, "-ignore", "resources/read")
	c := r.connect()
	id := c.Start("resources/read", `{"uri":"docs://file:///a"}`)
	c.MustCall("docs__stdout", obj{"text": `{"jsonrpc":"2.0","id":` + docs.Wait("resources/read", 1)[0].ID() +
		`,"result":{"resultType":"complete","contents":[],"ttlMs":60000,"cacheScope":"public"}}`})
	wantJSON(t, c.Reply(id), "result.[ttlMs,cacheScope]", `[60000,"public"]`)
}

func TestABatchIsSplitAndAnsweredAsOne(t *testing.T) {
	across(t, only("2025-03-26"), harness.Eras, func(t *testing.T, r *rig) {
		docs := r.docs(nil)
		c := r.connect()
		batch := func(lines ...string) { c.Send("[" + strings.Join(lines, ",") + "]") }
		replies := func() message { return c.WaitFor("a batch", func(m message) bool { return m.Raw[0] == '[' }) }
		const notification = `{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`

		batch(notification)
		batch(c.Line("1", "tools/call", harness.CallParams("docs__echo", `{"text":"a","gate":"go"}`)), notification,
			c.Line(`"1"`, "ping", nil), c.Line("2", "no/such", nil), "7",
			c.Line("3", "tools/call", harness.CallParams("docs__hold", `{"gate":"never"}`)))
		docs.Wait("tools/call", 2)
		c.Cancel("3")
		r.Release("go")
		got := map[string]string{}
		for _, reply := range replies().Get("@this").Array() {
			got[reply.Get("id").Raw] = reply.Get("[result.content.0.text,error.code]").Raw
		}
		wantEqual(t, "the replies", got, map[string]string{"1": `["a"]`, `"1"`: "[]", "2": "[-32601]", "null": "[-32600]"})
		batch()
		wantCode(t, c.Reply("null"), -32600)
		for _, record := range docs.Journal() {
			if record.Raw[0] != '{' {
				t.Errorf("the server got a batch: %s", record)
			}
		}
	})
}

func TestContentIsDowngradedOnlyForClientsThatCannotParseIt(t *testing.T) {
	t.Parallel()
	r := &rig{Home: harness.New(t), t: t, server: modern}
	r.docs(nil, "-lists", r.Write("lists.json", `{"tools":[{"name":"raw","inputSchema":{"type":"object"},"outputSchema":{"type":"array"}}]}`))
	for revision, types := range map[string]string{
		"2024-11-05": `["text","text","image","text"]`,
		"2025-03-26": `["audio","text","image","text"]`,
		"2025-06-18": `["audio","resource_link","image","text"]`,
		legacy:       `["audio","resource_link","image","text"]`,
		modern:       `["audio","resource_link","image"]`,
	} {
		r.client = revision
		c := r.connect()
		reply := r.relay(c, `"content":[{"type":"audio","data":"AAAA","mimeType":"audio/wav"},`+
			`{"type":"resource_link","uri":"file:///a","name":"a"},{"type":"image","data":"AAAA","mimeType":"image/png"}],"structuredContent":[1,2]`)
		wantJSON(t, reply, "result.content.#.type", types)
		wantContains(t, reply.Get("result.content.1").Raw, "docs://file:///a")

		// Before the modern era, structured content and its schema must be objects.
		structured, text, schema := "", `"[1,2]"`, ""
		if c.Modern() {
			structured, text, schema = "[1,2]", "", `{"type":"array"}`
		}
		wantJSON(t, reply, "result.structuredContent", structured)
		wantJSON(t, reply, "result.content.3.text", text)
		wantJSON(t, c.MustRequest("tools/list", nil), `result.tools.#(name=="docs__raw").outputSchema`, schema)
	}
}

func TestAFormIsDowngradedForAClientWithoutTitledChoices(t *testing.T) {
	r := newRig(t, "2025-06-18", modern)
	r.docs(nil)
	question := ask(t, r.connectWith(`{"elicitation":{}}`), elicit, `{"mode":"form","message":"Which?","requestedSchema":{"type":"object",`+
		`"properties":{"color":{"type":"string","oneOf":[{"const":"r","title":"Red"},{"const":"g","title":"Green"}]}}}}`).question()
	wantJSON(t, question, "params.requestedSchema.properties.color.[enum,enumNames]", `[["r","g"],["Red","Green"]]`)
}
