// Package host runs a gateway as the user's daemon: with its socket, files and
// gRPC services. Signals and service managers are left to the command.
package host

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/control"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/frontend/http"
	"github.com/mcpmux/mcpmux/daemon/internal/frontend/shim"
	"github.com/mcpmux/mcpmux/daemon/internal/gateway"
	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/record"
	"github.com/mcpmux/mcpmux/daemon/internal/settings"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/ipc/rpc"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/secret"
	"github.com/mcpmux/mcpmux/internal/tidy"
	"github.com/mcpmux/mcpmux/internal/version"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// Phase is where the daemon is in its life.
type Phase int

// The phases.
const (
	Ready Phase = iota
	Reloading
	Stopping
)

// Report is news for a service manager.
type Report struct {
	Phase Phase
	Text  string
	// Healthy returns true, or hangs with the daemon.
	Healthy func() bool
}

// Options say how to run the daemon.
type Options struct {
	Layout paths.Layout
	Origin ipc.Origin
	Reload <-chan struct{}
	// Report may be nil.
	Report func(Report)
}

// flushTime is how long a client that does not read may delay the daemon's end.
const flushTime = 2 * time.Second

type host struct {
	options  Options
	started  time.Time
	settings *settings.Settings
	gateway  *gateway.Gateway
	http     *http.Front
	stop     context.CancelFunc
	stopping <-chan struct{}
	closed   chan struct{}
	// restart and stopsServers say what Shutdown has asked for. A signal asks for neither.
	restart, stopsServers atomic.Bool
	// crashed is the last daemon's run, if that did not end in good order.
	crashed *run
	// stay is nil unless the daemon began on demand.
	stay func()
	kept atomic.Bool
}

// Run serves until ctx ends, Shutdown is called or, if a shim started it, it is idle.
func Run(ctx context.Context, options Options) error {
	listener, err := ipc.Listen(options.Layout)
	if err != nil {
		return err
	}
	defer func() { _, _ = listener.Close(), os.Remove(ipc.OuterLock(options.Layout)) }()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// Garbage must not double what the queues may hold.
	debug.SetMemoryLimit(budget.Limit + budget.Limit/4)
	tidy.WhenQuiet(2 << 20)
	// With one core a large message holds up all others, and each further core is woken in vain for small ones.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(2, runtime.GOMAXPROCS(0)))
	}
	files := logs.NewFiles(options.Layout)
	defer files.Close()
	log := slog.New(slog.NewTextHandler(files.Daemon(), nil))
	log.Info("mcpmuxd starts", "version", version.Version, "pid", os.Getpid(), "origin", options.Origin)
	defer log.Info("mcpmuxd ends")

	secrets := secret.Open(options.Layout)
	h := &host{options: options, started: time.Now(), stop: stop, stopping: ctx.Done(), closed: make(chan struct{})}
	h.settings = settings.New(settings.Options{Layout: options.Layout, Log: log, Secret: secrets.Get})
	defer h.settings.Close()
	calls := record.Open(options.Layout.State("calls"), files, log)
	defer calls.Flush()
	h.gateway, err = gateway.New(gateway.Options{
		Settings: h.settings, Log: log, StateDir: options.Layout.StateDir, Logs: files, Secrets: secrets, Record: calls,
	})
	if err != nil {
		return err
	}
	stopTethers, err := ipc.ServeTethers(options.Layout, h.gateway.Supervisor().TakeTether)
	if err != nil {
		h.gateway.Close()
		return err
	}
	defer stopTethers()
	crashed, ended := noteRun(options.Layout)
	defer ended()
	if h.crashed = crashed; crashed != nil {
		h.gateway.History().Add(events.Event{Kind: events.Crash, Detail: fmt.Sprintf("the last mcpmuxd (pid %d) crashed or was killed", crashed.PID)})
	}

	server := grpc.NewServer(rpc.ServerOptions()...)
	checks := health.NewServer()
	pb.RegisterSessionServiceServer(server, &shim.Service{Gateway: h.gateway, EndReason: h.endReason})
	pb.RegisterControlServiceServer(server, &control.Control{Gateway: h.gateway, Host: h})
	pb.RegisterCallServiceServer(server, &control.Calls{Record: calls, Gateway: h.gateway, Host: h})
	for name := range server.GetServiceInfo() {
		checks.SetServingStatus(name, grpc_health_v1.HealthCheckResponse_SERVING)
	}
	grpc_health_v1.RegisterHealthServer(server, checks)
	reflection.Register(server)

	var tasks sync.WaitGroup
	if options.Origin == ipc.OnDemand {
		h.endWhenIdle(ctx, &tasks)
	}
	// An HTTP client cannot start a daemon, so one that listens stays.
	h.http = http.Start(http.Options{Gateway: h.gateway, Settings: h.settings, Layout: options.Layout, Log: log, Listening: h.KeepRunning})
	tasks.Go(func() {
		defer stop()
		if failure := server.Serve(listener); ctx.Err() == nil {
			err = failure
		}
	})
	tasks.Go(func() {
		if awaitDisplaced(ctx, listener, options.Layout, log) {
			files.StayDeleted()
			log.Warn("the socket was deleted, so this daemon makes way for another")
			stop()
		}
	})
	h.follow(ctx)

	h.report(Stopping)
	checks.Shutdown()
	if !h.restart.Load() {
		// Until a restart, new sessions are served here. After a stop they wait, and start the next daemon.
		_ = listener.Close()
	}
	h.http.Drain()
	h.gateway.Drain()
	h.http.Stop(h.restart.Load())
	_ = listener.Close()
	if !h.stopsServers.Load() {
		h.gateway.HandOver()
	}
	h.gateway.Close()
	close(h.closed)
	impatience := time.AfterFunc(flushTime, server.Stop)
	defer impatience.Stop()
	h.http.Close(flushTime)
	server.GracefulStop()
	tasks.Wait()
	return err
}

func (h *host) endWhenIdle(ctx context.Context, tasks *sync.WaitGroup) {
	ctx, cancel := context.WithCancel(ctx)
	decided := make(chan struct{})
	h.stay = func() { cancel(); <-decided }
	tasks.Go(func() {
		defer close(decided)
		if h.gateway.AwaitIdle(ctx) {
			h.stop()
		}
	})
}

func (h *host) KeepRunning() {
	if h.stay != nil {
		h.stay()
		h.kept.Store(true)
	}
}

// follow applies changes of the config until the daemon is to end.
func (h *host) follow(ctx context.Context) {
	h.report(Ready)
	for {
		select {
		case <-h.settings.Changed():
			h.http.Reload()
			h.gateway.Reload()
			h.report(Ready)
		case <-h.options.Reload:
			h.Reload()
		case <-ctx.Done():
			return
		}
	}
}

func (h *host) report(phase Phase) {
	if h.options.Report == nil {
		return
	}
	servers, _ := h.gateway.Servers(nil)
	h.options.Report(Report{Phase: phase, Text: fmt.Sprintf("servers: %d", len(servers)), Healthy: func() bool {
		h.gateway.Servers(nil)
		return true
	}})
}

func (h *host) Reload() []string {
	h.report(Reloading)
	defer h.report(Ready)
	h.settings.Forget()
	h.http.Reload()
	return h.gateway.Reload()
}

func (h *host) Shutdown(restart bool) {
	h.restart.Store(restart)
	h.stopsServers.Store(!restart)
	h.stop()
}

func (h *host) Stopping() <-chan struct{} { return h.stopping }

// endReason waits for the servers' end, so that shims look for a successor only once one can start.
func (h *host) endReason() pb.Farewell {
	<-h.closed
	if h.restart.Load() {
		return pb.Farewell_FAREWELL_RESTART
	}
	return pb.Farewell_FAREWELL_STOP
}

func (h *host) Describe() *pb.Daemon {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	daemon := &pb.Daemon{
		Pid: int32(os.Getpid()), Version: version.Version, StartedUnixMs: h.started.UnixMilli(), Origin: string(h.options.Origin),
		Path: strings.ToValidUTF8(h.settings.Path(), "?"), Goroutines: int32(runtime.NumGoroutine()), HeapBytes: int64(heap[0].Value.Uint64()),
		Http: h.http.Status(),
	}
	if h.crashed != nil {
		daemon.CrashedPid = int32(h.crashed.PID)
	}
	if h.kept.Load() {
		daemon.Origin = string(ipc.Detached)
	}
	select {
	case <-h.stopping:
		daemon.Stopping = true
	default:
	}
	return daemon
}
