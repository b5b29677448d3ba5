// Package transporttest is a legacy server in memory, for tests that run in a synctest bubble.
package transporttest

import (
	"sync"
	"testing/synctest"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Process is a transport.Link. It answers the methods that it has a result for, and leaves the rest to the test.
type Process struct {
	Sink transport.Sink

	ended chan struct{}
	once  sync.Once

	mu       sync.Mutex
	results  map[string]jsonrpc.Raw
	received []jsonrpc.Message
	status   int
}

// Start makes a process that shakes hands and lists the tool "query", unless it is silent.
func Start(sink transport.Sink, silent bool) *Process {
	p := &Process{Sink: sink, ended: make(chan struct{}), status: 1, results: map[string]jsonrpc.Raw{}}
	if !silent {
		p.Wake()
	}
	return p
}

// Wake ends the silence of a process, for requests that are yet to come.
func (p *Process) Wake() {
	p.Answers(call.Discover, `{}`)
	p.Answers(call.Initialize, `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"db","version":"1"}}`)
	p.Answers(call.ListTools, `{"tools":[{"name":"query","inputSchema":{"type":"object"}}]}`)
}

// Answers sets the result of a method, or with "" leaves it to the test.
func (p *Process) Answers(method string, result jsonrpc.Raw) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.results[method] = result
}

// Send implements transport.Link.
func (p *Process) Send(m jsonrpc.Message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.received = append(p.received, m)
	if result := p.results[m.Method]; result != "" {
		go p.Sink.Receive(jsonrpc.Message{ID: m.ID, Result: result.Object()}, "")
	}
	return nil
}

// Ended implements transport.Link.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Err implements transport.Link.
func (p *Process) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return &transport.ExitError{Status: p.status, Text: "exited with status " + string(jsonrpc.Int(int64(p.status)))}
}

// Close implements transport.Link. A test's own call of it is a crash.
func (p *Process) Close() { p.once.Do(func() { close(p.ended) }) }

// PID implements transport.Link.
func (p *Process) PID() int { return 1 }

// Exit ends the process with a status.
func (p *Process) Exit(status int) {
	p.mu.Lock()
	p.status = status
	p.mu.Unlock()
	p.Close()
	synctest.Wait()
}

// Got returns the messages of a method so far; "" gives the responses.
func (p *Process) Got(method string) (messages []jsonrpc.Message) {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.received {
		if m.Method == method {
			messages = append(messages, m)
		}
	}
	return messages
}

// Say sends a line, and waits for all that follows from it.
func (p *Process) Say(line jsonrpc.Raw) {
	m, _ := jsonrpc.Parse(line)
	p.Sink.Receive(m, "")
	synctest.Wait()
}

// Answer responds to the nth request of a method; -1 is the last.
func (p *Process) Answer(method string, nth int, result jsonrpc.Raw) {
	requests := p.Got(method)
	p.Say(`{"id":` + requests[(nth+len(requests))%len(requests)].ID + `,"result":` + result + `}`)
}

// Finish answers the nth tool call.
func (p *Process) Finish(nth int) { p.Answer(call.CallTool, nth, `{}`) }

// Ask puts a question with that id.
func (p *Process) Ask(id jsonrpc.Raw, method string) {
	p.Say(`{"jsonrpc":"2.0","id":` + id + `,"method":` + jsonrpc.String(method) + `,"params":{}}`)
}
