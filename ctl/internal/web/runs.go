package web

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/tools"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const keptRuns = 20

var errNoRun = errors.New("the page no longer keeps this call; it is in the list of calls")

// run is arguments from the page and, once it has started, their call. An address holds only its id, so no argument gets into the browser's history.
type run struct {
	id      string
	request tools.Request
	cancel  context.CancelFunc

	mu  sync.Mutex
	now runState
}

type runState struct {
	began, ended time.Time
	progress     jsonrpc.Object
	questions    []question
	result       jsonrpc.Raw
	err          error
	cancelled    bool
}

// question is an elicitation that waits for the user.
type question struct {
	id     jsonrpc.Raw
	params jsonrpc.Object
	answer func(jsonrpc.Object) error
}

func (r runState) running() bool { return !r.began.IsZero() && r.ended.IsZero() }

func (r *run) state() runState {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.now
	state.questions = slices.Clone(state.questions)
	return state
}

func (r *run) listen(m jsonrpc.Message, answer func(jsonrpc.Object) error) {
	if m.Method == "notifications/cancelled" {
		r.dropQuestion(m.Params.Get("requestId"))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.IsRequest() {
		r.now.questions = append(r.now.questions, question{m.ID, m.Params, answer})
	} else if m.Method == "notifications/progress" {
		r.now.progress = m.Params
	}
}

// dropQuestion reports whether the question still waited.
func (r *run) dropQuestion(id jsonrpc.Raw) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := len(r.now.questions)
	r.now.questions = slices.DeleteFunc(r.now.questions, func(q question) bool { return q.id == id })
	return len(r.now.questions) < before
}

// start goes on without the browser, so that a reload finds the call again.
func (s *Site) start(request tools.Request) *run {
	r := newRun(request)
	ctx, cancel := context.WithCancel(s.ctx)
	r.cancel, r.now.began, request.Listen = cancel, time.Now(), r.listen
	s.workers.Go(func() {
		defer cancel()
		result, err := tools.Call(ctx, request)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.now = runState{began: r.now.began, ended: time.Now(), result: result.Raw(), err: err, cancelled: err != nil && ctx.Err() != nil}
	})
	return s.runs.add(r)
}

func newRun(request tools.Request) *run {
	return &run{id: strings.ToLower(rand.Text()[:10]), request: request, cancel: func() {}}
}

// runs keeps the latest, and all that have not ended.
type runs struct {
	mu  sync.Mutex
	all []*run
}

func (rs *runs) add(r *run) *run {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if oldest := slices.IndexFunc(rs.all, func(r *run) bool { return !r.state().running() }); oldest >= 0 && len(rs.all) >= keptRuns {
		rs.all = slices.Delete(rs.all, oldest, oldest+1)
	}
	rs.all = append(rs.all, r)
	return r
}

func (rs *runs) find(id string) *run {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if at := slices.IndexFunc(rs.all, func(r *run) bool { return r.id == id }); at >= 0 {
		return rs.all[at]
	}
	return nil
}
