package http

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mcpmux/mcpmux/daemon/internal/gateway"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/settings"
	"github.com/mcpmux/mcpmux/internal/access"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
)

const (
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`
	ping       = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
)

// rig is a front end with no servers, whose connections are in memory and whose clock is the test's.
type rig struct {
	*Front
	t        *testing.T
	token    string
	client   http.Client
	arrivals chan net.Conn
	closed   <-chan struct{}
	end      func()
}

func (r *rig) Listener() *config.Listener     { return &config.Listener{Listen: r.Addr().String()} }
func (r *rig) Has(plan.Session, string) error { return nil }
func (r *rig) Environment() []string          { return nil }
func (r *rig) Addr() net.Addr                 { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 7411} }
func (r *rig) Close() error                   { r.end(); return nil }

func (r *rig) Accept() (net.Conn, error) {
	select {
	case conn := <-r.arrivals:
		return conn, nil
	case <-r.closed:
		return nil, net.ErrClosed
	}
}

func (r *rig) dial() net.Conn {
	ours, theirs := net.Pipe()
	r.arrivals <- theirs
	return ours
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	log, layout := slog.New(slog.DiscardHandler), paths.Under(t.TempDir())
	// Outside the bubble, since it waits on a process.
	core := must(gateway.New(gateway.Options{Settings: must(settings.Fixed([]byte("{}"), layout.StateDir)), Log: log}))
	synctest.Test(t, func(t *testing.T) {
		ctx, end := context.WithCancel(t.Context())
		r := &rig{t: t, token: must(access.Create(layout, access.Token{Name: "test"})), arrivals: make(chan net.Conn), closed: ctx.Done(), end: end}
		r.client.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return r.dial(), nil }}
		r.Front = &Front{options: Options{Gateway: core, Settings: r, Layout: layout, Log: log, Listening: func() {}}}
		r.bearers.Store(&map[string]*bearer{})
		r.apply(r)
		defer r.Front.Close(0)
		defer core.Close()
		test(t, r)
	})
}

func (r *rig) request(method, session, body string) *http.Request {
	request := must(http.NewRequestWithContext(r.t.Context(), method, r.Status().GetUrl(), strings.NewReader(body)))
	request.Header = http.Header{"Authorization": {"Bearer " + r.token}, "Content-Type": {jsonType}, sessionHeader: {session}}
	return request
}

// post returns the id of a new session.
func (r *rig) post(status int, session, body string) string {
	r.t.Helper()
	response, err := r.client.Do(r.request(http.MethodPost, session, body))
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	if text := must(io.ReadAll(response.Body)); response.StatusCode != status {
		r.t.Fatalf("%s got %s %s, want %d", body, response.Status, text, status)
	}
	return response.Header.Get(sessionHeader)
}

func (r *rig) listen(session string) io.ReadCloser {
	return must(r.client.Do(r.request(http.MethodGet, session, ""))).Body //nolint:bodyclose // The caller does.
}

func (r *rig) wantSessions(count int) {
	r.t.Helper()
	if synctest.Wait(); len(r.options.Gateway.Sessions()) != count {
		r.t.Fatalf("there are %d sessions, want %d", len(r.options.Gateway.Sessions()), count)
	}
}
