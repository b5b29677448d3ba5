// Package gateway wires sessions and servers into one gateway, and ends
// them in order. How sessions reach it is left to the front ends.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/activity"
	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/gateway/growth"
	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/daemon/internal/process"
	"github.com/mcpmux/mcpmux/daemon/internal/process/browser"
	"github.com/mcpmux/mcpmux/daemon/internal/record"
	"github.com/mcpmux/mcpmux/daemon/internal/registry"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/daemon/internal/session"
	"github.com/mcpmux/mcpmux/daemon/internal/settings"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/bridge"
	"github.com/mcpmux/mcpmux/internal/secret"
)

// ErrClosing means that the gateway takes no more sessions.
var ErrClosing = errors.New("the gateway is stopping")

// Options are what a gateway is made of. Without the last four it keeps no files.
type Options struct {
	Settings *settings.Settings
	Log      *slog.Logger
	StateDir string
	Logs     *logs.Files
	Secrets  *secret.Store
	Record   *record.Record
}

// Gateway serves sessions. Its methods may be called concurrently.
type Gateway struct {
	options    Options
	supervisor *process.Supervisor
	bridges    bridge.Bridges
	profiles   *browser.Profiles
	browsers   browser.Shared
	registry   *registry.Registry
	pins       *pins.Store
	history    *events.History
	budget     budget.Budget
	memory     growth.Tracker
	// refusals holds, by refusalKey, the latest error that a sandbox may have caused.
	refusals sync.Map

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
	g.history, g.pins = history, pins.Open(g.folder("pins"))
	g.profiles = browser.NewProfiles(options.StateDir)
	g.registry = registry.New(options.Settings, &server.Services{
		Open: g.openLink, LogFile: options.Logs.Server, Catalogs: catalog.OpenStore(g.folder("catalogs"), options.Log),
		Activity: func(link transport.Link, since time.Time) activity.Reading {
			if piped, ok := link.(transport.Piped); ok {
				return activity.Observe(link.PID(), since, piped.Output())
			}
			return activity.Unmeasured
		},
		Pins: g.pins, History: history, Budget: &g.budget, Observe: g.observe, Memory: activity.Memory,
	})
	supervisor.Launchers().SetMinAge(g.minReleaseAge)
	return g, nil
}

func (g *Gateway) folder(name string) string {
	if g.options.StateDir == "" {
		return ""
	}
	return filepath.Join(g.options.StateDir, name)
}

// Supervisor starts the gateway's processes.
func (g *Gateway) Supervisor() *process.Supervisor { return g.supervisor }

// History is what the gateway has done lately.
func (g *Gateway) History() *events.History { return g.history }

// Budget bounds all that waits.
func (g *Gateway) Budget() *budget.Budget { return &g.budget }

// Attach opens a session, which must be detached.
func (g *Gateway) Attach(frontend session.Frontend, options session.Options) (*session.Session, error) {
	options.Caller = g.asOpenSession(options.Caller)
	g.mu.Lock()
	if g.closing {
		g.mu.Unlock()
		return nil, ErrClosing
	}
	g.lastID++
	g.arriving++
	options.Caller.ID = strconv.Itoa(g.lastID)
	g.mu.Unlock()

	s := session.Open(g.registry, &g.budget, frontend, options)

	g.mu.Lock()
	g.arriving--
	g.sessions[s] = true
	closing := g.closing
	g.mu.Unlock()
	g.History().Add(events.Event{Kind: events.Attach, Session: options.Caller.ID, Detail: options.Caller.Dir})
	if closing {
		g.Detach(s)
		return nil, ErrClosing
	}
	return s, nil
}

// Detach ends a session, and cancels its calls.
func (g *Gateway) Detach(s *session.Session) {
	s.Close()
	g.History().Add(events.Event{Kind: events.Detach, Session: s.Options.Caller.ID})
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
	problems := g.registry.Reload()
	g.History().Add(events.Event{Kind: events.Reload, Detail: strings.Join(problems, "; ")})
	return problems
}

// firstSessionTime is how long a daemon waits for the shim that started it, however short its timeouts.
const firstSessionTime = 10 * time.Second

// AwaitIdle returns true once there is no session and nothing is left to keep, or false
// when ctx ends. Deciding that and refusing new sessions are one step.
func (g *Gateway) AwaitIdle(ctx context.Context) (wasIdle bool) {
	for started := time.Now(); ; {
		idleAt := g.registry.IdleAt()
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

// Drain serves on until no call runs, or those that do have had their time. Calls then stay in their queues.
func (g *Gateway) Drain() {
	g.registry.Drain(call.Unavailable("mcpmuxd stopped before the call ended; it may have run in part, and was not repeated"))
}

// HandOver leaves the sessions' own processes with their shims, for the next daemon. It comes between Drain and Close.
func (g *Gateway) HandOver() {
	g.supervisor.HandOver()
	g.registry.HandOver()
}

// Close ends every session and server. After Drain, a request that it leaves unanswered has not run.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.closing = true
	g.mu.Unlock()
	for _, s := range g.Sessions() {
		s.Close()
	}
	g.registry.Close()
	g.supervisor.Close()
	g.profiles.Close()
}
