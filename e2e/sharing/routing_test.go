//go:build unix

package sharing

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestAllKindsAreListedAndRoutedBack(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		h.Servers(obj{"docs": h.Fake("docs", "-tools", "whoami").Entry(), "db": h.Fake("db", "-tools", "whoami").Entry()})
		c := h.Connect(client)
		harness.Offers(t, c, "db__whoami", "docs__whoami")
		harness.Equal(t, "the description", c.MustRequest("tools/list", nil).Get(`result.tools.#(name=="docs__whoami").description`).Str, "[docs] The whoami")
		resources := c.MustRequest("resources/list", nil)
		harness.Equal(t, "URIs", resources.Get("result.resources.#.uri").Raw, `["db://file:///hello.txt","docs://file:///hello.txt"]`)
		harness.Equal(t, "resource names", resources.Get("result.resources.#.name").Raw, `["[db] hello.txt","[docs] hello.txt"]`)
		harness.Equal(t, "templates", c.MustRequest("resources/templates/list", nil).Get("result.resourceTemplates.#.uriTemplate").Raw,
			`["db://file:///{name}","docs://file:///{name}"]`)
		harness.Equal(t, "prompts", c.MustRequest("prompts/list", nil).Get("result.prompts.#.name").Raw, `["db__greet","docs__greet"]`)

		for _, server := range []string{"db", "docs"} {
			harness.Equal(t, "who answers", c.Whoami(server).Name, server)
			prompt := c.MustRequest("prompts/get", obj{"name": server + "__greet", "arguments": obj{"who": "you"}})
			harness.Equal(t, "the prompt", prompt.Get("result.messages.0.content.text").Str, server+" greet you")
			for _, uri := range []string{"file:///hello.txt", "file:///from-the-template"} {
				read := c.MustRequest("resources/read", obj{"uri": server + "://" + uri})
				harness.Equal(t, "the text", read.Get("result.contents.0.text").Str, server+" "+uri)
				harness.Equal(t, "the URI", read.Get("result.contents.0.uri").Str, server+"://"+uri)
			}
		}
	})
}

func TestAServerMayOfferOnlySomeKinds(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		h.Servers(obj{
			"tools":   h.Fake("tools", "-capabilities", `{"tools":{}}`, "-tools", "echo").Entry(),
			"prompts": h.Fake("prompts", "-capabilities", `{"prompts":{}}`).Entry(),
			"partial": h.Fake("partial", "-capabilities", `{"resources":{}}`, "-refuse", "resources/templates/list").Entry(),
			"nothing": h.Fake("nothing", "-capabilities", `{}`).Entry(),
		})
		c := h.Connect(client)
		harness.Offers(t, c, "tools__echo")
		harness.Equal(t, "prompts", c.MustRequest("prompts/list", nil).Get("result.prompts.#.name").Raw, `["prompts__greet"]`)
		harness.Equal(t, "resources", c.MustRequest("resources/list", nil).Get("result.resources.#.uri").Raw, `["partial://file:///hello.txt"]`)
		harness.Equal(t, "templates", c.MustRequest("resources/templates/list", nil).Get("result.resourceTemplates").Raw, `[]`)
		h.WaitState("nothing", "ready")
	})
}

func TestPagesAreFollowedAndALoopEnds(t *testing.T) {
	h := harness.NewParallel(t)
	h.Servers(obj{
		"paged": h.Fake("paged", "-tools", "t1,t2,t3,t4,t5", "-page", "2").Entry(),
		"loop":  h.Fake("loop", "-tools", "t1,t2", "-loop-cursor").Entry(),
	})
	c := h.Connect(options{})
	harness.Offers(t, c, "loop__t1", "loop__t2", "paged__t1", "paged__t2", "paged__t3", "paged__t4", "paged__t5")
	harness.Equal(t, "the cursor", c.MustRequest("tools/list", nil).Get("result.nextCursor").Raw, "")
	harness.Equal(t, "the order for another session", fmt.Sprint(h.Connect(options{}).Tools()), fmt.Sprint(c.Tools()))
}

func TestAwkwardNamesEachReachTheirOwnTool(t *testing.T) {
	h := harness.NewParallel(t)
	long := strings.Repeat("n", 89)
	tools := map[string][]string{
		"a":         {"a.b", "a_b", "b__c", long + "1", long + "2", "搜索", "查找"},
		"a__b":      {"c"},
		"my server": {"c"},
		"my_server": {"c"},
	}
	entries, want := obj{}, []string{}
	for server, names := range tools {
		entries[server] = h.Fake(server, "-tools", strings.Join(names, ",")).Entry()
		for _, name := range names {
			want = append(want, server+"/"+name)
		}
	}
	h.Servers(entries)
	c := h.Connect(options{})
	listed, valid := c.Tools(), regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	var reached []string
	for _, name := range listed {
		if !valid.MatchString(name) {
			t.Errorf("clients refuse the name %q", name)
		}
		if name != "gateway_status" {
			who := gjson.Parse(c.MustCall(name, nil))
			reached = append(reached, who.Get("name").Str+"/"+who.Get("tool").Str)
		}
	}
	slices.Sort(want)
	slices.Sort(reached)
	harness.Equal(t, "the tools reached", fmt.Sprint(reached), fmt.Sprint(want))

	var readers []string
	for _, uri := range c.MustRequest("resources/list", nil).Strings("result.resources.#.uri") {
		readers = append(readers, c.MustRequest("resources/read", obj{"uri": uri}).Get("result.contents.0.text").Str)
	}
	slices.Sort(readers)
	harness.Equal(t, "servers reached by URI", len(slices.Compact(readers)), len(tools))

	h.MustCtl("restart")
	harness.Equal(t, "the names from another daemon", fmt.Sprint(c.Tools()), fmt.Sprint(listed))
}

func TestInvalidToolsAreWithheldAndReported(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil, "-lists", h.Write("lists.json", `{"tools":[
		{"description":"nameless","inputSchema":{"type":"object"}},
		{"name":"stringy","inputSchema":"object"},
		42,
		{"name":"good","inputSchema":{"type":"object"}}]}`))
	c := h.Connect(options{})
	harness.Offers(t, c, "a__good")
	harness.Contains(t, "the warnings", fmt.Sprint(h.Status().Server("a").GetWarnings()), "stringy", "name")
}

func TestSessionsHearOfAToolAddedWithoutListChanged(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		harness.OneServer(h, nil, "-capabilities", `{"tools":{}}`, "-tools", "add")
		actor, bystander := h.Connect(client), h.Connect(client)
		harness.Offers(t, bystander, "a__add")
		bystander.Listen()
		actor.MustCall("a__add", `{"name":"fresh"}`)
		bystander.Next(harness.ToolsChanged)
		harness.Offers(t, bystander, "a__add", "a__fresh")
	})
}

func TestGatewayStatus(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		h.Servers(obj{
			"good":   h.Fake("good", "-tools", "x,y").Entry(),
			"broken": h.Fake("broken", "-fail-until", "never", "-stderr", "no database").Entry(obj{"maxRestarts": 0, "mode": "per-project"}),
		})
		c := h.Connect(client)
		h.WaitState("good", "ready")
		h.WaitState("broken", "failed")
		harness.Equal(t, "the good one", harness.GatewayStatus(c, "good").Get("[ready,tools,resources,state,mode]").Raw, `[true,2,1,"ready","shared"]`)
		broken := harness.GatewayStatus(c, "broken")
		harness.Equal(t, "the broken one", broken.Get("[ready,tools,resources,state,mode]").Raw, `[false,0,0,"failed","per-project"]`)
		harness.Contains(t, "its error", broken.Raw, "no database")
	})
}

func TestBadRequestsGetTheProperErrorAndTheSessionGoesOn(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		harness.OneServer(h, nil)
		c := h.Connect(client)
		for _, bad := range []struct {
			line, id string
			code     int64
		}{
			{`{"jsonrpc":`, "null", -32700},
			{`hello`, "null", -32700},
			{`42`, "null", -32600},
			{`[]`, "null", -32600},
			{`{"jsonrpc":"2.0","id":{},"method":"tools/list"}`, "null", -32600},
			{`{"jsonrpc":"2.0","id":1}`, "1", -32600},
			{c.Line("2", "no/such", nil), "2", -32601},
			{c.Line("3", "tools/call", `{"name":"a__nothing"}`), "3", -32602},
			{c.Line("4", "tools/call", `{"name":"nobody__echo"}`), "4", -32602},
			{c.Line("5", "tools/call", `{"name":7}`), "5", -32602},
			{c.Line("6", "tools/call", nil), "6", -32602},
			{c.Line("7", "prompts/get", `{"name":"a__nothing"}`), "7", -32602},
			{`{"jsonrpc":"2.0","id":8,"method":"tools/call","params":[1]}`, "8", -32602},
		} {
			c.Send(bad.line)
			harness.Equal(t, "the code for "+bad.line, c.Reply(bad.id).Code(), bad.code)
		}
		notFound := map[bool]int64{false: -32002, true: -32602}[c.Modern()]
		harness.Equal(t, "the code for an unknown URI", c.Request("resources/read", `{"uri":"nobody://x"}`).Code(), notFound)

		heard := len(c.Messages())
		c.Send("")
		c.Notify("notifications/unheard-of", nil)
		c.Cancel("424242")
		c.Send(`{"jsonrpc":"2.0","id":"stray","result":{}}`)
		c.Send(c.Line("9", "tools/call", harness.CallParams("a__echo", `{"text":"still here"}`)) + "\r")
		harness.Equal(t, "the next call", c.Reply("9").Text(), "still here")
		for _, m := range c.Messages()[heard:] {
			if m.Method() == "" && m.ID() != "9" {
				t.Errorf("a response to what needs none: %s", m)
			}
		}
	})
}
