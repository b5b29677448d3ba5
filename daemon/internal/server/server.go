// Package server holds the servers of a daemon. A Server has one catalog, one set
// of subscriptions and one queue, and sessions bind to it. The Registry decides
// which sessions get the same one. The life of its process is left to instance.
package server

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	children "github.com/mcpmux/mcpmux/daemon/internal/process"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/redact"
)

// Services are what all servers of a daemon share.
type Services struct {
	Open     func(context.Context, *Opening) (transport.Link, error)
	LogFile  func(server string) io.Writer
	Catalogs *catalog.Store
	Pins     *pins.Store
	History  *events.History
	Budget   *budget.Budget
	// Memory measures a process tree, in bytes.
	Memory func(pid int) int64
	// Observe is told of every call that ends, before its session is. It must not block.
	Observe func(Ended)
}

// Opening is what a link is made from.
type Opening struct {
	Launch *plan.Launch
	Log    *logs.Server
	Sink   transport.Sink
	// Parent, unless it is nil, starts the process, or has Kept it. Stderr, unless it is nil, gets the process's beside the log.
	Parent *children.Parent
	Kept   *children.Kept
	Stderr io.Writer
	// EmptyProfile asks for a browser without the user's logins. Open sets it if the process gets one.
	EmptyProfile bool
}

// Ended is a call that has ended, with what an observer needs to know of its server.
type Ended struct {
	*call.Call
	Reply   call.Reply
	Policy  plan.Policy
	Secrets *redact.Redactor
	PID     int
}

// Server is what the sessions with one identity share. Its exported methods may be called concurrently.
type Server struct {
	// ID tells servers apart for as long as the daemon runs.
	ID string
	// Launch is what it was made from. It is nil for an entry that cannot run yet, or must not.
	Launch *plan.Launch

	name     string
	registry *Registry
	services *Services
	// client and roots are what the process is told about its client.
	client     *call.Client
	roots      jsonrpc.Object
	secrets    *redact.Redactor
	catalogKey catalog.Key
	// parent is the shim that starts a per-session server, or nil.
	parent *children.Parent
	status atomic.Pointer[Status]
	done   chan struct{}
	loop   serial.Loop

	// The rest belongs to the loop.
	// entry is the latest, whose policy may differ from that of Launch.
	entry    plan.Server
	instance instance.Instance
	process  *process // from its start to the end of its link
	bindings map[*Binding]bool
	// owner is the one binding of a per-session server.
	owner *Binding
	// left is to be taken over at the next start, and handedOver is set once the process goes to the next daemon.
	left       *legacy
	handedOver bool
	calls      calls
	lists      lists
	needsUser  string
	// published is the catalog that the sessions know.
	published *catalog.Catalog
	// watchers counts the bindings that want each URI's updates.
	watchers map[string]int
	// settled holds those who wait for the server to be neither starting nor stopping.
	settled      []chan struct{}
	stopWatching chan struct{}
	watchFault   string
	retry        serial.Timer
}

func newServer(r *Registry, id string, entry plan.Server, launch *plan.Launch, lease *Lease) *Server {
	client := lease.Client
	s := &Server{
		ID: id, Launch: launch, name: entry.Name, registry: r, services: r.services, entry: entry, done: make(chan struct{}),
		bindings: map[*Binding]bool{}, watchers: map[string]int{},
	}
	s.calls.jobs, s.lists.awaitedSince = map[*call.Call]*job{}, time.Now()
	s.instance = instance.Instance{State: instance.State{Phase: instance.Idle}, Owner: processOwner{s}, Loop: &s.loop, History: s.services.History}
	if launch != nil {
		s.client, s.roots = client.declaredTo(launch)
		s.secrets, s.instance.Policy = redact.New(launch.Secrets), s.restartPolicy()
		if launch.Mode == config.PerSession && launch.URL == "" {
			s.parent = lease.parent
			s.claimKept()
		}
		if s.left != nil {
			s.secrets = redact.New(slices.Concat(launch.Secrets, s.left.Secrets))
		}
		s.calls.queue.windowed = launch.Mode != config.PerSession
		s.catalogKey = catalogKey(launch, *s.client)
		// A session's own wrapped server is opened as its client would open it.
		s.instance.Legacy = launch.Wrapped && launch.Mode == config.PerSession && !client.Modern()
	}
	s.status.Store(s.currentStatus())
	return s
}

// begin comes before anything else on the loop. No process starts until the predecessors have ended.
func (s *Server) begin(predecessors []*Server, stopped bool) {
	s.loop.Do(func() {
		if s.Launch == nil {
			return
		}
		for _, predecessor := range predecessors {
			s.instance.After = append(s.instance.After, predecessor.done)
		}
		if stopped {
			s.instance.State = instance.State{Phase: instance.Stopped, Goal: instance.StopUntilStarted}
			s.dismissKept()
		}
		s.loadCatalog()
		s.watchFiles()
		if !s.policy().Lazy {
			s.instance.Handle(instance.Needed)
		}
		s.update()
	})
}

func (s *Server) policy() plan.Policy {
	if s.Launch == nil {
		return plan.Policy{}
	}
	return s.entry.Launch.Policy
}

func (s *Server) restartPolicy() instance.Policy {
	p := s.policy()
	// A client shows a wrapped server's failed start at once, and a remote server may be back at any moment.
	return instance.Policy{Lazy: p.Lazy, MaxRestarts: p.MaxRestarts, RestartBackoff: p.RestartBackoff, RetryOnUse: s.Launch.Wrapped || s.Launch.URL != ""}
}

// setEntry applies a changed entry that needs no new process.
func (s *Server) setEntry(entry plan.Server) {
	s.loop.Do(func() {
		before := s.entry
		if s.entry = entry; s.Launch == nil {
			return
		}
		if !slices.Equal(entry.Launch.Watch, before.Launch.Watch) {
			s.watchFiles()
		}
		if s.instance.Policy = s.restartPolicy(); entry.Launch.Policy != before.Launch.Policy {
			// A changed limit may be the very fix for a failure.
			if s.instance.Phase == instance.Failed || before.Launch.Policy.Lazy && !s.policy().Lazy && s.instance.Goal <= instance.List {
				s.instance.Handle(instance.Start)
			}
		}
		s.update()
	})
}

// Handle gives the server's instance an event from the user.
func (s *Server) Handle(e instance.Event) {
	s.loop.Do(func() {
		if s.Launch == nil {
			return
		}
		if s.calls.lastUsed = time.Now(); e == instance.Restart {
			s.needsUser = ""
		}
		switch e {
		case instance.Restart:
			s.process.willEnd("was restarted with mcpctl")
		case instance.Stop, instance.StopByName:
			s.process.willEnd("was stopped with mcpctl")
		}
		s.instance.Handle(e)
	})
}

// retire ends the server for good, after its running calls.
func (s *Server) retire() { s.loop.Do(func() { s.instance.Handle(instance.Retire) }) }

func (s *Server) hasEnded() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// AwaitSettled waits until the server is neither starting nor stopping.
func (s *Server) AwaitSettled(ctx context.Context) error {
	settled := make(chan struct{})
	s.loop.Do(func() {
		s.settled = append(s.settled, settled)
		s.update()
	})
	select {
	case <-settled:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// update follows on every change but a call's coming and going. It may be run at any time, and any number of times.
func (s *Server) update() {
	s.checkCatalog()
	s.publish()
	s.answerListWaiters()
	s.refuseIfNoProcessComes()
	s.send()
	s.whenUnused()
	s.retryRemote()
	if phase := s.instance.Phase; phase == instance.Starting || phase == instance.Stopping || s.lists.loading {
		return
	}
	for _, settled := range s.settled {
		close(settled)
	}
	s.settled = nil
	if s.instance.Goal == instance.End && !s.hasEnded() {
		s.watchFiles()
		s.dismissKept()
		close(s.done)
	}
}

// demand makes sure that a process is coming, unless the user or its failures forbid it.
func (s *Server) demand() {
	if s.Launch != nil {
		s.instance.Handle(instance.Needed)
	}
	s.refuseIfNoProcessComes()
}

const longestRemotePause = 10 * time.Second

// retryRemote looks for a remote server that was down, if no call would: its tools are unknown, or only subscribers wait.
func (s *Server) retryRemote() {
	awaited := len(s.bindings) > 0 && s.lists.catalog == nil || len(s.watchers) > 0
	if !awaited || s.instance.Phase != instance.Failed || s.Launch.URL == "" || cmp.Or(s.instance.LastFault, &instance.Fault{}).NeedsUser {
		s.retry.Stop()
	} else if !s.retry.IsSet() {
		s.retry.Set(&s.loop, min(time.Duration(s.instance.Failures)*time.Second, longestRemotePause), s.join)
	}
}

// join gives a server that has failed or was stopped another go.
func (s *Server) join() {
	if len(s.watchers) > 0 {
		s.demand()
	} else if s.Launch != nil {
		s.instance.Handle(instance.SessionJoined)
	}
}
