//go:build conformance

package conformance

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"sync"

	"github.com/mcpmux/mcpmux/e2e/harness"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	sessionHeader      = "Mcp-Session-Id"
	codeHeaderMismatch = -32020
)

// front carries the suite's HTTP to stdio. It does only what belongs to HTTP:
// the Host and version headers, status codes, and a process for each client.
type front struct {
	command func() *exec.Cmd
	modern  bool

	mu    sync.Mutex
	pipes map[string]*pipe
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !isLocal(r.Host) {
		http.Error(w, "not a local host name", http.StatusForbidden)
		return
	}
	if r.Method == http.MethodDelete {
		f.end(r.Header.Get(sessionHeader))
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	m, fault := jsonrpc.Parse(jsonrpc.Own(body))
	version := m.Params.Get("_meta").Get(harness.MetaPrefix + "protocolVersion").Text()
	if version != "" && version != r.Header.Get("Mcp-Protocol-Version") {
		fault = jsonrpc.Errorf(codeHeaderMismatch, "the version header differs from _meta")
	}
	if fault != nil {
		f.fail(w, fault.Response(m.ID))
		return
	}
	p, err := f.pipeFor(w, r, m)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusNotFound)
	case m.IsRequest():
		f.stream(w, r, p, m)
	default:
		p.send(m)
		w.WriteHeader(http.StatusAccepted)
	}
}

func isLocal(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return name == "localhost" || net.ParseIP(name).IsLoopback()
}

// pipeFor gives a process to each legacy session. Modern requests name no
// client, so those that declare the same capabilities count as one.
func (f *front) pipeFor(w http.ResponseWriter, r *http.Request, m jsonrpc.Message) (*pipe, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := r.Header.Get(sessionHeader)
	switch {
	case f.modern:
		key = string(m.Params.Get("_meta").Get(harness.MetaPrefix + "clientCapabilities"))
	case m.Method == "initialize":
		key = rand.Text()
		w.Header().Set(sessionHeader, key)
	case f.pipes[key] == nil:
		return nil, fmt.Errorf("no session %q", key)
	}
	if f.pipes[key] == nil {
		p, err := startPipe(f.command())
		if err != nil {
			return nil, err
		}
		f.pipes[key] = p
	}
	return f.pipes[key], nil
}

func (f *front) stream(w http.ResponseWriter, r *http.Request, p *pipe, request jsonrpc.Message) {
	e := p.open(request)
	defer p.abandon(e)
	for first := true; ; first = false {
		select {
		case <-r.Context().Done():
			return
		case m := <-e.messages:
			if first && m.Error != "" {
				f.fail(w, m)
				return
			}
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = fmt.Fprintf(w, "data: %s\n", m.AppendLine(nil))
			if http.NewResponseController(w).Flush() != nil || m.IsResponse() {
				return
			}
		}
	}
}

func (f *front) fail(w http.ResponseWriter, m jsonrpc.Message) {
	w.Header().Set("Content-Type", "application/json")
	if code, _ := m.Error.Get("code").Int(); f.modern && code == jsonrpc.CodeMethodNotFound {
		w.WriteHeader(http.StatusNotFound)
	} else if f.modern {
		w.WriteHeader(http.StatusBadRequest)
	}
	_, _ = w.Write(m.AppendLine(nil))
}

func (f *front) end(key string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.pipes[key]; p != nil {
		p.close()
		delete(f.pipes, key)
	}
}

func (f *front) close() {
	for key := range f.pipes {
		f.end(key)
	}
}

// pipe is one stdio process. Ids are renumbered on it, since HTTP clients reuse them.
type pipe struct {
	cmd   *exec.Cmd
	stdin io.WriteCloser
	done  chan struct{}

	mu        sync.Mutex
	lastID    int64
	exchanges []*exchange // oldest first
}

// exchange is one open POST.
type exchange struct {
	request  jsonrpc.Message
	id       jsonrpc.Raw
	messages chan jsonrpc.Message
}

func startPipe(cmd *exec.Cmd) (*pipe, error) {
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &pipe{cmd: cmd, stdin: stdin, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		lines := jsonrpc.NewReader(stdout, jsonrpc.MaxMessageBytes)
		for line, err := lines.Next(); err == nil; line, err = lines.Next() {
			if m, fault := jsonrpc.Parse(line); fault == nil {
				p.deliver(m)
			}
		}
	}()
	return p, nil
}

// send ignores a dead process, which the suite reports as a missing reply.
func (p *pipe) send(m jsonrpc.Message) { _, _ = p.stdin.Write(m.AppendLine(nil)) }

func (p *pipe) open(request jsonrpc.Message) *exchange {
	const mostMessages = 64
	p.mu.Lock()
	p.lastID++
	e := &exchange{request: request, id: jsonrpc.Int(p.lastID), messages: make(chan jsonrpc.Message, mostMessages)}
	p.exchanges = append(p.exchanges, e)
	p.mu.Unlock()
	request.ID = e.id
	p.send(request)
	return e
}

// abandon cancels a request whose stream closed before its response.
func (p *pipe) abandon(e *exchange) {
	p.mu.Lock()
	at := slices.Index(p.exchanges, e)
	if at >= 0 {
		p.exchanges = slices.Delete(p.exchanges, at, at+1)
	}
	p.mu.Unlock()
	if at >= 0 {
		p.send(jsonrpc.Message{Method: "notifications/cancelled", Params: jsonrpc.Object{}.With("requestId", e.id)})
	}
}

// deliver puts a message on the stream that it names, or else on the newest.
func (p *pipe) deliver(m jsonrpc.Message) {
	const subscriptionID = harness.MetaPrefix + "subscriptionId"
	owner := m.Params.Get("_meta").Get(subscriptionID)
	if m.IsResponse() {
		owner = m.ID
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for at, e := range slices.Backward(p.exchanges) {
		if owner != "" && owner != e.id {
			continue
		}
		m.Params = m.Params.Edit(func(jsonrpc.Raw) jsonrpc.Raw { return e.request.ID }, "_meta", subscriptionID)
		if m.IsResponse() {
			m.ID = e.request.ID
			p.exchanges = slices.Delete(p.exchanges, at, at+1)
		}
		e.messages <- m
		return
	}
}

func (p *pipe) close() {
	_ = p.stdin.Close()
	<-p.done
	_ = p.cmd.Wait() // The suite's verdict is all that counts.
}
