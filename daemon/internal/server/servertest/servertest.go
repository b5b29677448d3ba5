// Package servertest is a registry with one entry, "db", whose processes are in memory, on the fake clock of a synctest bubble.
package servertest

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/activity"
	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/registry"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/transporttest"
	"github.com/mcpmux/mcpmux/internal/config"
)

// World is what a scenario runs in. Once the registry is in use, its fields are changed through Set.
type World struct {
	*testing.T
	Launch plan.Launch
	Budget budget.Budget
	// Missing makes each start fail, and Silent makes each process say nothing.
	Missing, Silent bool
	// Pending leaves the entry waiting for a secret.
	Pending  bool
	Memory   int64
	Activity activity.Reading
	// Starts are the times at which a process was asked for.
	Starts []time.Duration

	began     time.Time
	registry  *registry.Registry
	mu        sync.Mutex
	processes []*transporttest.Process
}

// Run plays a scenario.
func Run(t *testing.T, scenario func(*World)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		scenario(&World{T: t, began: time.Now(), Launch: plan.Launch{Name: "db", Identity: "db", Mode: config.Shared, Root: "/project", Policy: plan.Policy{
			MaxRestarts: 5, RestartBackoff: time.Second, StartTimeout: time.Minute, RequestTimeout: time.Minute, MaxRequestBytes: 8 << 20,
		}}})
	})
}

// Registry is made on first use.
func (w *World) Registry() *registry.Registry {
	if w.registry == nil {
		w.registry = registry.New(planner{w}, &server.Services{
			Open: w.open, LogFile: func(string) io.Writer { return io.Discard }, Catalogs: catalog.OpenStore("", slog.New(slog.DiscardHandler)),
			Pins: pins.Open(""), History: &events.History{}, Budget: &w.Budget, Observe: func(server.Ended) {},
			Activity: func(transport.Link, time.Time) (reading activity.Reading) {
				w.Set(func() { reading = w.Activity })
				return reading
			},
			Memory: func(int) (bytes int64) {
				w.Set(func() { bytes = w.Memory })
				return bytes
			},
		})
		w.Cleanup(w.registry.Close)
	}
	return w.registry
}

type planner struct{ *World }

func (planner) Baseline() plan.Plan { return plan.Plan{} }
func (planner) Revision() uint64    { return 0 }
func (planner) Watch([]string)      {}

func (p planner) Unshare(*plan.Launch) {
	p.Set(func() { p.Launch.Mode, p.Launch.SharedByTable = config.PerSession, false })
}

func (p planner) Plan(caller plan.Session) plan.Plan {
	p.mu.Lock()
	defer p.mu.Unlock()
	launch := p.Launch
	if launch.Mode == config.PerSession {
		launch.Identity += caller.ID
	}
	entry := plan.Server{Name: launch.Name, Mode: launch.Mode, Launch: &launch, MaxNameLength: config.DefaultMaxNameLength, Pending: p.Pending}
	if p.Pending {
		entry.Launch = nil
	}
	return plan.Plan{Servers: []plan.Server{entry}}
}

func (w *World) open(_ context.Context, o *server.Opening) (transport.Link, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Starts = append(w.Starts, time.Since(w.began))
	if w.Missing {
		return nil, errors.New("not found")
	}
	p := transporttest.Start(o.Sink, w.Silent)
	w.processes = append(w.processes, p)
	return p, nil
}

// Set changes the world.
func (w *World) Set(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// Reload changes the entry, and applies that.
func (w *World) Reload(change func()) {
	w.Set(change)
	w.registry.Reload()
	synctest.Wait()
}

// Pass lets time go by, and all that follows from it happen.
func (w *World) Pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// Last returns the newest process.
func (w *World) Last() *transporttest.Process {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.processes[len(w.processes)-1]
}

// WantStarts checks how many processes have been asked for.
func (w *World) WantStarts(starts int) {
	w.Helper()
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.Starts) != starts {
		w.Fatalf("at %v: started at %v, want %d starts", time.Since(w.began), w.Starts, starts)
	}
}
