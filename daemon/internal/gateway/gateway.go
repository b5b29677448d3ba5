// Package gateway wires sessions, pool and instances into one gateway, and ends
// them in order. How sessions reach it is left to control and to package daemon.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/pool"
	"github.com/mcpmux/mcpmux/daemon/internal/process"
	"github.com/mcpmux/mcpmux/daemon/internal/router"
	"github.com/mcpmux/mcpmux/daemon/internal/session"
	"github.com/mcpmux/mcpmux/daemon/internal/settings"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/http"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/stdio"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/secret"
)

// ErrClosing means that the gateway takes no more sessions.
var ErrClosing = errors.New("the gateway is stopping")

// Options are what a gateway is made of. Without the last three it keeps no files.
type Options struct {
	Settings *settings.Settings
	Log      *slog.Logger
	StateDir string
	Logs     *logs.Files
	Secrets  *secret.Store
}

// Gateway serves sessions. Its methods may be called concurrently.
type Gateway struct {
	options    Options
	supervisor *process.Supervisor
	shared     *router.Shared

	mu       sync.Mutex
	sessions map[*session.Session]bool
	// arriving counts the sessions that are being opened.
	arriving int
	lastID   int
	closing  bool
	// left gets a value when a session has left.
	left chan struct{}
}

// New starts the servers that need no session.
func New(options Options) (*Gateway, error) {
	supervisor, err := process.NewSupervisor(options.StateDir)
	if err != nil {
		return nil, fmt.Errorf("preparing to run servers: %w", err)
	}
	g := &Gateway{options: options, supervisor: supervisor, sessions: map[*session.Session]bool{}, left: make(chan struct{}, 1)}
	history := &events.History{Log: func(e events.Event) {
		options.Log.Info(string(e.Kind), slog.String("of", e.Server+e.Session), slog.String("detail", e.Detail))
	}}
	g.shared = &router.Shared{Pins: pins.Open(g.folder("pins")), History: history}
	g.shared.Pool = pool.New(options.Settings, &instance.Services{
		Open: g.openLink, LogFile: options.Logs.Server, History: history, Catalogs: catalog.OpenStore(g.folder("catalogs"), options.Log),
	})
	return g, nil
}

func (g *Gateway) folder(name string) string {
	if g.options.StateDir == "" {
		return ""
	}
	return filepath.Join(g.options.StateDir, name)
}

func (g *Gateway) openLink(ctx context.Context, launch *plan.Launch, log *logs.Server, sink transport.Sink) (transport.Link, error) {
	if launch.URL != "" {
		return http.Open(launch, g.options.Secrets, log, sink)
	}
	if launch.PrivateDir {
		if err := os.MkdirAll(launch.Dir, 0o700); err != nil {
			return nil, err
		}
	}
	return stdio.Open(ctx, g.supervisor, launch, log, sink)
}

// History is what the gateway has done lately.
func (g *Gateway) History() *events.History { return g.shared.History }

// Attach opens a session, which must be detached.
func (g *Gateway) Attach(options session.Options) (*session.Session, error) {
	g.mu.Lock()
	if g.closing {
		g.mu.Unlock()
		return nil, ErrClosing
	}
	g.lastID++
	g.arriving++
	options.Facts.ID = strconv.Itoa(g.lastID)
	g.mu.Unlock()

	s := session.Open(g.shared, options)

	g.mu.Lock()
	g.arriving--
	g.sessions[s] = true
	closing := g.closing
	g.mu.Unlock()
	g.History().Add(events.Event{Kind: events.Attach, Session: options.Facts.ID, Detail: options.Facts.Dir})
	if closing {
		g.Detach(s)
		return nil, ErrClosing
	}
	return s, nil
}

// Detach ends a session, and cancels its calls.
func (g *Gateway) Detach(s *session.Session) {
	s.Close(nil)
	g.History().Add(events.Event{Kind: events.Detach, Session: s.Options.Facts.ID})
	// One step, or AwaitIdle could see no session and still go by the time from before this one left.
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.sessions, s)
	select {
	case g.left <- struct{}{}:
	default:
	}
}

// Sessions returns the sessions, oldest first.
func (g *Gateway) Sessions() []*session.Session {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.SortedFunc(maps.Keys(g.sessions), func(a, b *session.Session) int { return a.Started.Compare(b.Started) })
}

// Reload applies the config as it is now, and returns the faults of whole files.
func (g *Gateway) Reload() []string {
	problems := g.shared.Pool.Reload()
	g.History().Add(events.Event{Kind: events.Reload, Detail: strings.Join(problems, "; ")})
	return problems
}

// firstSessionTime is how long a daemon waits for the shim that started it, however short its timeouts.
const firstSessionTime = 10 * time.Second

// AwaitIdle returns true once there is no session and nothing is left to keep, or false
// when ctx ends. Deciding that and turning away new sessions are one step.
func (g *Gateway) AwaitIdle(ctx context.Context) (wasIdle bool) {
	for started := time.Now(); ; {
		idleAt := g.shared.Pool.IdleAt()
		g.mu.Lock()
		if first := started.Add(firstSessionTime); g.lastID == 0 && idleAt.Before(first) {
			idleAt = first
		}
		empty := len(g.sessions)+g.arriving == 0 && len(g.left) == 0
		idle := empty && !time.Now().Before(idleAt)
		g.closing = g.closing || idle
		g.mu.Unlock()
		if idle {
			return true
		}
		var due <-chan time.Time
		if empty {
			due = time.After(time.Until(idleAt))
		}
		select {
		case <-due:
		case <-g.left:
		case <-ctx.Done():
			return false
		}
	}
}

// Close lets running calls finish for a while, fails the rest, and ends every session and server.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.closing = true
	g.mu.Unlock()
	sessions := g.Sessions()
	ctx, cancel := context.WithTimeout(context.Background(), instance.DrainTime)
	defer cancel()
	for _, s := range sessions {
		s.Drain()
	}
	for _, s := range sessions {
		select {
		case <-s.Drain():
		case <-ctx.Done():
		}
	}
	for _, s := range sessions {
		s.Close(jsonrpc.Errorf(jsonrpc.CodeInternalError, "mcpmuxd stopped before the call ended; it may have run in part, and was not repeated"))
	}
	g.shared.Pool.Close()
	g.supervisor.Close()
}
