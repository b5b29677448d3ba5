package http

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const awkward = `{"z":9007199254740993,"a":1.10,"s":"<\u00e9世>", "z":[1e3]}`

func TestMessagesArriveIntactInOrderAndWithTheirParent(t *testing.T) {
	call := `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":` + awkward + `}`
	progress := `{"jsonrpc":"2.0","method":"notifications/progress","params":` + awkward + `}`
	question := `{"jsonrpc":"2.0","id":9007199254740993,"method":"elicitation/create","params":` + awkward + `}`
	answer := `{"jsonrpc":"2.0","id":9007199254740993,"result":` + awkward + `}`
	fault := `{"jsonrpc":"2.0","id":2,"error":{"message":"no","code":7,"data":` + awkward + `}}`
	var seen journal
	answered := make(chan struct{})
	server := serve(t, legacy(func(v served) {
		seen.add(v.request.Header.Get("Mcp-Session-Id"), v.request.Header.Get("Mcp-Protocol-Version"), v.body)
		if v.IsResponse() {
			close(answered)
			return
		}
		v.stream(event(question))
		<-answered
		v.stream(strings.Repeat(event(progress), 100) + event(fault))
	}))
	p := open(t, plan.Launch{URL: server.URL}).handshake()
	p.send(call)
	if got := p.wantLine(question); got.parent != "2" {
		t.Errorf("the question's parent is %q", got.parent)
	}
	p.send(answer)
	for range 100 {
		p.wantLine(progress)
	}
	p.wantLine(fault)
	seen.want(t, "s1 2025-06-18 "+call, "s1 2025-06-18 "+answer)
}

func TestEveryFramingGivesTheSameMessage(t *testing.T) {
	const reply = `{"jsonrpc":"2.0", "id":2, "result":{"text":"世界"}}`
	lines := strings.Split(reply, " ")
	for name, write := range map[string]func(served){
		"JSON on several lines": func(v served) { v.json(200, "\uFEFF"+strings.Join(lines, "\r\n")+"\n") },
		"a batch":               func(v served) { v.json(200, "["+reply+"]") },
		"a byte at a time": func(v served) {
			for _, b := range []byte("\uFEFFevent: message\r\ndata: " + reply + "\r\n\r\n") {
				v.stream(string([]byte{b}))
			}
		},
		"several data lines, ended by CR": func(v served) { v.stream("data:" + strings.Join(lines, "\r: note\rdata:") + "\r\r") },
		"after other events": func(v served) {
			v.stream(": hi\n\nid: 1\ndata:\n\nevent: ping\ndata: {}\n\ndata: banner\n\n" + event(reply))
		},
		"with no last blank line":     func(v served) { v.stream("data: " + reply) },
		"on a stream that stays open": func(v served) { v.stream(event(reply)); <-v.request.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			p := open(t, plan.Launch{URL: serve(t, write).URL})
			p.request(2, "tools/call", modernMeta)
			p.wantLine(`{"jsonrpc":"2.0","id":2,"result":{"text":"世界"}}`)
		})
	}
}

func TestAMessageOverTheLimitFailsAlone(t *testing.T) {
	filler := strings.Repeat("x", jsonrpc.MaxMessageBytes)
	server := serve(t, func(v served) {
		size, _ := v.Params.Get("size").Int()
		parts := []string{`{"result":{"text":"`, filler[:size], `"},"jsonrpc":"2.0","id":` + string(v.ID) + `}`}
		if v.Params.Get("stream") == "true" {
			v.stream("data: ", parts[0], parts[1], parts[2], "\n\n")
		} else {
			v.json(200, strings.Join(parts, ""))
		}
	})
	p := open(t, plan.Launch{URL: server.URL})
	for _, stream := range []bool{true, false} {
		p.request(2, "tools/call", fmt.Sprintf(`"stream":%v,"size":%d,%s`, stream, len(filler), modernMeta))
		_ = p.wantFailure("the limit is 67108864 bytes")
		p.request(3, "tools/call", fmt.Sprintf(`"stream":%v,"size":%d,%s`, stream, 20<<20, modernMeta))
		if got := p.wantLine(`"id":3`); len(got.line) < 20<<20 {
			t.Errorf("the reply has %d bytes", len(got.line))
		}
	}
}

func TestModernHeaders(t *testing.T) {
	const good = `{"name":"sql 世","inputSchema":{"properties":{"region":{"type":"string","x-mcp-header":"Region"}}}}`
	const faulty = `{"name":"bad","inputSchema":{"properties":{"n":{"type":"string","x-mcp-header":"a b"}}}}`
	var seen journal
	server := serve(t, func(v served) {
		header := v.request.Header
		seen.add(header.Get("Mcp-Protocol-Version"), header.Get("Mcp-Method"), header.Get("Mcp-Name"), header.Get("Mcp-Param-Region"))
		switch {
		case v.Method == "tools/list":
			v.json(200, v.result(`{"tools":[`+faulty+`,`+good+`]}`))
		case v.Method == "tools/call" && header.Get("Mcp-Param-Region") == "":
			v.json(400, `{"jsonrpc":"2.0","id":null,"error":{"code":-32020,"message":"mismatch"}}`)
		default:
			v.json(200, v.result(`{"done":1}`))
		}
	})
	p := open(t, plan.Launch{URL: server.URL})
	p.request(2, "tools/call", `"name":"sql 世","arguments":{"region":"a\nb"},`+modernMeta)
	p.wantLine(`"id":2,"result":{"done":1}`)
	p.request(3, "tools/list", modernMeta)
	p.wantLine(`{"tools":[` + good + `]}`)
	p.request(4, "resources/read", `"uri":"file:///a",`+modernMeta)
	p.wantLine("done")
	seen.want(t,
		"2026-07-28 tools/call =?base64?c3FsIOS4lg==?= ",
		"2026-07-28 tools/list  ",
		"2026-07-28 tools/call =?base64?c3FsIOS4lg==?= =?base64?YQpi?=",
		"2026-07-28 tools/list  ",
		"2026-07-28 resources/read file:///a ")
	const leftOut = `[mcpmux] the tool "bad" is left out: property "n": x-mcp-header value "a b" contains invalid character ' '`
	p.warnings.want(t, leftOut, leftOut)
}

func TestLegacySessionFromStartToEnd(t *testing.T) {
	var seen journal
	server := serve(t, func(v served) {
		if v.request.Method == http.MethodGet {
			v.stream(event(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`))
			<-v.request.Context().Done()
			return
		}
		seen.add(v.request.Method, v.Method, v.request.Header.Get("Mcp-Session-Id"))
		legacy(func(v served) { v.json(200, v.result("{}")) })(v)
	})
	p := open(t, plan.Launch{URL: server.URL}).handshake()
	p.request(2, "tools/list", "")
	if got := p.next().line + p.next().line; !strings.Contains(got, "list_changed") || !strings.Contains(got, `"id":2`) {
		t.Errorf("got %s", got)
	}
	p.Close()
	seen.want(t, "POST initialize ", "POST notifications/initialized s1", "POST tools/list s1", "DELETE  s1")
}

func TestCancellation(t *testing.T) {
	for era, meta := range map[string]string{"legacy": "", "modern": modernMeta} {
		t.Run(era, func(t *testing.T) {
			steps := make(chan string, 4)
			server := serve(t, legacy(func(v served) {
				if v.Method == "tools/call" {
					v.stream(": working\n")
					steps <- "called"
					<-v.request.Context().Done()
					steps <- "closed"
					return
				}
				steps <- v.Method
			}))
			p := open(t, plan.Launch{URL: server.URL})
			if meta == "" {
				p.handshake()
			}
			p.request(2, "tools/call", meta)
			await(t, steps)
			p.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`)
			got := await(t, steps)
			if meta == "" {
				got += await(t, steps)
			}
			p.Close()
			if !strings.Contains(got, "closed") || strings.Contains(got, "cancelled") != (meta == "") || len(steps)+len(p.outcomes) > 0 {
				t.Errorf("the server saw %q and %d more; the sink got %d", got, len(steps), len(p.outcomes))
			}
		})
	}
}

func TestSSETransport(t *testing.T) {
	for _, configured := range []bool{true, false} {
		t.Run(fmt.Sprint("configured=", configured), func(t *testing.T) {
			events, answers := make(chan string, 4), make(chan string, 1)
			server := serve(t, func(v served) {
				switch {
				case v.request.Method == http.MethodGet:
					v.stream("event: endpoint\ndata: /messages?session=1\n\n")
					for text := <-events; text != ""; text = <-events {
						v.stream(event(text))
					}
				case v.request.RequestURI != "/messages?session=1":
					v.WriteHeader(http.StatusMethodNotAllowed)
				case v.Method == "initialize":
					events <- v.result(`{"protocolVersion":"2024-11-05"}`)
				case v.Method == "tools/list":
					events <- v.result(awkward)
				case v.Method == "tools/call":
					events <- `{"jsonrpc":"2.0","id":"q","method":"roots/list"}`
				case v.IsResponse():
					answers <- v.body
					close(events)
				}
			})
			p := open(t, plan.Launch{URL: server.URL + "/sse", SSE: configured})
			p.request(0, "server/discover", modernMeta)
			_ = p.wantFailure("")
			p.handshake().request(2, "tools/list", "")
			p.wantLine(awkward)
			p.request(3, "tools/call", "")
			if got := p.wantLine("roots/list"); got.parent != "" {
				t.Errorf("a parent was guessed: %q", got.parent)
			}
			p.send(`{"jsonrpc":"2.0","id":"q","result":{"roots":[]}}`)
			if got := await(t, answers); !strings.Contains(got, `"roots":[]`) {
				t.Errorf("the answer was %s", got)
			}
			_ = p.wantFailure("closed before its response")
			wantExpired(p)
		})
	}
}
