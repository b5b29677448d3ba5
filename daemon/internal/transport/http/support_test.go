package http

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience   = 45 * time.Second
	modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`
)

// served is one HTTP request to a test server.
type served struct {
	http.ResponseWriter
	request *http.Request
	body    string
	jsonrpc.Message
}

func (v served) result(result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, v.ID, result)
}

func (v served) json(status int, text string) {
	v.Header().Set("Content-Type", "application/json")
	v.WriteHeader(status)
	_, _ = io.WriteString(v, text)
}

// stream writes parts of an event stream, each in a packet of its own.
func (v served) stream(parts ...string) {
	v.Header().Set("Content-Type", "text/event-stream")
	for _, part := range parts {
		_, _ = io.WriteString(v, part)
		_ = http.NewResponseController(v.ResponseWriter).Flush()
	}
}

func event(data string) string { return "data: " + data + "\n\n" }

func handler(handle func(served)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m, _ := jsonrpc.Parse(jsonrpc.Raw(body))
		handle(served{w, r, string(body), m})
	})
}

func serve(t *testing.T, handle func(served)) *httptest.Server {
	server := httptest.NewServer(handler(handle))
	t.Cleanup(server.Close)
	return server
}

// legacy does the handshake of a server with sessions and no GET stream, and leaves the rest to handle.
func legacy(handle func(served)) func(served) {
	return func(v served) {
		switch {
		case v.Method == "initialize":
			v.Header().Set("Mcp-Session-Id", "s1")
			v.json(200, v.result(`{"protocolVersion":"2025-06-18"}`))
		case v.Method == "notifications/initialized" || v.request.Method == http.MethodDelete:
			v.WriteHeader(http.StatusAccepted)
		case v.request.Method == http.MethodGet && v.request.Header.Get("Last-Event-ID") == "":
			v.WriteHeader(http.StatusMethodNotAllowed)
		default:
			handle(v)
		}
	}
}

// outcome is one call of the Sink.
type outcome struct {
	line            string
	parent, id      jsonrpc.Raw
	err             error
	wasNotDelivered bool
}

// peer stands in for the backend.
type peer struct {
	transport.Link
	t        *testing.T
	outcomes chan outcome
	warnings journal
}

func (p *peer) Receive(m jsonrpc.Message, parent jsonrpc.Raw) {
	p.outcomes <- outcome{line: strings.TrimSuffix(string(m.AppendLine(nil)), "\n"), parent: parent, id: m.ID}
}
func (p *peer) Failed(id jsonrpc.Raw, cause error) { p.outcomes <- outcome{id: id, err: cause} }
func (p *peer) Undelivered(id jsonrpc.Raw)         { p.outcomes <- outcome{id: id, wasNotDelivered: true} }

// Write takes an entry of the server's log, and keeps it without its time.
func (p *peer) Write(entry []byte) (int, error) {
	_, text, _ := strings.Cut(strings.TrimSuffix(string(entry), "\n"), " ")
	p.warnings.add(text)
	return len(entry), nil
}

func open(t *testing.T, launch plan.Launch) *peer {
	t.Helper()
	launch.Name, launch.Identity = "docs", fmt.Sprintf("%p", t)
	p := &peer{t: t, outcomes: make(chan outcome, 1000)}
	var err error
	if p.Link, err = Open(&launch, nil, logs.NewServer(p, nil), p); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func (p *peer) send(line string) {
	p.t.Helper()
	m, fault := jsonrpc.Parse(jsonrpc.Raw(line))
	if fault != nil {
		p.t.Fatal(fault)
	}
	if err := p.Send(m); err != nil {
		p.t.Fatalf("sending %s: %v (%v)", line, err, p.Err())
	}
}

func (p *peer) request(id int, method, members string) {
	p.t.Helper()
	p.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, id, method, members))
}

func (p *peer) handshake() *peer {
	p.t.Helper()
	p.request(1, "initialize", "")
	p.wantLine("protocolVersion")
	p.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return p
}

func await[T any](t *testing.T, channel <-chan T) T {
	t.Helper()
	select {
	case value := <-channel:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func (p *peer) next() outcome { p.t.Helper(); return await(p.t, p.outcomes) }

func (p *peer) wantLine(part string) outcome {
	p.t.Helper()
	got := p.next()
	if got.line == "" || !strings.Contains(got.line, part) {
		p.t.Fatalf("got %.300q, fault %v, undelivered %v; want %.300q", got.line, got.err, got.wasNotDelivered, part)
	}
	return got
}

func (p *peer) wantFailure(part string) error {
	p.t.Helper()
	got := p.next()
	if got.err == nil || !strings.Contains(got.err.Error(), part) {
		p.t.Fatalf("got %.300q, fault %v, undelivered %v; want a fault with %q", got.line, got.err, got.wasNotDelivered, part)
	}
	return got.err
}

func (p *peer) wantUndelivered() {
	p.t.Helper()
	if got := p.next(); !got.wasNotDelivered {
		p.t.Fatalf("got %q, fault %v; want the request back", got.line, got.err)
	}
}

// journal records what a server saw.
type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) add(parts ...string) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, strings.Join(parts, " "))
	return len(j.entries)
}

func (j *journal) want(t *testing.T, entries ...string) {
	t.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	if got, want := strings.Join(j.entries, "\n"), strings.Join(entries, "\n"); got != want {
		t.Errorf("the server saw:\n%s\nwant:\n%s", got, want)
	}
}
