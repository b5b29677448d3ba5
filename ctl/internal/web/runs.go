package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/tools"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	keptRuns = 20
	// A page has gone when it has not asked for this long. It asks every second, or about once a minute while it is away.
	pageSilence, awaySilence = 10 * time.Second, 5 * time.Minute
	pageHeader, awayHeader   = "Mcpmux-Page", "Mcpmux-Away"
)

var errNoRun = errors.New("the page no longer keeps this call; it is in the list of calls")

// runs holds the pages that have made a call, and the latest calls with all that have not ended. mu covers those too.
type runs struct {
	mu    sync.Mutex
	pages map[string]*page
	all   []*run
}

// page is one tab of a browser. Its sessions and their calls end when it has gone.
type page struct {
	ctx    context.Context
	expiry *time.Timer
	lines  map[string]*line
}

// line is a page's session with one server in one folder. It takes one call at a time, since a question does not say which it is about.
type line struct {
	session *tools.Session
	latest  *run
}

// run is a call from a page. An address holds only its id, so no argument gets into the browser's history.
type run struct {
	id, server   string
	request      tools.Request
	cancel       context.CancelFunc
	began, ended time.Time
	progress     jsonrpc.Object
	questions    []question
	result       jsonrpc.Raw
	err          error
}

// question is an elicitation that waits for the user.
type question struct {
	id     jsonrpc.Raw
	params jsonrpc.Object
	answer func(jsonrpc.Object)
}

func (r *run) address() string {
	return link("try", "server", r.server, "tool", r.request.Tool, "run", r.id)
}

// hear notes that the page which has sent a request is still there.
func (rs *runs) hear(header http.Header) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if p := rs.pages[header.Get(pageHeader)]; p != nil && header.Get(awayHeader) == "true" {
		p.expiry.Reset(awaySilence)
	} else if p != nil {
		p.expiry.Reset(pageSilence)
	}
}

// start goes on without the browser, so that a reload finds the call again.
func (s *Site) start(from *press, request tools.Request) (*run, error) {
	rs, server := &s.runs, from.form.Get("server")
	rs.mu.Lock()
	defer rs.mu.Unlock()
	maps.DeleteFunc(rs.pages, func(_ string, p *page) bool { return p.ctx.Err() != nil })
	p := rs.pages[from.page]
	if p == nil {
		ctx, end := context.WithCancel(s.ctx)
		p = &page{ctx, time.AfterFunc(pageSilence, end), map[string]*line{}}
		rs.pages[from.page] = p
	}
	place := fmt.Sprintf("%q %t %q %q", request.Server, request.Wrapped, request.Caller.Dir, request.Caller.ConfigFile)
	if p.lines[place] == nil {
		p.lines[place] = &line{}
	} else if latest := p.lines[place].latest; latest.ended.IsZero() {
		return nil, fmt.Errorf("%s of %s still runs; wait for it, or cancel it", latest.request.Tool, server)
	}
	ctx, cancel := context.WithCancel(p.ctx)
	l, r := p.lines[place], &run{id: strings.ToLower(rand.Text()[:10]), server: server, request: request, cancel: cancel, began: time.Now()}
	if oldest := slices.IndexFunc(rs.all, func(r *run) bool { return !r.ended.IsZero() }); oldest >= 0 && len(rs.all) >= keptRuns {
		rs.all = slices.Delete(rs.all, oldest, oldest+1)
	}
	l.latest, rs.all = r, append(rs.all, r)
	request.Listen = func(m jsonrpc.Message, answer func(jsonrpc.Object)) { rs.listen(r, m, answer) }
	s.workers.Go(func() {
		defer cancel()
		result, err := l.call(ctx, p, request)
		for _, q := range rs.find(r.id).questions {
			q.answer(jsonrpc.Object{}.With("action", `"cancel"`))
		}
		rs.mu.Lock()
		defer rs.mu.Unlock()
		r.ended, r.result, r.err, r.questions = time.Now(), result.Raw(), err, nil
		if err != nil && ctx.Err() != nil {
			r.err = context.Canceled
		}
	})
	return r, nil
}

func (l *line) call(ctx context.Context, p *page, request tools.Request) (result jsonrpc.Object, err error) {
	if l.session == nil || l.session.Ended() {
		if l.session, err = tools.Open(ctx, request); err != nil {
			return result, err
		}
		context.AfterFunc(p.ctx, l.session.Close)
	}
	return l.session.Call(ctx, request)
}

func (rs *runs) listen(r *run, m jsonrpc.Message, answer func(jsonrpc.Object)) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	switch m.Method {
	case "elicitation/create":
		r.questions = append(r.questions, question{m.ID, m.Params, answer})
	case "notifications/cancelled":
		r.questions = slices.DeleteFunc(slices.Clone(r.questions), func(q question) bool { return q.id == m.Params.Get("requestId") })
	case "notifications/progress":
		r.progress = m.Params
	}
}

func (rs *runs) cancel(_ context.Context, p *press) error {
	r := rs.find(p.form.Get("run"))
	if r == nil {
		return errNoRun
	}
	r.cancel()
	return nil
}

// answer is for a run's oldest question, which is the one that is shown.
func (rs *runs) answer(_ context.Context, p *press) error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	at := slices.IndexFunc(rs.all, func(r *run) bool { return r.id == p.form.Get("run") && len(r.questions) > 0 })
	if at < 0 || string(rs.all[at].questions[0].id) != p.form.Get("question") {
		return errors.New("the server no longer waits for this answer")
	}
	q, result := rs.all[at].questions[0], jsonrpc.Object{}.With("action", jsonrpc.String(p.form.Get("action")))
	if p.form.Get("action") == "accept" && q.params.Get("url") == "" {
		values, err := readFields(q.fields(), p.form)
		if err != nil {
			return err
		}
		result = result.With("content", values)
	}
	rs.all[at].questions = rs.all[at].questions[1:]
	go q.answer(result) // A daemon that does not read must not hold up the screens.
	return nil
}

// latest returns copies, which need no lock.
func (rs *runs) latest() (all []*run) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.all {
		all = append(all, new(*r))
	}
	return all
}

// find returns a copy, or nil.
func (rs *runs) find(id string) *run {
	return cmp.Or(slices.DeleteFunc(rs.latest(), func(r *run) bool { return r.id != id })...)
}
