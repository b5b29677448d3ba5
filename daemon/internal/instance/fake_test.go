package instance_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// world is a legacy server in memory, on the fake clock of a synctest bubble.
type world struct {
	t        *testing.T
	began    time.Time
	launch   plan.Launch
	services *instance.Services

	mu sync.Mutex
	// missing makes each start fail, and silent makes each process say nothing.
	missing, silent bool
	starts          []time.Duration
	processes       []*process
}

func simulate(t *testing.T, scenario func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, began: time.Now(), launch: plan.Launch{Name: "db", Mode: config.Shared, Policy: plan.Policy{
			MaxRestarts: 5, RestartBackoff: time.Second, StartTimeout: time.Minute, RequestTimeout: time.Minute, MaxRequestBytes: 1 << 20,
		}}}
		w.services = &instance.Services{
			Open: w.open, LogFile: func(string) io.Writer { return io.Discard },
			Catalogs: catalog.OpenStore("", slog.New(slog.DiscardHandler)), History: &events.History{},
		}
		scenario(w)
	})
}

func (w *world) begin(predecessors ...*instance.Instance) *instance.Instance {
	inst := instance.New(new(w.launch), nil, w.services)
	inst.Begin(predecessors)
	w.t.Cleanup(func() {
		inst.Retire()
		<-inst.Done()
	})
	synctest.Wait()
	return inst
}

func (w *world) set(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// expect checks the state, and how many processes have been asked for.
func (w *world) expect(inst *instance.Instance, state instance.State, starts int) {
	w.t.Helper()
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if got := inst.Status(); got.State != state || len(w.starts) != starts {
		w.t.Fatalf("at %v: %s after %d starts, want %s after %d (%s)", time.Since(w.began), got.State, len(w.starts), state, starts, got.LastError)
	}
}

func (w *world) last() *process {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.processes[len(w.processes)-1]
}

func (w *world) open(_ context.Context, _ *plan.Launch, _ *logs.Server, sink transport.Sink) (transport.Link, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.starts = append(w.starts, time.Since(w.began))
	if w.missing {
		return nil, errors.New("not found")
	}
	p := &process{sink: sink, silent: w.silent, ended: make(chan struct{})}
	w.processes = append(w.processes, p)
	return p, nil
}

// process answers the handshake and the list by itself, and leaves calls to the test.
type process struct {
	sink   transport.Sink
	silent bool
	ended  chan struct{}
	once   sync.Once

	mu       sync.Mutex
	received []jsonrpc.Message
}

func (p *process) Send(m jsonrpc.Message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.received = append(p.received, m)
	result, known := map[string]jsonrpc.Raw{
		call.Discover:   `{}`,
		call.Initialize: `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`,
		call.ListTools:  `{"tools":[{"name":"query","inputSchema":{"type":"object"}}]}`,
	}[m.Method]
	if known && !p.silent {
		go p.sink.Receive(jsonrpc.Message{ID: m.ID, Result: result.Object()}, "")
	}
	return nil
}

func (p *process) Ended() <-chan struct{} { return p.ended }
func (p *process) Err() error             { return errors.New("exited with status 1") }
func (p *process) Close()                 { p.once.Do(func() { close(p.ended) }) }
func (p *process) PID() int               { return 1 }

// got returns the messages of a method; "" gives the responses.
func (p *process) got(method string) (messages []jsonrpc.Message) {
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

func (p *process) say(line jsonrpc.Raw) {
	m, _ := jsonrpc.Parse(line)
	p.sink.Receive(m, "")
}

func (p *process) finish(nth int) { p.say(`{"id":` + p.got(call.CallTool)[nth].ID + `,"result":{}}`) }

// session makes calls, and keeps the questions that it is asked.
type session struct {
	answers  chan func(call.Reply)
	rerouted chan *call.Call
}

func newSession() *session {
	return &session{answers: make(chan func(call.Reply), 8), rerouted: make(chan *call.Call, 8)}
}

func (*session) Notify(string, jsonrpc.Object) {}
func (*session) Changed()                      {}
func (s *session) Reroute(c *call.Call)        { s.rerouted <- c }

func (s *session) Ask(_ call.Question, answer func(call.Reply)) func() {
	s.answers <- answer
	return func() {}
}

func (s *session) call(inst *instance.Instance, params jsonrpc.Raw) (*call.Call, chan call.Reply) {
	replies := make(chan call.Reply, 2)
	c := call.New(call.CallTool, params.Object(), &call.Client{}, func(r call.Reply) { replies <- r })
	c.Caller, c.Session = s, s
	inst.Call(c)
	synctest.Wait()
	return c, replies
}
