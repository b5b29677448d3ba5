package protocol

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestProgressReachesItsOwnerInOrderBeforeTheResult(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		const steps = 40
		docs := r.docs(nil)
		sessions := map[string]*client{"first": r.connect(), "second": r.connect()}
		for name, c := range sessions {
			arguments := obj{"count": steps, "text": name, "gate": "go", "late": true}
			c.Send(c.Line("1", "tools/call", with(harness.CallParams("docs__progress", arguments), `"_meta":{"progressToken":1}`)))
		}
		docs.Wait("tools/call", 2)
		r.Release("go")
		for name, c := range sessions {
			c.Reply("1")
			settle(c)
			var got, want []string
			for _, m := range c.Messages() {
				if m.ID() == "1" {
					got = append(got, m.Text())
				} else if m.Method() == "notifications/progress" {
					got = append(got, m.Get("params.[progressToken,progress,total,message]").Raw)
				}
			}
			for step := range steps {
				want = append(want, fmt.Sprintf(`[1,%d,%d,%q]`, step+1, steps, name))
			}
			wantEqual(t, name, got, append(want, "done"))
		}

		c := sessions["first"]
		for _, token := range []string{`0`, `"1"`, `""`, `9007199254740993`} {
			c.MustRequest("tools/call", `{"name":"docs__progress","arguments":{},"_meta":{"progressToken":`+token+`}}`)
			all := c.Received("notifications/progress")
			wantEqual(t, "the token", all[len(all)-1].Get("params.progressToken").Raw, token)
		}
		wantEqual(t, "a call without a token", c.MustCall("docs__progress", nil), "no token")
	})
}

func TestCancellationReachesOnlyItsOwnCall(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		docs := r.docs(nil)
		quitter, stayer := r.connect(), r.connect()
		stayer.Send(stayer.Line("1", "tools/call", harness.CallParams("docs__hold", `{"gate":"go"}`)))
		docs.Wait("tools/call", 1)
		quitter.Send(quitter.Line(`"1"`, "tools/call", harness.CallParams("docs__hold", `{"gate":"go"}`)))
		docs.Wait("tools/call", 2)
		quitter.Send(quitter.Line("1", "tools/call", harness.CallParams("docs__echo", `{"gate":"go","stubborn":true,"text":"too late"}`)))
		cancelled := docs.Wait("tools/call", 3)[2]

		quitter.Cancel("77")
		quitter.Notify("notifications/cancelled", `{"requestId":1,"reason":"changed my mind"}`)
		notice := docs.Wait("notifications/cancelled", 1)[0].Message
		wantJSON(t, notice, "params.requestId", cancelled.ID())
		wantJSON(t, notice, "params.reason", `"changed my mind"`)

		r.Release("go")
		wantEqual(t, "the other session's call", stayer.Reply("1").Text(), "released")
		wantEqual(t, `the call with id "1"`, quitter.Reply(`"1"`).Text(), "released")
		quitter.MustCall("docs__sleep", `{"ms":50}`)
		wantEqual(t, "replies to the cancelled call", len(quitter.Replies("1")), 0)
		wantEqual(t, "cancellations at the server", len(docs.Received("notifications/cancelled")), 1)
	})
}

func TestAClientThatDiesHasItsCallsCancelled(t *testing.T) {
	across(t, only(legacy), harness.Eras, func(t *testing.T, r *rig) {
		docs := r.docs(nil)
		settle(r.connect())
		c := r.connect()
		hold(c, docs, "docs__hold", `{"gate":"never"}`)
		c.Kill()
		wantJSON(t, docs.Wait("notifications/cancelled", 1)[0].Message, "params.requestId", docs.Received("tools/call")[1].ID())
	})
}

// logAt has the server log one message for a client that wants a level and above.
func logAt(c *client, wanted, level string) {
	params := harness.CallParams("docs__log", obj{"level": level, "text": level})
	if c.Modern() {
		params = with(params, `"_meta":{"`+prefix+`logLevel":`+strconv.Quote(wanted)+`}`)
	}
	c.MustRequest("tools/call", params)
}

func (r *rig) connectAtLevel(level string) *client {
	c := r.connect()
	if !c.Modern() {
		c.MustRequest("logging/setLevel", obj{"level": level})
	}
	return c
}

func TestEachSessionHasItsOwnLogLevel(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		docs := r.docs(nil)
		chatty, quiet := r.connectAtLevel("debug"), r.connectAtLevel("error")
		logsAt := func(c *client, wanted string) []string {
			// For a moment after another session's call, a legacy server's message could be either's.
			harness.Eventually(t, "a first message", func() bool { logAt(c, wanted, "alert"); return len(c.Received("notifications/message")) > 0 })
			for _, level := range []string{"debug", "warning", "error", "emergency"} {
				logAt(c, wanted, level)
			}
			return values(c.Received("notifications/message")[1:], "params.data")
		}
		wantEqual(t, "at debug", logsAt(chatty, "debug"), []string{"debug", "warning", "error", "emergency"})
		wantEqual(t, "at error", logsAt(quiet, "error"), []string{"error", "emergency"})
		if r.server == legacy {
			told := docs.Wait("logging/setLevel", 1)
			wantJSON(t, told[len(told)-1].Message, "params.level", `"debug"`)
		}

		if r.client == legacy {
			wantCode(t, quiet.Request("logging/setLevel", `{"level":"loud"}`), codeInvalidParams)
			return
		}
		emit(chatty, "notifications/message", `{"level":"emergency","data":"unasked"}`)
		wantNever(t, chatty, "unasked")
	})
}

func TestALogMessageWithNoSureOwnerGoesOnlyToTheServersLog(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		docs := r.docs(nil)
		writer, waiter, idler := r.connectAtLevel("debug"), r.connectAtLevel("debug"), r.connectAtLevel("debug")
		held := waiter.Start("tools/call", `{"name":"docs__hold","arguments":{"gate":"go"},"_meta":{"`+prefix+`logLevel":"debug"}}`)
		docs.Wait("tools/call", 1)
		logAt(writer, "debug", "critical")
		r.Release("go")
		waiter.Reply(held)
		for _, c := range []*client{writer, waiter, idler} {
			settle(c)
			wantNever(t, c, "critical")
		}
		harness.Eventually(t, "the message in the server's log", func() bool {
			return strings.Contains(r.Read(r.Layout.ServerLog("docs")), "critical")
		})
	})
}

func TestPingsAreAnsweredAtTheEdge(t *testing.T) {
	across(t, harness.Eras, only(legacy), func(t *testing.T, r *rig) {
		r.docs(nil, "-ignore", "ping")
		c := r.connect()
		if c.Modern() {
			wantCode(t, c.Request("ping", nil), codeMethodNotFound)
		} else {
			wantJSON(t, c.Request("ping", nil), "result", "{}")
		}
		wantJSON(t, message{Raw: c.MustCall("docs__ask", `{"method":"ping","params":{}}`)}, "result", "{}")
	})
}

func TestCompletionsReachTheServerOfTheirReference(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		wiki := r.fake("wiki")
		r.Servers(obj{"docs": r.fake("docs").Entry(), "wiki": wiki.Entry(), "bare": r.fake("bare", "-capabilities", `{"prompts":{}}`).Entry()})
		c := r.connect()
		wantJSON(t, c.Opening, "result.capabilities.completions", "{}")
		complete := func(ref string) message {
			return c.Request("completion/complete", `{"ref":`+ref+`,"argument":{"name":"who","value":"a"},"context":{"arguments":{"x":"y"}}}`)
		}
		wantJSON(t, complete(`{"type":"ref/prompt","name":"docs__greet"}`), "result.completion.values", `["docs","greet"]`)
		wantJSON(t, complete(`{"type":"ref/resource","uri":"wiki://file:///{name}"}`), "result.completion.values", `["wiki","file:///{name}"]`)
		wantJSON(t, wiki.Received("completion/complete")[0].Message, "params.context", `{"arguments":{"x":"y"}}`)
		// The gateway declared completions, so it may not pass on that this server has none.
		wantJSON(t, complete(`{"type":"ref/prompt","name":"bare__greet"}`), "result.completion.values", `[]`)
		wantCode(t, complete(`{"type":"ref/prompt","name":"nobody__greet"}`), codeInvalidParams)
	})
}

func TestMetaTravelsBothWays(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		const trace = `"traceparent":"00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01","tracestate":"a=b","baggage":"k=v","example.com/n":1.50`
		r.docs(nil)
		c := r.connect()
		seen := message{Raw: c.MustRequest("tools/call", `{"name":"docs__params","arguments":{},"_meta":{`+trace+`}}`).Text()}
		wantContains(t, seen.Raw, trace)
		if r.server == modern {
			wantJSON(t, seen, metaPath(prefix+"protocolVersion"), strconv.Quote(modern))
			wantJSON(t, seen, metaPath(prefix+"clientCapabilities")+".sampling", "{}")
			wantJSON(t, seen, metaPath(prefix+"clientInfo")+".name", `"harness"`)
		} else {
			wantJSON(t, seen, "_meta", "{"+trace+"}")
		}
		wantContains(t, r.relay(c, `"content":[],"_meta":{`+trace+`}`).Raw, trace)
	})
}

func TestAModernServerSeesEachCallersOwnCapabilities(t *testing.T) {
	r := newRig(t, modern, modern)
	docs := r.docs(nil)
	c := r.connect()
	for _, capabilities := range []string{`{"sampling":{"tools":{}}}`, `{}`, `{"elicitation":{"url":{}},"extensions":{"example.com/x":{"a":1}}}`} {
		c.Send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"docs__params","_meta":{"` +
			prefix + `protocolVersion":"` + modern + `","` + prefix + `clientCapabilities":` + capabilities + `}}}`)
		wantJSON(t, message{Raw: c.Reply("1").Text()}, metaPath(prefix+"clientCapabilities"), capabilities)
	}
	wantEqual(t, "instances", len(docs.Starts()), 1)
}

func TestALogLevelSurvivesTheDaemon(t *testing.T) {
	across(t, only(legacy), harness.Eras, func(t *testing.T, r *rig) {
		docs := r.docs(nil)
		c := r.connectAtLevel("warning")
		settle(c)
		r.Kill(r.DaemonPID())
		docs.Wait("fake/start", 2)
		logAt(c, "warning", "info")
		logAt(c, "warning", "error")
		wantEqual(t, "messages", values(c.Received("notifications/message"), "params.data"), []string{"error"})
	})
}
