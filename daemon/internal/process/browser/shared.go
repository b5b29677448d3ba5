package browser

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/tree"
)

//go:embed host.mjs
var hostScript []byte

// ErrUnfit means that the session needs a process of its own.
var ErrUnfit = errors.New("it runs a process for each session in spite of shareBrowser")

// Shared holds the processes that serve a context to each of several sessions. Its zero value is ready, and may be used concurrently.
type Shared struct {
	mu sync.Mutex
	// hosts holds those that take new sessions, and unfit why others could not.
	hosts  map[string]*host
	unfit  sync.Map
	lastID int64
}

// Retire gives the sessions of a server that join from now on a new process. The old one ends with its last context.
func (s *Shared) Retire(server string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.hosts, func(_ string, h *host) bool { return h.server == server })
}

// A host is one process, and the Sink of its link.
type host struct {
	server  string
	start   func() (transport.Link, error)
	members sync.Map // Keyed by id.
	count   int      // Guarded by Shared.mu.
}

// Join returns a link to a new context in the process of launch.Browser. It calls start if that does not run.
func (s *Shared) Join(ctx context.Context, launch *plan.Launch, sink transport.Sink, start func(*plan.Launch, transport.Sink) (transport.Link, error)) (transport.Link, error) {
	key := launch.Browser.Identity + launch.Browser.Restamp().Code
	if err, unfit := s.unfit.Load(key); unfit {
		return nil, err.(error)
	}
	m := &member{shared: s, key: key, sink: sink, answers: make(chan jsonrpc.Message, 2), ended: make(chan struct{})}
	s.mu.Lock()
	if s.hosts == nil {
		s.hosts = map[string]*host{}
	}
	if m.host = s.hosts[key]; m.host == nil {
		m.host = &host{server: launch.Name}
		m.host.start = sync.OnceValues(func() (transport.Link, error) { return start(withScript(*launch.Browser), m.host) })
		s.hosts[key] = m.host
	}
	s.lastID++
	m.id = jsonrpc.Int(s.lastID)
	m.host.count++
	s.mu.Unlock()

	m.host.members.Store(m.id, m)
	var err error
	if m.Link, err = m.host.start(); err != nil {
		m.leave(true)
		return nil, err
	}
	m.Packaged = m.Link.(transport.Packaged)
	go m.follow()
	answer, err := m.ask(ctx, "mcpmux/open", m.params().With("dir", jsonrpc.String(launch.Dir)))
	if answer.Error != "" {
		reason := answer.Error.Get("message").Text()
		if code, _ := answer.Error.Get("code").Int(); code != 0 {
			reason = "this version of Playwright or its runtime lacks what that takes"
		}
		err = fmt.Errorf("%w, since %s", ErrUnfit, reason)
		s.unfit.Store(key, err)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func withScript(launch plan.Launch) *plan.Launch {
	options := launch.Process().Getenv("NODE_OPTIONS") + " --import=data:text/javascript;base64," + base64.StdEncoding.EncodeToString(hostScript)
	launch.Env = append(slices.Clip(launch.Env), "NODE_OPTIONS="+options)
	return &launch
}

func (h *host) Receive(message jsonrpc.Message, _ jsonrpc.Raw) {
	if m, found := h.members.Load(message.ID); found && message.IsResponse() {
		m.(*member).answers <- message
	} else if m, found := h.members.Load(message.Params.Get("session")); found {
		m.(*member).receive(message.Params.Get("message"))
	}
}

// Failed and Undelivered concern only the requests of ask, which sees the link's end by itself.
func (h *host) Failed(jsonrpc.Raw, error) {}
func (h *host) Undelivered(jsonrpc.Raw)   {}

// A member is one session's link. Its Link is the host's.
type member struct {
	transport.Link
	transport.Packaged
	shared  *Shared
	key     string
	host    *host
	id      jsonrpc.Raw
	answers chan jsonrpc.Message
	closing sync.Once
	ended   chan struct{}

	mu sync.Mutex
	// sink is nil once it has ended.
	sink transport.Sink
}

func (m *member) params() jsonrpc.Object { return jsonrpc.EmptyObject.Object().With("session", m.id) }
func (m *member) Ended() <-chan struct{} { return m.ended }

func (m *member) Send(message jsonrpc.Message) error {
	line := message.AppendLine(nil)
	return m.Link.Send(jsonrpc.Message{Method: "mcpmux/relay", Params: m.params().With("message", jsonrpc.Own(line[:len(line)-1]))})
}

func (m *member) receive(text jsonrpc.Raw) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if message, fault := jsonrpc.Parse(text); fault == nil && m.sink != nil {
		m.sink.Receive(message, "")
	}
}

func (m *member) ask(ctx context.Context, method string, params jsonrpc.Object) (jsonrpc.Message, error) {
	_ = m.Link.Send(jsonrpc.Message{ID: m.id, Method: method, Params: params}) // It fails only when the link ends.
	select {
	case answer := <-m.answers:
		return answer, nil
	case <-m.Link.Ended():
		return jsonrpc.Message{}, cmp.Or(m.Err(), transport.ErrEnded)
	case <-ctx.Done():
		return jsonrpc.Message{}, context.Cause(ctx)
	}
}

func (m *member) follow() {
	select {
	case <-m.Link.Ended():
		m.Close()
	case <-m.ended:
	}
}

// Close ends the context, and with the last one the process.
func (m *member) Close() {
	m.closing.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), tree.Grace)
		defer cancel()
		_, err := m.ask(ctx, "mcpmux/close", m.params())
		if m.leave(err != nil) {
			m.Link.Close()
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.sink = nil
		close(m.ended)
	})
}

// leave keeps new sessions from a host that is broken, or that has lost its last.
func (m *member) leave(broken bool) (wasLast bool) {
	m.host.members.Delete(m.id)
	m.shared.mu.Lock()
	defer m.shared.mu.Unlock()
	m.host.count--
	if (broken || m.host.count == 0) && m.shared.hosts[m.key] == m.host {
		delete(m.shared.hosts, m.key)
	}
	return m.host.count == 0
}
