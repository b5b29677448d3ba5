package http

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
)

func wantExpired(p *peer) {
	p.t.Helper()
	if await(p.t, p.Ended()); !errors.Is(p.Err(), transport.ErrExpired) {
		p.t.Errorf("the link ended with %v", p.Err())
	}
}

func TestForgottenSessionHandsEveryCallBack(t *testing.T) {
	for _, status := range []int{404, 400} {
		var together sync.WaitGroup
		together.Add(3)
		server := serve(t, legacy(func(v served) {
			switch v.Method {
			case "tools/list":
				v.json(200, v.result("{}"))
			case "tools/call":
				together.Done()
				together.Wait()
				fallthrough
			default:
				v.json(status, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"who?"}}`)
			}
		}))
		p := open(t, plan.Launch{URL: server.URL}).handshake()
		p.request(2, "tools/list", "")
		p.wantLine("result")
		for id := range 3 {
			p.request(3+id, "tools/call", "")
		}
		for range 3 {
			p.wantUndelivered()
		}
		wantExpired(p)
	}
}

func TestOtherRefusalsLeaveTheSession(t *testing.T) {
	server := serve(t, legacy(func(v served) {
		switch v.Method {
		case "tools/call":
			v.json(404, "session not found")
		case "prompts/get":
			v.json(400, `{"jsonrpc":"2.0","error":{"code":-1,"message":"m","data":`+awkward+`}}`)
		case "resources/read":
			_, _ = io.WriteString(v, "<html>Sign in to the hotel's network")
		default:
			v.json(200, v.result("{}"))
		}
	}))
	p := open(t, plan.Launch{URL: server.URL}).handshake()
	p.request(2, "tools/call", "")
	_ = p.wantFailure("HTTP 404 Not Found: session not found")
	p.request(3, "prompts/get", "")
	p.wantLine(`"id":3,"error":{"code":-1,"message":"m","data":` + awkward)
	p.request(4, "resources/read", "")
	_ = p.wantFailure("text/html")
	p.request(5, "tools/list", "")
	p.wantLine("result")
}

func TestAServerThatIsDownIsNotTakenForALegacyOne(t *testing.T) {
	gone := serve(t, func(served) {})
	gone.Close()
	for url, want := range map[string]string{gone.URL: "cannot reach", serve(t, func(v served) { v.WriteHeader(http.StatusBadGateway) }).URL: "502"} {
		p := open(t, plan.Launch{URL: url + "/?key=hunter2hunter2"})
		p.request(0, "server/discover", modernMeta)
		if want == "502" {
			_ = p.wantFailure(want)
			p.request(1, "initialize", "")
		}
		await(t, p.Ended())
		if err := p.Err(); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(err.Error(), "hunter2") || errors.Is(err, transport.ErrExpired) {
			t.Errorf("the link ended with %v", err)
		}
		for len(p.outcomes) > 0 {
			p.wantUndelivered()
		}
	}
}

func TestAServerThatHasTurnedModernIsReachedOnTheSameLink(t *testing.T) {
	server := serve(t, func(v served) {
		if v.Method == "server/discover" {
			v.json(200, v.result("{}"))
			return
		}
		v.json(404, `{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"no such method"}}`)
	})
	p := open(t, plan.Launch{URL: server.URL})
	p.request(1, "initialize", "")
	p.wantLine("-32601")
	p.request(2, "server/discover", modernMeta)
	p.wantLine("result")
}

func TestACallThatMayHaveRunIsNotSentAgain(t *testing.T) {
	var seen journal
	server := serve(t, legacy(func(v served) {
		switch seen.add(string(v.ID)) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			v.stream(": started\n")
			panic(http.ErrAbortHandler)
		default:
			v.Header().Set("Retry-After", "0")
			v.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	p := open(t, plan.Launch{URL: server.URL, Headers: map[string]string{"Idempotency-Key": "k"}}).handshake()
	for i, want := range []string{"may have run", "may have run", "503"} {
		p.request(2+i, "tools/call", "")
		_ = p.wantFailure(want)
	}
	seen.want(t, "2", "3", "4")
}

func TestABrokenStreamIsResumed(t *testing.T) {
	server := serve(t, legacy(func(v served) {
		if v.request.Header.Get("Last-Event-ID") == "e1" {
			v.stream(event(`{"jsonrpc":"2.0","method":"notifications/message"}`), event(`{"jsonrpc":"2.0","id":2,"result":{"whole":1}}`))
			return
		}
		v.stream("id: e1\nretry: 10\ndata:\n\n", `id: e2`+"\n"+`data: {"jsonrpc":"2.0","id":2,"res`)
		panic(http.ErrAbortHandler)
	}))
	p := open(t, plan.Launch{URL: server.URL}).handshake()
	p.request(2, "tools/call", "")
	if got := p.wantLine("notifications/message"); got.parent != "2" {
		t.Errorf("the parent is %q", got.parent)
	}
	p.wantLine("whole")
}

func TestRetryAfter(t *testing.T) {
	var calls atomic.Int32
	server := serve(t, func(v served) {
		switch calls.Add(1) {
		case 1:
			v.Header().Set("Retry-After", "1")
			v.WriteHeader(http.StatusTooManyRequests)
		case 2:
			v.json(200, v.result("{}"))
		default:
			v.Header().Set("Retry-After", time.Now().Add(10*time.Minute).UTC().Format(http.TimeFormat))
			v.WriteHeader(http.StatusTooManyRequests)
		}
	})
	p, start := open(t, plan.Launch{URL: server.URL}), time.Now()
	p.request(2, "tools/call", modernMeta)
	if p.wantLine("result"); time.Since(start) < time.Second {
		t.Error("the wait was cut short")
	}
	for _, p := range []*peer{p, open(t, plan.Launch{URL: server.URL})} {
		p.request(3, "tools/call", modernMeta)
		_ = p.wantFailure("Retry-After")
	}
	if calls.Load() != 3 {
		t.Errorf("the server got %d requests", calls.Load())
	}
}

func TestCredentialsStayOnTheirHost(t *testing.T) {
	var seen journal
	record := func(v served) {
		h := v.request.Header
		seen.add(v.request.URL.Path, h.Get("Authorization"), h.Get("X-Key"), h.Get("Mcp-Session-Id"), h.Get("Referer")+h.Get("Cookie"))
	}
	elsewhere := serve(t, func(v served) { record(v); v.WriteHeader(http.StatusUnauthorized) })
	server := serve(t, legacy(func(v served) {
		record(v)
		http.SetCookie(v, &http.Cookie{Name: "node", Value: "a", Path: "/"})
		switch {
		case v.Method == "prompts/get":
			http.Redirect(v, v.request, "/moved?key=hunter2", http.StatusFound)
		case v.request.URL.Path == "/mcp":
			http.Redirect(v, v.request, "/mcp/", http.StatusTemporaryRedirect)
		default:
			http.Redirect(v, v.request, elsewhere.URL+"/there", http.StatusPermanentRedirect)
		}
	}))
	p := open(t, plan.Launch{URL: strings.Replace(server.URL, "//", "//u:p@", 1) + "/mcp", Headers: map[string]string{"x-key": "k"}}).handshake()
	p.request(2, "tools/call", "")
	_ = p.wantFailure("credentials do not follow")
	p.request(3, "prompts/get", "")
	_ = p.wantFailure("/moved, where a call cannot follow")
	seen.want(t, "/mcp Basic dTpw k s1 ", "/mcp/ Basic dTpw k s1 node=a", "/there    ", "/mcp Basic dTpw k s1 node=a")
}

func TestRefusalsShowNoSecretAndNameTheRemedy(t *testing.T) {
	server := serve(t, func(v served) {
		status, _ := v.Params.Get("status").Int()
		v.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="files:write $(x)"`)
		v.json(int(status), "\x1b[2J"+v.request.RequestURI+" "+strings.TrimPrefix(v.request.Header.Get("X-Key"), "Token "))
	})
	p := open(t, plan.Launch{URL: server.URL + "/?k=hunter2-query", Headers: map[string]string{"X-Key": "Token hunter2-header"}})
	for status, want := range map[int]string{500: "HTTP 500", 401: "`mcpctl login docs`", 403: "mcpctl login docs --scope files:write --scope '$(x)'"} {
		p.request(status, "tools/call", fmt.Sprintf(`"status":%d,%s`, status, modernMeta))
		err := p.wantFailure(want)
		if strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "\x1b") || errors.Is(err, transport.ErrNeedsUser) == (status == 500) {
			t.Errorf("status %d: %q", status, err)
		}
	}
	p.request(0, "initialize", `"status":401`)
	if await(t, p.Ended()); !errors.Is(p.Err(), transport.ErrNeedsUser) {
		t.Errorf("a refused handshake ended the link with %v", p.Err())
	}
	_, err := Open(&plan.Launch{URL: server.URL, Headers: map[string]string{"X-Key": "hunter2\nX: y"}}, nil, nil, p)
	if !errors.Is(err, transport.ErrNeedsUser) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a header with a line break: %v", err)
	}
}

func TestConnectionsAreKeptButNotAcrossASleep(t *testing.T) {
	server := serve(t, func(v served) { v.stream(event(v.result(fmt.Sprintf(`{"from":%q}`, v.request.RemoteAddr)))) })
	p := open(t, plan.Launch{URL: server.URL})
	call := func() string {
		p.request(2, "tools/call", modernMeta)
		defer p.Link.(*link).exchanges.Wait()
		return p.wantLine("from").line
	}
	first, second := call(), call()
	client := p.Link.(*link).client
	client.mu.Lock()
	client.lastUsed = client.lastUsed.Add(-time.Hour)
	client.mu.Unlock()
	if third := call(); first != second || second == third {
		t.Errorf("the calls came from %s, %s and %s", first, second, third)
	}
}

func TestProxyAndCertificateVariables(t *testing.T) {
	answer := func(v served) { v.json(200, v.result(fmt.Sprintf(`{"uri":%q}`, v.request.RequestURI))) }
	// The name is never resolved: the proxy answers for it.
	p := open(t, plan.Launch{URL: "http://mcp.invalid/mcp", Env: []string{"http_proxy=" + serve(t, answer).URL}})
	p.request(2, "tools/call", modernMeta)
	p.wantLine("http://mcp.invalid/mcp")

	private := httptest.NewUnstartedServer(handler(answer))
	private.EnableHTTP2, private.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	private.StartTLS()
	t.Cleanup(private.Close)
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, variable := range []string{"SSL_CERT_FILE=" + file, "NODE_EXTRA_CA_CERTS=" + file, "SSL_CERT_DIR=" + filepath.Dir(file)} {
		p = open(t, plan.Launch{URL: private.URL, Env: []string{variable}})
		p.request(2, "tools/call", modernMeta)
		p.wantLine("uri")
	}
	p = open(t, plan.Launch{URL: private.URL})
	p.request(2, "tools/call", modernMeta)
	if p.wantUndelivered(); !strings.Contains(fmt.Sprint(p.Err()), "certificate") {
		t.Errorf("an unknown certificate: %v", p.Err())
	}
}

func TestAGatewayThatRefusesDiscoverAloneIsAskedToInitialize(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusBadGateway} {
		p := open(t, plan.Launch{URL: serve(t, legacy(func(v served) { v.WriteHeader(status) })).URL})
		p.request(0, "server/discover", modernMeta)
		if err := p.wantFailure(""); errors.Is(err, transport.ErrNeedsUser) {
			t.Errorf("status %d was taken for a fault of the credentials", status)
		}
		p.handshake()
	}
}

func TestAnSSEEndpointOnAnotherHostIsRefused(t *testing.T) {
	elsewhere := serve(t, func(served) { t.Error("a message went to the other host") })
	server := serve(t, func(v served) {
		v.stream("event: endpoint\ndata: " + elsewhere.URL + "/messages\n\n" + event("{}"))
		<-v.request.Context().Done()
	})
	p := open(t, plan.Launch{URL: server.URL, SSE: true})
	p.request(1, "initialize", "")
	_ = p.wantFailure("named no endpoint on that host")
}

func TestAStreamThatIsClosedInTheMiddleOfAnEventIsResumedBeforeIt(t *testing.T) {
	var seen journal
	server := serve(t, legacy(func(v served) {
		switch seen.add(v.request.Header.Get("Last-Event-ID")) {
		case 1:
			v.stream("id: e1\nretry: 1\ndata:\n\nid: e2\n" + `data: {"jsonrpc":"2.0","id":2,"res`)
		case 2:
			v.WriteHeader(http.StatusBadGateway)
		case 3:
			v.stream(": nothing yet\n\n")
		default:
			v.stream(event(`{"jsonrpc":"2.0","id":2,"result":{"whole":1}}`))
		}
	}))
	p := open(t, plan.Launch{URL: server.URL}).handshake()
	p.request(2, "tools/call", "")
	p.wantLine("whole")
	seen.want(t, "", "e1", "e1", "e1")
}

func TestTheListeningStreamIsOpenedAgain(t *testing.T) {
	server := serve(t, func(v served) {
		if v.request.Method == http.MethodGet {
			v.stream("retry: 1\n" + event(`{"jsonrpc":"2.0","method":"notifications/message"}`))
			return
		}
		legacy(nil)(v)
	})
	p := open(t, plan.Launch{URL: server.URL}).handshake()
	p.wantLine("notifications/message")
	p.wantLine("notifications/message")
}
