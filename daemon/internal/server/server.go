// Package server wires one server together: its queue, its lists, its health, the life of its
// process, and the sessions that bind to it. Which sessions get the same one is left to registry.
package server

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	children "github.com/mcpmux/mcpmux/daemon/internal/process"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/redact"
)

// Server is what the sessions with one key share. Its exported methods may be called concurrently.
type Server struct {
	// ID tells servers apart for as long as the daemon runs. One that takes another's place has the same.
	ID   string
	Name string
	// Launch is what it was made from. It is nil for an entry that cannot run yet, or must not.
	Launch     *plan.Launch
	CatalogKey catalog.Key

	keeper   Keeper
	services *Services
	secrets  *redact.Redactor
	// roots are what a process that sessions share is told.
	roots jsonrpc.Object
	// parent is the shim that starts a per-session server, or nil.
	parent *children.Parent
	status atomic.Pointer[Status]
	// lingers is set once its calls may go on beside another server's process, for as long as they take.
	lingers atomic.Bool
	done    chan struct{}
	loop    serial.Loop

	// The rest belongs to the loop.
	// entry is the latest, whose policy may differ from that of Launch.
	entry    plan.Server
	client   *call.Client
	probe    probe
	instance instance.Instance
	process  *process // from its start to the end of its link
	bindings map[*Binding]bool
	// owner is the one binding of a per-session server.
	owner *Binding
	// left is to be taken over at the next start, and handedOver is set once the process goes to the next daemon.
	left       *legacy
	handedOver bool
	calls      calls
	lists      listed
	needsUser  string
	// asleep is set from the end of a process that did nothing to the start of the next, which gets unsent.
	asleep bool
	unsent []jsonrpc.Message
	// redone counts the starts in a row that were given up for a new session.
	redone int
	// published is what the sessions know of the lists.
	published listedView
	// watchers counts the bindings that want each URI's updates.
	watchers map[string]int
	// settled holds those who wait for the server to be neither starting nor stopping.
	settled      []chan struct{}
	stopWatching chan struct{}
	watchFault   string
	retryAt      time.Time
	unsettled    serial.Deferred
	alarm        serial.Timer
}

// New returns a server for an entry, as one client would have it. Its launch is nil if it is only to queue or refuse calls.
func New(keeper Keeper, services *Services, id string, entry plan.Server, launch *plan.Launch, client Client, parent *children.Parent) *Server {
	s := newServer(keeper, services, id, entry, launch)
	if launch != nil {
		s.client, s.roots = client.declaredTo(launch)
		s.CatalogKey = catalogKey(launch, *s.client)
		if launch.Mode == config.PerSession && launch.URL == "" {
			s.parent = parent
			s.claimKept()
		}
		if s.left != nil {
			s.secrets = redact.New(slices.Concat(launch.Secrets, s.left.Secrets))
		}
		// It is opened as its client would open it.
		s.instance.Legacy = meetsItsClient(launch) && !client.Modern()
		if followsItsClient(launch) && client.Modern() {
			s.probe.begin(s)
		}
	}
	return s
}

func newServer(keeper Keeper, services *Services, id string, entry plan.Server, launch *plan.Launch) *Server {
	s := &Server{
		ID: id, Launch: launch, Name: entry.Name, keeper: keeper, services: services, entry: entry, done: make(chan struct{}),
		bindings: map[*Binding]bool{}, watchers: map[string]int{},
	}
	s.calls.jobs, s.calls.streams, s.lists.awaitedSince = map[*call.Call]*job{}, map[*call.Call]*Binding{}, time.Now()
	s.instance = instance.Instance{State: instance.State{Phase: instance.Idle}, Owner: processOwner{s}, Loop: &s.loop, History: services.History}
	if launch != nil {
		s.secrets, s.instance.Policy = redact.New(launch.Secrets), s.restartPolicy()
		s.calls.queue.Windowed = launch.Mode != config.PerSession
	}
	s.status.Store(s.currentStatus())
	return s
}

// successor returns a server that goes on where this one is, with a process of its own.
func (s *Server) successor() *Server {
	next := newServer(s.keeper, s.services, s.ID, s.entry, s.Launch)
	next.client, next.roots, next.CatalogKey, next.calls.counts = s.client, s.roots, s.CatalogKey, s.calls.counts
	next.lists.catalog, next.lists.stored, next.lists.need = s.lists.catalog, s.lists.stored, met
	next.instance.Legacy, next.instance.Restarts = s.instance.Legacy, s.instance.Restarts
	return next
}

// Begin comes before all else. No process starts until the predecessors have ended.
func (s *Server) Begin(predecessors []*Server, stopped bool) {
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
		succeeds := s.lists.catalog != nil
		if !succeeds && s.storesLists() {
			s.loadCatalog()
		}
		if s.watchFiles(); succeeds || !s.policy().Lazy && !s.startsWithSession() {
			s.instance.Handle(instance.Needed)
		}
		s.touch()
	})
}

func (s *Server) startsWithSession() bool {
	return s.Launch != nil && !s.policy().Lazy && (s.Launch.Wrapped || s.Launch.Mode == config.PerSession)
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

// SetEntry applies a changed entry that needs no new process.
func (s *Server) SetEntry(entry plan.Server) {
	s.loop.Do(func() {
		before := s.entry
		if s.entry = entry; s.Launch == nil {
			return
		}
		if !slices.Equal(entry.Launch.Watch, before.Launch.Watch) {
			s.watchFiles()
		}
		if was, is := before.Launch.Policy, s.policy(); is != was {
			s.instance.Policy = s.restartPolicy()
			mustRun := was.Lazy && !is.Lazy || s.asleep && !is.Lazy && !is.Sleeps
			// A changed limit may be the very fix for a failure.
			if s.instance.Phase == instance.Failed || mustRun && s.instance.Goal <= instance.List {
				s.instance.Handle(instance.Start)
			}
		}
		s.touch()
	})
}

// Handle gives the server's instance an event from the user.
func (s *Server) Handle(e instance.Event) {
	s.loop.Do(func() {
		if s.Launch == nil {
			return
		}
		s.calls.lastUsed = time.Now()
		switch e {
		case instance.Restart:
			s.needsUser = ""
			s.process.willEnd("was restarted with mcpctl")
		case instance.Stop, instance.StopByName:
			s.asleep = false
			s.process.willEnd("was stopped with mcpctl")
		}
		s.instance.Handle(e)
	})
}

// Retire ends the server for good, after its running calls.
func (s *Server) Retire() {
	s.loop.Do(func() {
		s.instance.Patient = s.Lingers()
		if p := s.process; p != nil && p.end == "" {
			p.willEnd(settingsChanged)
		}
		s.instance.Handle(instance.Retire)
	})
}

// Lingers reports whether no other server need wait for its end.
func (s *Server) Lingers() bool { return s.lingers.Load() }

// Done is closed once it has been retired, and has no process.
func (s *Server) Done() <-chan struct{} { return s.done }

// HasEnded reports whether Done is closed.
func (s *Server) HasEnded() bool {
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
		s.touch()
	})
	select {
	case <-settled:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// touch follows on every change but a call's coming and going. settle then runs once, when the loop has done what it has in hand.
func (s *Server) touch() { s.unsettled.Later(&s.loop, s.settle) }

// settle draws the consequences of all that has changed, and sets the one alarm for what is due later.
func (s *Server) settle() {
	now := time.Now()
	s.checkCatalog()
	due := []time.Time{s.fetchLists(now), s.checkHealth(now), s.retryRemote(now)}
	s.publish()
	due = slices.DeleteFunc(append(due, s.answerListWaiters(now)), time.Time.IsZero)
	s.refuseIfNoProcessComes()
	s.send()
	if s.alarm.Stop(); len(due) > 0 {
		s.alarm.Set(&s.loop, slices.MinFunc(due, time.Time.Compare).Sub(now), s.settle)
	}
	if phase := s.instance.Phase; phase == instance.Starting || phase == instance.Stopping || s.lists.loading || s.unsettled.IsDue() {
		return
	}
	for _, settled := range s.settled {
		close(settled)
	}
	s.settled = nil
	if s.instance.Goal == instance.End && !s.HasEnded() {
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
	if !s.instance.Wanted() {
		s.touch()
	}
}

const longestRemotePause = 10 * time.Second

// retryRemote looks for a remote server that was down, if no call would: its tools are unknown, or only subscribers wait.
func (s *Server) retryRemote(now time.Time) (due time.Time) {
	awaited := len(s.bindings) > 0 && s.lists.catalog == nil || len(s.watchers) > 0
	switch {
	case !awaited || s.instance.Phase != instance.Failed || s.Launch.URL == "" || cmp.Or(s.instance.LastFault, &instance.Fault{}).NeedsUser:
		s.retryAt = time.Time{}
	case s.retryAt.IsZero():
		s.retryAt = now.Add(min(time.Duration(s.instance.Failures)*time.Second, longestRemotePause))
	case !now.Before(s.retryAt):
		s.retryAt = time.Time{}
		s.tryAgain()
	}
	return s.retryAt
}

// tryAgain gives a server that has failed or was stopped another go.
func (s *Server) tryAgain() {
	if len(s.watchers) > 0 {
		s.demand()
	} else if s.Launch != nil {
		s.instance.Handle(instance.SessionJoined)
	}
}
