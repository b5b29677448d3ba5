// Package web is the page of mcpctl ui. Each screen is HTML that follows from its address alone.
// The script in static/ fetches that address again and again, and patches in what has changed.
// What an action does is left to the command of its name.
package web

import (
	"context"
	"embed"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	g "maragu.dev/gomponents"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/internal/paths"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

//go:embed static
var static embed.FS

// Site serves the screens and their actions to anyone, so it belongs behind a Guard.
type Site struct {
	*http.ServeMux
	layout paths.Layout
	// self is this process, and dir its folder.
	self  *pb.Caller
	dir   string
	began time.Time

	// ctx and workers cover all that outlives a request.
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	cache   cache
	history history
	runs    runs
}

// New begins to measure memory, until Close.
func New(ctx context.Context) (*Site, error) {
	layout, layoutErr := paths.Find()
	self, selfErr := control.NewCaller("")
	if err := errors.Join(layoutErr, selfErr); err != nil {
		return nil, err
	}
	s := &Site{ServeMux: http.NewServeMux(), layout: layout, self: self, dir: string(self.GetDir()), began: time.Now(), runs: runs{pages: map[string]*page{}}}
	s.ctx, s.cancel = context.WithCancel(ctx)

	s.Handle("GET /{$}", s.screen("Overview", s.overview))
	s.Handle("GET /server", s.screen("Servers", s.serverScreen))
	s.Handle("GET /calls", s.screen("Calls", s.callsScreen))
	s.Handle("GET /try", s.screen("Try", s.tryScreen))
	s.Handle("GET /memory.svg", chart(s.memoryChart))
	s.Handle("GET /timeline.svg", chart(s.timelineChart))
	s.HandleFunc("GET /image", s.serveImage)
	s.HandleFunc("GET /result", s.serveResult)
	s.Handle("GET /static/{name}", http.FileServerFS(static))
	for name, act := range s.actions() {
		s.Handle("POST /do/"+name, s.action(act))
	}
	s.workers.Go(s.sample)
	return s, nil
}

// Close cancels the calls that still run.
func (s *Site) Close() {
	s.cancel()
	s.workers.Wait()
}

// screen goes on with the last status while the daemon gives none.
func (s *Site) screen(name string, render func(*gateway, url.Values) g.Node) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.runs.hear(r.Header)
		status, query, body := s.status(), r.URL.Query(), loading("Asking the daemon")
		if status.ready {
			body = render(status.value, query)
		} else if status.err != nil {
			body = empty("Servers and calls appear here once the daemon answers.")
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = document(name, status, s.runningCalls(query.Get("run")), body).Render(w) // The browser has left.
	}
}

// link spells a relative address from names and values, without the empty ones.
func link(path string, pairs ...string) string { return relink(path, nil, pairs...) }

// relink is link on top of an address's present query.
func relink(path string, query url.Values, pairs ...string) string {
	changed := url.Values{}
	maps.Copy(changed, query)
	for pair := range slices.Chunk(pairs, 2) {
		changed.Set(pair[0], pair[1])
	}
	maps.DeleteFunc(changed, func(_ string, values []string) bool { return values[0] == "" })
	return (&url.URL{Path: path, RawQuery: changed.Encode()}).String()
}
