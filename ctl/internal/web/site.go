// Package web is the page of mcpctl ui. Each screen is HTML that follows from its address alone.
// The script in static/ fetches that address again and again, and patches in what has changed.
// What an action does is left to the command of its name.
package web

import (
	"context"
	"embed"
	"errors"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	g "maragu.dev/gomponents"

	"github.com/mcpmux/mcpmux/internal/paths"
)

//go:embed static
var static embed.FS

// Site serves the screens and their actions to anyone, so it belongs behind a Guard.
type Site struct {
	*http.ServeMux
	layout paths.Layout
	dir    string
	began  time.Time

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
	dir, dirErr := os.Getwd()
	if err := errors.Join(layoutErr, dirErr); err != nil {
		return nil, err
	}
	s := &Site{ServeMux: http.NewServeMux(), layout: layout, dir: dir, began: time.Now()}
	s.ctx, s.cancel = context.WithCancel(ctx)

	s.Handle("GET /{$}", s.screen("Overview", s.overview))
	s.Handle("GET /server", s.screen("Servers", s.serverScreen))
	s.Handle("GET /calls", s.screen("Calls", s.callsScreen))
	s.Handle("GET /try", s.screen("Try", s.tryScreen))
	s.Handle("GET /memory.svg", chart(s.memoryChart))
	s.Handle("GET /timeline.svg", chart(s.timelineChart))
	s.HandleFunc("GET /image", s.serveImage)
	s.HandleFunc("GET /result", s.serveResult)
	s.HandleFunc("GET /static/{name}", serveStatic)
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

func serveStatic(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, static, "static/"+r.PathValue("name"))
}

// screen answers 503 while there is no status. The script then keeps what it shows, with anything typed into it.
func (s *Site) screen(name string, render func(*gateway, url.Values) g.Node) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		status := s.status()
		body := empty("Servers and calls appear here once the daemon answers.")
		if status.err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			body = status.render("Asking the daemon", func(gw *gateway) g.Node { return render(gw, r.URL.Query()) })
		}
		_ = document(name, status, body).Render(w) // The browser has left.
	}
}

// link spells a relative address from names and values, without the empty ones.
func link(path string, pairs ...string) string { return relink(path, nil, pairs...) }

// relink is link on top of an address's present query.
func relink(path string, query url.Values, pairs ...string) string {
	changed := url.Values{}
	for name := range query {
		changed.Set(name, query.Get(name))
	}
	for i := 0; i < len(pairs); i += 2 {
		changed.Set(pairs[i], pairs[i+1])
	}
	for name := range changed {
		if changed.Get(name) == "" {
			changed.Del(name)
		}
	}
	return (&url.URL{Path: path, RawQuery: changed.Encode()}).String()
}
