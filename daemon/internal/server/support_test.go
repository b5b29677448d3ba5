package server_test

import (
	"crypto/rand"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/registry"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/daemon/internal/server/servertest"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const second = time.Second

type world = servertest.World

var (
	simulate = servertest.Run
	client   = &call.Client{Revision: call.LegacyRevisions[0], Capabilities: jsonrpc.EmptyObject}
)

// session follows its lease as a real one does, and keeps what it is told.
type session struct {
	w       *world
	lease   *registry.Lease
	account budget.Account
	binding *server.Binding
	stake   server.Stake

	mu        sync.Mutex
	snapshot  server.Snapshot
	replies   map[*call.Call][]call.Reply
	questions []*call.Question
	heard     []string
}

func join(w *world) *session { return joinAs(w, client) }

func joinAs(w *world, client *call.Client) *session {
	s := &session{w: w, account: budget.Account{Budget: &w.Budget}, replies: map[*call.Call][]call.Reply{}}
	since := time.Now()
	s.lease = w.Registry().Acquire(plan.Session{ID: rand.Text()}, nil, func(assigned registry.Assigned) {
		if a := assigned.Servers[0]; s.binding == nil || s.binding.Server != a.Server {
			s.binding = a.Server.Bind(s, &s.account, server.Terms{Entry: &a.Entry, Since: since}, s.binding)
		}
	})
	w.Registry().SetClient(s.lease, server.Client{Client: client})
	synctest.Wait()
	return s
}

func (s *session) leave() {
	s.binding.Leave()
	s.w.Registry().Release(s.lease)
	synctest.Wait()
}

func (s *session) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *session) Changed(_ *server.Binding, snapshot server.Snapshot) {
	s.locked(func() { s.snapshot = snapshot })
}
func (s *session) Reply(c *call.Call, r call.Reply) {
	s.locked(func() { s.replies[c] = append(s.replies[c], r) })
}
func (s *session) Ask(q *call.Question)    { s.locked(func() { s.questions = append(s.questions, q) }) }
func (s *session) Withdraw(*call.Question) {}
func (s *session) ID() string              { return "" }
func (s *session) Stderr(string)           {}
func (s *session) Stake() *server.Stake    { return &s.stake }

func (s *session) Notify(_ *call.Call, method string, _ jsonrpc.Object) {
	s.locked(func() { s.heard = append(s.heard, method) })
}

func (s *session) request(method string, params jsonrpc.Raw) *call.Call {
	c := &call.Call{Method: method, Params: params.Object(), Client: client, Record: call.Record{Tool: "query"}}
	s.binding.Call(c)
	synctest.Wait()
	return c
}

func (s *session) call() *call.Call { return s.request(call.CallTool, `{}`) }

func (s *session) callNumber(n int) *call.Call {
	return s.request(call.CallTool, `{"n":`+jsonrpc.Int(int64(n))+`}`)
}

func (s *session) cancel(c *call.Call) {
	s.binding.Cancel(c, "")
	synctest.Wait()
}

func (s *session) command(e instance.Event) {
	s.binding.Server.Handle(e)
	synctest.Wait()
}

// expect checks the state, and how many processes have been asked for.
func (s *session) expect(state instance.Phase, starts int) {
	s.w.Helper()
	if s.w.WantStarts(starts); s.binding.Server.Status().State != state {
		s.w.Fatalf("it is %+v, want %s", s.binding.Server.Status(), state)
	}
}

func (s *session) repliesTo(c *call.Call) (replies []call.Reply) {
	synctest.Wait()
	s.locked(func() { replies = s.replies[c] })
	return replies
}

// expectReply wants the one reply to have arrived, with that text in its error, or with none.
func (s *session) expectReply(c *call.Call, text string) {
	s.w.Helper()
	if r := s.repliesTo(c); len(r) != 1 || !strings.Contains(r[0].Message(), text) || (text == "") != r[0].Result.Exists() {
		s.w.Fatalf("got the replies %+v, want one with the error %q", r, text)
	}
}

func (s *session) expectNoReply(c *call.Call) {
	s.w.Helper()
	if r := s.repliesTo(c); len(r) > 0 {
		s.w.Fatalf("got %+v too early", r)
	}
}

// numbers returns the "n" of each call that the newest process has been sent.
func numbers(w *world) (all []int) {
	for _, m := range w.Last().Got(call.CallTool) {
		n, _ := m.Params.Get("n").Int()
		all = append(all, int(n))
	}
	return all
}
