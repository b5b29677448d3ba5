package session_test

import (
	"crypto/rand"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/server/servertest"
	"github.com/mcpmux/mcpmux/daemon/internal/session"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

type world = servertest.World

const (
	capabilities = `{"roots":{},"elicitation":{"url":{}}}`
	modernMeta   = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":` + capabilities + `}`
	query        = `"name":"db__query"`
)

// client is a front end that keeps what it is given.
type client struct {
	*session.Session
	modern bool

	mu         sync.Mutex
	messages   []jsonrpc.Message
	related    []jsonrpc.Raw
	state      []byte
	stderr     string
	exitStatus int
}

func (c *client) Send(m jsonrpc.Message, related jsonrpc.Raw) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.messages, c.related = append(c.messages, m), append(c.related, related)
}

func (c *client) SaveState(state []byte, _ jsonrpc.Raw, _ bool) { c.state = state }
func (c *client) ShowStderr(stderr string, status int)          { c.stderr, c.exitStatus = stderr, status }
func (*client) SendBatch([]jsonrpc.Message)                     {}
func (*client) Close()                                          {}

func open(w *world, modern bool) *client {
	c, caller := &client{modern: modern}, plan.Session{ID: rand.Text()}
	if w.Launch.Wrapped {
		caller.Wrapped = &plan.Wrapped{}
	}
	c.Session = session.Open(w.Registry(), &w.Budget, c, session.Options{Caller: caller})
	w.Cleanup(c.Session.Close)
	if modern {
		c.request("0", call.Discover, "")
	} else {
		c.request("0", call.Initialize, `"protocolVersion":"2025-11-25","capabilities":`+capabilities)
		c.say(`"method":"notifications/initialized"`)
	}
	return c
}

func (c *client) say(members jsonrpc.Raw) {
	c.Receive(`{"jsonrpc":"2.0",` + members + `}`)
	synctest.Wait()
}

func (c *client) request(id jsonrpc.Raw, method string, params jsonrpc.Raw) {
	if c.modern {
		params = jsonrpc.Raw(strings.TrimPrefix(string(params+","+modernMeta), ","))
	}
	c.say(`"id":` + id + `,"method":` + jsonrpc.String(method) + `,"params":{` + params + `}`)
}

// find returns the last message that matches, or an empty one.
func (c *client) find(matches func(jsonrpc.Message) bool) (found jsonrpc.Message, related jsonrpc.Raw) {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	for n, m := range c.messages {
		if matches(m) {
			found, related = m, c.related[n]
		}
	}
	return found, related
}

func (c *client) response(id jsonrpc.Raw) jsonrpc.Message {
	m, _ := c.find(func(m jsonrpc.Message) bool { return m.IsResponse() && m.ID == id })
	return m
}

// answer answers the question that came with or during the tool call of that id. A modern client retries under the id 99.
func (c *client) answer(id, result jsonrpc.Raw) {
	if !c.modern {
		question, _ := c.find(jsonrpc.Message.IsRequest)
		c.say(`"id":` + question.ID + `,"result":` + result)
		return
	}
	round := c.response(id).Result
	for key := range round.Get("inputRequests").Object().All() {
		c.request("99", call.CallTool, query+`,"requestState":`+round.Get("requestState")+`,"inputResponses":{"`+jsonrpc.Raw(key)+`":`+result+`}`)
	}
}

func inBothEras(t *testing.T, scenario func(w *world, modern bool)) {
	for name, modern := range map[string]bool{"legacy": false, "modern": true} {
		t.Run(name, func(t *testing.T) { servertest.Run(t, func(w *world) { scenario(w, modern) }) })
	}
}

func TestAnUnsubscribeBeforeTheSubscribesReplyIsNotUndone(t *testing.T) {
	servertest.Run(t, func(w *world) {
		c := open(w, false)
		c.request("1", call.Subscribe, `"uri":"db://kept"`)
		w.Last().Answer(call.Subscribe, 0, `{}`)
		c.request("2", call.Subscribe, `"uri":"db://dropped"`)
		c.request("3", call.Unsubscribe, `"uri":"db://dropped"`)
		w.Last().Answer(call.Subscribe, 1, `{}`)
		if state := string(c.state); !strings.Contains(state, "kept") || strings.Contains(state, "dropped") || !c.response("2").Result.Exists() {
			t.Errorf("the state is %s, and the subscribe got %+v", state, c.response("2"))
		}
	})
}

func TestACancelReachesTheCallThatFollowsOnOpeningAURL(t *testing.T) {
	servertest.Run(t, func(w *world) {
		c := open(w, true)
		p := w.Last()
		c.request("1", call.CallTool, query)
		p.Say(`{"id":` + p.Got(call.CallTool)[0].ID + `,"error":{"code":-32042,"message":"Sign in","data":{"elicitations":[{"mode":"url"}]}}}`)
		w.Pass(time.Second)
		c.answer("1", `{"action":"accept"}`)
		c.say(`"method":"notifications/cancelled","params":{"requestId":99}`)
		calls, cancels := p.Got(call.CallTool), p.Got(call.Cancelled)
		if len(calls) != 2 || len(cancels) != 1 || cancels[0].Params.Get("requestId") != calls[1].ID || calls[1].Params.Get("requestState") != "" {
			t.Errorf("the server got the calls %v, and the cancellations %v", calls, cancels)
		}
	})
}

// The shim sends what has no response to the next daemon, so that must be exactly what has not run.
func TestAtTheDaemonsEndARequestIsEitherAnsweredOrHasNotRun(t *testing.T) {
	servertest.Run(t, func(w *world) {
		c := open(w, false)
		w.Last().Answers(call.CallTool, `{}`)
		var senders sync.WaitGroup
		senders.Go(func() {
			for n := range int64(300) {
				c.Receive(`{"jsonrpc":"2.0","id":` + jsonrpc.Int(n+1) + `,"method":"tools/call","params":{` + query + `,"n":` + jsonrpc.Int(n+1) + `}}`)
			}
		})
		w.Registry().Drain(call.Unavailable("stopped"))
		senders.Wait()
		c.request("301", call.CallTool, query+`,"n":301`)
		c.Session.Close()
		ran := map[jsonrpc.Raw]bool{}
		for _, m := range w.Last().Got(call.CallTool) {
			ran[m.Params.Get("n")] = true
		}
		for n := range int64(301) {
			if id := jsonrpc.Int(n + 1); ran[id] != (c.response(id).ID != "") || ran["301"] {
				t.Fatalf("request %s ran: %t, and got %+v", id, ran[id], c.response(id))
			}
		}
	})
}

func TestWhatAServerSaysDuringACallIsRelatedToItsRequest(t *testing.T) {
	servertest.Run(t, func(w *world) {
		c := open(w, false)
		p := w.Last()
		c.request(`"mine"`, call.CallTool, query+`,"_meta":{"progressToken":1}`)
		p.Say(`{"method":"notifications/progress","params":{"progressToken":` + p.Got(call.CallTool)[0].ID + `}}`)
		p.Say(`{"method":"notifications/message","params":{"level":"info"}}`)
		p.Say(`{"jsonrpc":"2.0","id":1,"method":"elicitation/create","params":{"mode":"url"}}`)
		for _, method := range []string{call.Progress, call.LogMessage, call.Elicit} {
			if _, related := c.find(func(m jsonrpc.Message) bool { return m.Method == method }); related != `"mine"` {
				t.Errorf("%s is related to %q", method, related)
			}
		}
	})
}

func TestAListWaitsTenSecondsForAFirstCatalogAndTheServerThenJoins(t *testing.T) {
	servertest.Run(t, func(w *world) {
		w.Pending = true
		c := open(w, false)
		if w.Pass(2 * time.Second); c.response("0").ID == "" {
			t.Fatal("the handshake still waits")
		}
		w.Reload(func() { w.Pending, w.Silent = false, true })
		c.request("1", call.ListTools, "")
		w.Pass(10*time.Second - 1)
		early := c.response("1")
		if w.Pass(1); early.ID != "" || c.response("1").ID == "" {
			t.Fatalf("the list was answered with %+v before its time, or not at all", early)
		}
		w.Last().Wake()
		w.Last().Answer(call.Initialize, 0, `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`)
		if notice, _ := c.find(func(m jsonrpc.Message) bool { return m.Method == call.ToolsChanged }); notice.Method == "" {
			t.Error("the client was not told")
		}
	})
}

func TestSessionsShareAServerThatFollowsRootsOnlyIfTheirsAreEqual(t *testing.T) {
	inBothEras(t, func(w *world, modern bool) {
		w.Launch.Mode, w.Launch.FollowsRoots, w.Launch.Policy.Lazy = config.PerProject, true, true
		for _, session := range []struct {
			roots         jsonrpc.Raw
			starts, calls int
		}{{`[{"uri":"file:///a"}]`, 2, 1}, {`[{"uri":"file:///a"}]`, 2, 2}, {`[{"uri":"file:///b"}]`, 3, 1}} {
			c := open(w, modern)
			c.request("1", call.CallTool, query)
			c.answer("1", `{"roots":`+session.roots+`}`)
			w.WantStarts(session.starts)
			p := w.Last()
			calls := len(p.Got(call.CallTool))
			p.Answers(call.Ping, `{}`)
			p.Ask("1", call.ListRoots)
			if w.Pass(time.Second); calls != session.calls || p.Got("")[0].Result.Get("roots") != session.roots {
				w.Errorf("the process has %d calls and the roots %v, want %+v", calls, p.Got(""), session)
			}
		}
	})
}

func TestAWaitingCallBringsAModernClientTheQuestionOfAStartingServer(t *testing.T) {
	servertest.Run(t, func(w *world) {
		w.Launch.Mode, w.Launch.Policy.Lazy = config.PerSession, true
		c := open(w, true)
		w.Set(func() { w.Silent = true })
		c.request("1", call.CallTool, query)
		p := w.Last()
		p.Ask("1", call.ListRoots)
		p.Wake()
		p.Answers(call.Ping, `{}`)
		p.Answer(call.Initialize, 0, `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`)
		if w.Pass(time.Second); len(p.Got(call.CallTool)) > 0 {
			t.Fatal("the call has overtaken the roots")
		}
		c.answer("1", `{"roots":[{"uri":"file:///narrow"}]}`)
		w.Pass(time.Second)
		p.Finish(0)
		if !strings.Contains(string(p.Got("")[0].Result.Raw()), "narrow") || !c.response("99").Result.Exists() {
			t.Errorf("the server got %v, and the retry %+v", p.Got(""), c.response("99"))
		}
	})
}

func wrap(w *world) {
	w.Launch.Wrapped, w.Launch.Mode, w.Launch.Policy.Lazy = true, config.PerSession, true
}

func TestAWrappedLegacyServerMakesAModernClientFallBackAndStartsOnceForThat(t *testing.T) {
	servertest.Run(t, func(w *world) {
		wrap(w)
		c := open(w, true)
		if refusal := c.response("0"); refusal.Error.Get("code") != "-32601" {
			t.Errorf("discover got %+v", refusal)
		}
		c.modern = false
		c.request("1", call.Initialize, `"protocolVersion":"2025-11-25","capabilities":`+capabilities)
		c.request("2", call.ListPrompts, "")
		if got := c.response("1").Result; got.Get("capabilities") != `{"tools":{}}` || got.Get("serverInfo").Get("name") != `"db"` || c.response("2").Error == "" {
			t.Errorf("initialize got %s, and a list that it lacks %+v", got.Raw(), c.response("2"))
		}
		w.WantStarts(1)
	})
}

func TestAWrappedServersFailedStartEndsTheHandshake(t *testing.T) {
	inBothEras(t, func(w *world, modern bool) {
		wrap(w)
		w.Missing = true
		if c := open(w, modern); c.response("0").Error == "" || !strings.Contains(c.stderr, "not found") || c.exitStatus != 1 {
			w.Errorf("the client got %+v, %q and the status %d", c.response("0"), c.stderr, c.exitStatus)
		}
		w.WantStarts(1)
	})
}
