//go:build unix

package sharing

import (
	"fmt"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestMessagesArriveAsSent(t *testing.T) {
	const (
		odd     = `{"z":9007199254740993,"a":1.10,"e":1E+400,"neg":-0,"text":"<é\u00e9\/\ud83d>","none":null,"name":"a__raw"}`
		schema  = `{"$defs":{"n":{"maximum":9007199254740993}},"type":"object","properties":{"b":{"$ref":"#/$defs/n"},"a":{}}}`
		content = `[{"type":"hologram","depth":3,"extra":` + odd + `}]`
		fault   = `{"code":-31999,"message":"its own words","data":` + odd + `}`
	)
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		fake := harness.OneServer(h, nil, "-lists", h.Write("lists.json", `{"tools":[{"name":"raw","inputSchema":`+schema+`,"x-unknown":`+odd+`}]}`))
		c := h.Connect(client)
		tool := c.MustRequest("tools/list", nil).Get(`result.tools.#(name=="a__raw")`)
		harness.Equal(t, "the schema", tool.Get("inputSchema").Raw, schema)
		harness.Equal(t, "an unknown member", tool.Get("x-unknown").Raw, odd)

		arguments := `{"result":{"x-unknown":` + odd + `,"content":` + content + `,"structuredContent":` + odd + `,"_meta":{"k":` + odd + `}}}`
		reply := c.MustRequest("tools/call", `{"x-unknown":`+odd+`,"name":"a__raw","arguments":`+arguments+`,"_meta":{"k":`+odd+`}}`)
		harness.Equal(t, "the content", reply.Get("result.content").Raw, content)
		for _, path := range []string{"x-unknown", "structuredContent", "_meta.k"} {
			harness.Equal(t, "the result's "+path, reply.Get("result."+path).Raw, odd)
		}
		arrived := fake.Received("tools/call")[0]
		harness.Equal(t, "the arguments", arrived.Get("params.arguments").Raw, arguments)
		harness.Equal(t, "the request's unknown member", arrived.Get("params.x-unknown").Raw, odd)
		harness.Equal(t, "the request's _meta", arrived.Get("params._meta.k").Raw, odd)

		harness.Equal(t, "the error", c.Call("a__raw", `{"error":`+fault+`}`).Get("error").Raw, fault)
	})
}

func TestIDsKeepTheirSpellingAndNeverCollide(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil)
	ids := []string{`1`, `"1"`, `0`, `-1`, `""`, `9007199254740993`, `9007199254740992`, `1.5`, `"\u00e9 \"x\""`}
	clients := []*harness.Client{h.Connect(options{}), h.Connect(options{Version: harness.Modern})}
	for i, c := range clients {
		for _, id := range ids {
			c.Send(c.Line(id, "tools/call", harness.CallParams("a__echo", obj{"text": fmt.Sprint(i, id), "gate": "all"})))
		}
	}
	// All are at the server before any ends, so they also run concurrently.
	upstream := map[string]bool{}
	for _, call := range fake.Wait("tools/call", 2*len(ids)) {
		upstream[call.ID()] = true
	}
	harness.Equal(t, "distinct ids at the server", len(upstream), 2*len(ids))
	h.Release("all")
	for i, c := range clients {
		for _, id := range ids {
			harness.Equal(t, "the reply", c.Reply(id).Text(), fmt.Sprint(i, id))
		}
	}
}

func TestSameIDAndTokenInTwoSessionsAndOneCancels(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil)
	stays, leaves := h.Connect(options{}), h.Connect(options{Version: harness.Modern})
	clients := map[string]*harness.Client{"stays": stays, "leaves": leaves}
	for who, c := range clients {
		c.Send(c.Line("1", "tools/call", obj{
			"name": "a__progress", "_meta": obj{"progressToken": 1},
			"arguments": obj{"text": who, "then": "end", "late": true, "stubborn": true},
		}))
		harness.Equal(t, "the progress", c.Next("notifications/progress").Get("params.[progressToken,message]").Raw, `[1,"`+who+`"]`)
	}
	leaves.Cancel("1")
	cancelled := fake.Wait("notifications/cancelled", 1)[0].Get("params.requestId").Raw
	for _, call := range fake.Received("tools/call") {
		harness.Equal(t, "whether this is the call cancelled", call.ID() == cancelled, call.Get("params.arguments.text").Str == "leaves")
	}
	h.Release("end")
	harness.Equal(t, "the other's reply", stays.Reply("1").Text(), "done")
	for who, c := range clients {
		// By this reply the server has sent its late progress, and its result for the cancelled call.
		c.MustCall("a__sleep", `{"ms":50}`)
		harness.Equal(t, "progress reports for the one that "+who, len(c.Received("notifications/progress")), 1)
	}
	harness.Equal(t, "replies to the cancelled call", len(leaves.Replies("1")), 0)
}

func TestBannerGoesToTheLogAndADribbledReplyIsWhole(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil, "-banner", "Listening on stdio, v1.0", "-dribble", "-tools", "echo,stdout")
	c := h.Connect(options{})
	const text = "你好，世界。这是一条很长的回复 🙂"
	harness.Equal(t, "the reply", c.MustCall("a__echo", obj{"text": text}), text)
	for _, noise := range []string{`{"level":"info","msg":"a JSON log line"}`, `{"half`, `[1,2]`, `{"jsonrpc":"2.0","id":987654,"result":{}}`} {
		harness.Equal(t, "the reply after noise", c.MustCall("a__stdout", obj{"text": noise}), "printed")
	}
	harness.WaitLog(t, h, "a", "Listening on stdio, v1.0")
	harness.WaitLog(t, h, "a", "a JSON log line")
	harness.Lacks(t, "what the client got", fmt.Sprint(c.Messages()), "Listening", "JSON log", "987654")
}
