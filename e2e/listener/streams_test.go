package listener

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestEachRevisionSharesTheProcessOfStdioSessions(t *testing.T) {
	h, _, endpoint := serve(t)
	pid := h.Connect(harness.Options{}).Whoami("a").PID
	for _, revision := range harness.Revisions[1:] {
		c := h.ConnectHTTP(endpoint, harness.Options{Version: revision})
		if got := c.Whoami("a").PID; got != pid || len(c.MustCall("a__big", obj{"bytes": 1 << 20})) != 1<<20 {
			t.Errorf("%s: process %d, not %d, or a result that was cut", revision, got, pid)
		}
	}
	old := connect(t, endpoint, "2025-03-26")
	batch := old.post("[" + old.callLine("a__echo", obj{"text": "hi"}) + `,{"jsonrpc":"2.0","id":"two","method":"ping"}]`)
	if batch.Get(`#(id==1).result.content.0.text`).Str != "hi" || !batch.Get(`#(id=="two").result`).Exists() {
		t.Errorf("the batch got %s", batch)
	}
}

func TestATokenStandsForAStatelessClientsSession(t *testing.T) {
	h, _, endpoint := serve(t, obj{"mode": "per-session"})
	pid := func(endpoint harness.Endpoint, revision string) int {
		return h.ConnectHTTP(endpoint, harness.Options{Version: revision}).Whoami("a").PID
	}
	first := pid(endpoint, harness.Modern)
	if pid(endpoint, harness.Modern) != first || pid(h.Token("other"), harness.Modern) == first || pid(endpoint, harness.Legacy) == first {
		t.Error("want one process for each token, and one for each legacy session")
	}
	sampler := h.ConnectHTTP(endpoint, harness.Options{Version: harness.Modern, Capabilities: `{"sampling":{}}`})
	if told := sampler.MustCall("a__whoami", nil); !strings.Contains(told, `"sampling"`) || pid(endpoint, harness.Modern) != first {
		t.Errorf("the server of a second kind of client was told %s, or the first lost its own", told)
	}
}

// All requests have one id and one progress token, as those of separate clients may.
func TestAMessageTravelsOnTheStreamOfItsRequest(t *testing.T) {
	for _, era := range harness.Eras {
		t.Run(era, func(t *testing.T) {
			h, fake, endpoint := serve(t)
			c := connect(t, endpoint, era)
			rest := c.listen()
			var streams []<-chan reply
			for count := range 3 {
				streams = append(streams, c.later(c.request(http.MethodPost, c.line("tools/call",
					obj{"name": "a__progress", "arguments": obj{"count": count + 1, "bytes": 20_000, "gate": "go"}, "_meta": obj{"progressToken": 7}}))))
			}
			fake.Wait("tools/call", len(streams))
			h.Release("go")
			for count, stream := range streams {
				got := (<-stream).all()
				if len(got) != count+2 || got[0].Get("params.progressToken").Raw != "7" || got[count+1].ID() != "1" {
					t.Errorf("want %d reports and the response, got %v", count+1, got)
				}
			}
			logged := c.post(c.line("tools/call", obj{"name": "a__log", "arguments": obj{"count": 1, "level": "error"}, "_meta": obj{harness.MetaPrefix + "logLevel": "info"}}))
			if logged.Method() != "notifications/message" {
				t.Errorf("want a log message, got %s", logged)
			}
			if !c.modern {
				asking := c.want(http.StatusOK, http.MethodPost, c.callLine("a__ask", obj{}))
				c.want(http.StatusAccepted, http.MethodPost, `{"jsonrpc":"2.0","id":`+(<-asking.messages).ID()+`,"result":{"action":"decline"}}`)
				if got := <-asking.messages; !strings.Contains(got.Text(), "decline") {
					t.Errorf("the question's call got %s", got)
				}
			}
			c.post(c.callLine("a__add", obj{"kind": "tools", "name": "new"}))
			if got := <-rest.messages; got.Method() != "notifications/tools/list_changed" {
				t.Errorf("the open stream got %s", got)
			}
		})
	}
}

func TestAClosedStreamCancelsOnlyAStatelessRequest(t *testing.T) {
	h, fake, endpoint := serve(t)
	legacy := connect(t, endpoint, harness.Legacy)
	for n, c := range []caller{legacy, connect(t, endpoint, harness.Modern)} {
		ctx, hangUp := context.WithCancel(t.Context())
		replied := c.later(c.request(http.MethodPost, c.callLine("a__hold", obj{"gate": "never"})).WithContext(ctx))
		fake.Wait("tools/call", n+1)
		hangUp()
		<-replied
	}
	calls, cancelled := fake.Received("tools/call"), fake.Wait("notifications/cancelled", 1)
	if len(cancelled) != 1 || cancelled[0].Get("params.requestId").Raw != calls[1].ID() || h.Status().Server("a").GetCallsInFlight() != 1 {
		t.Fatalf("of %v it cancelled %v", calls, cancelled)
	}
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	legacy.want(http.StatusAccepted, http.MethodPost, cancel)
	fake.Wait("notifications/cancelled", 2)

	open := legacy.later(legacy.request(http.MethodPost, legacy.callLine("a__hold", obj{"gate": "never"})))
	fake.Wait("tools/call", 3)
	legacy.want(http.StatusAccepted, http.MethodPost, cancel)
	if got := (<-open).all(); len(got) > 0 {
		t.Errorf("a cancelled request got %v", got)
	}
}

func TestAClientGoesOnAcrossRestarts(t *testing.T) {
	h := harness.New(t)
	slow := h.Fake("slow")
	// Its calls wait in their queue for as long as the gate is shut.
	gated := h.Script("gated", fmt.Sprintf(`while [ ! -e '%s' ]; do sleep 0.05; done; exec "$@"`, h.Path("gates/start")))
	h.ServersOverHTTP(obj{"a": h.Fake("a").Entry(), "slow": obj{"command": gated, "args": append([]string{slow.Path}, slow.Args...), "mode": "shared"}})
	endpoint := h.Token("x")
	legacy := connect(t, endpoint.At("a"), harness.Legacy)
	legacy.post(legacy.line("resources/subscribe", obj{"uri": "file:///hello.txt"}))

	var waiting []<-chan reply
	for _, era := range harness.Eras {
		c := connect(t, endpoint.At("slow"), era)
		waiting = append(waiting, c.later(c.request(http.MethodPost, c.callLine("echo", obj{"text": "once"}))))
	}
	h.WaitStatus("two waiting calls", func(s harness.Status) bool {
		var calls int32
		for _, session := range s.GetSessions() {
			calls += session.GetCallsInFlight()
		}
		return calls == 2
	})
	h.MustCtl("restart")
	h.Release("start")
	for _, replied := range waiting {
		if got := <-(<-replied).messages; got.Text() != "once" {
			t.Errorf("a call that waited got %s", got)
		}
	}
	if ran := slow.Received("tools/call"); len(ran) != len(waiting) {
		t.Errorf("these ran: %v", ran)
	}

	h.Kill(h.DaemonPID())
	h.MustCtl("start")
	endpoint.Client.CloseIdleConnections()
	stream := legacy.listen()
	harness.Eventually(t, "the subscription", func() bool {
		return legacy.post(legacy.callLine("update", obj{"uri": "file:///hello.txt"})).Text() == "1"
	})
	for m := range stream.messages {
		if m.Method() == "notifications/resources/updated" {
			return
		}
	}
	t.Error("the stream ended")
}

func TestParamHeadersMustMatchTheBody(t *testing.T) {
	h := harness.New(t)
	server := h.Script("marked", `while read -r line; do
  id=$(printf %s "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([^,]*\),.*/\1/p')
  case $line in
  *'"server/discover"'*) body='"error":{"code":-32601,"message":"no"}';;
  *'"initialize"'*) body='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"m","version":"1"}}';;
  *'"tools/list"'*) body='"result":{"tools":[{"name":"t","inputSchema":{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}}]}';;
  *) body='"result":{"content":[]}';;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$body"
done`)
	h.ServersOverHTTP(obj{"m": obj{"command": server}})
	c := connect(t, h.Token("x"), harness.Modern)
	c.post(c.line("tools/list", nil))
	for value, status := range map[string]int{"north": 200, "south": 400, "": 400} {
		c.want(status, http.MethodPost, c.callLine("m__t", obj{"region": "north"}), "Mcp-Param-Region", value)
	}
}

func TestARestartFailsNoCallOfBusyClients(t *testing.T) {
	h, fake, endpoint := serve(t)
	var callers sync.WaitGroup
	var calls atomic.Int64
	var restarted atomic.Bool
	for _, era := range slices.Concat(harness.Eras, harness.Eras) {
		c := h.ConnectHTTP(endpoint, harness.Options{Version: era})
		callers.Go(func() {
			for !restarted.Load() {
				if reply, err := c.TryRequest("tools/call", harness.CallParams("a__echo", obj{"delay": 5})); err != nil || reply.Failed() {
					t.Errorf("%s: %v %s", era, err, reply)
					return
				}
				calls.Add(1)
			}
		})
	}
	for range 3 {
		fake.Wait("tools/call", int(calls.Load())+4)
		h.MustCtl("restart")
	}
	restarted.Store(true)
	if callers.Wait(); len(fake.Received("tools/call")) != int(calls.Load()) {
		t.Errorf("%d calls succeeded, and %d ran", calls.Load(), len(fake.Received("tools/call")))
	}
}
