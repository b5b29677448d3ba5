// Package instance runs one copy of a server: it starts it when it is wanted,
// restarts it when it fails, and holds calls meanwhile. Who shares it is left to pool.
package instance

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/redact"
)

// State is where an instance is in its life.
type State string

// The states. The first four have no process.
const (
	Idle       State = "idle"       // starts on the next call
	Stopped    State = "stopped"    // by the user
	Failed     State = "failed"     // gave up; a call or a session tries again now and then
	Restarting State = "restarting" // waits out its backoff
	Starting   State = "starting"
	Ready      State = "ready"
	Stopping   State = "stopping"
)

// Services are what all instances of a daemon share.
type Services struct {
	Open     func(context.Context, *plan.Launch, *logs.Server, transport.Sink) (transport.Link, error)
	LogFile  func(server string) io.Writer
	Catalogs *catalog.Store
	History  *events.History
}

// A User is one session's end of an instance. Its methods never block, and are called with no lock held.
type User interface {
	call.Peer
	// Changed says that the instance's Offer may be another.
	Changed()
	// Reroute takes back a call that has not run, because the instance is retired.
	Reroute(*call.Call)
}

// wish is what the instance should be doing. The goroutine in lifecycle.go makes it so.
type wish int

const (
	rest   wish = iota // no process is needed
	probe              // run until the catalog is known
	serve              // run
	halt               // stopped by the user, until a session needs it
	forbid             // stopped by the user, until the user starts it
	retire             // end for good
)

// Instance is one copy of a server. Its methods may be called concurrently.
type Instance struct {
	// Launch is what it was made from. Its policy may since have been replaced.
	Launch *plan.Launch

	services *Services
	client   *call.Client
	secrets  *redact.Redactor
	// shelf holds all lists but resources, which may differ with anything in the identity.
	shelf, resourceShelf *catalog.Shelf
	offer                atomic.Pointer[Offer]
	nudges               chan struct{}
	done                 chan struct{}

	mu        sync.Mutex
	policy    plan.Policy
	wish      wish
	state     State
	interrupt context.CancelFunc // ends the current run or backoff
	run       *run               // set from the start of a process to its end
	settled   chan struct{}      // closed and replaced at each change of state
	users     map[User]subscriptions
	calls     map[*call.Call]time.Time // running or waiting, and since when
	waiting   []*call.Call
	lastUsed  time.Time
	startedAt time.Time // of the current attempt
	skipProbe bool
	failures  int // since the last stable run
	retriedAt time.Time
	renewedAt time.Time // when a remote server last forgot its session
	lastError string
	counts    Counts
	// ownResources are the last that its server listed, where they are one session's business.
	ownResources *catalog.Catalog
}

// New makes an instance that does nothing until Begin. The client matters only to a per-session one.
func New(launch *plan.Launch, client *call.Client, services *Services) *Instance {
	i := &Instance{
		Launch: launch, services: services, client: declaredClient(launch.Mode, client), secrets: redact.New(launch.Secrets),
		nudges: make(chan struct{}, 1), done: make(chan struct{}), settled: make(chan struct{}),
		policy: launch.Policy, state: Idle, interrupt: func() {},
		users: map[User]subscriptions{}, calls: map[*call.Call]time.Time{},
	}
	// The lock keeps a shelf's news from arriving before both are here.
	i.update(func() {
		i.shelf = services.Catalogs.Shelf(i, launch.CatalogKey, string(i.client.Capabilities))
		// The identity, but for the session.
		i.resourceShelf = services.Catalogs.Shelf(i, append([]string{launch.CatalogKey, string(i.client.Capabilities), launch.Root}, launch.Env...)...)
		if stored := i.shelf.Contents().Catalog; stored != nil {
			i.skipProbe = stored.Revision != call.ModernRevision
		}
		if !i.lazy() {
			i.want(serve)
		}
		i.considerProbe()
	})
	return i
}

// sharedCapabilities leave out sampling, which would spend one session's model on another's behalf.
const sharedCapabilities = `"elicitation":{"form":{},"url":{}},` +
	`"extensions":{"` + call.AppsExtension + `":{"mimeTypes":["text/html;profile=mcp-app"]}}`

func declaredClient(mode config.Mode, client *call.Client) *call.Client {
	declared := &call.Client{Info: call.Gateway(), Capabilities: `{` + sharedCapabilities + `}`}
	switch mode {
	case config.PerProject:
		declared.Capabilities = `{"roots":{},` + sharedCapabilities + `}`
	case config.PerSession:
		declared.Capabilities = client.Capabilities
		if client.Info.Get("name").IsString() && client.Info.Get("version").IsString() {
			declared.Info = client.Info
		}
	}
	return declared
}

func (i *Instance) lazy() bool { return i.policy.Lazy || i.Launch.Mode == config.PerSession }

// Begin starts the instance's life once all of its predecessors have ended.
func (i *Instance) Begin(predecessors []*Instance) {
	go func() {
		for _, predecessor := range predecessors {
			<-predecessor.done
		}
		i.live()
	}()
}

// Done is closed once a retired instance has ended.
func (i *Instance) Done() <-chan struct{} { return i.done }

// update is how anything that others can see is changed: it runs change under
// the lock, and then tells the goroutine and the users.
func (i *Instance) update(change func()) {
	i.mu.Lock()
	change()
	offer := i.currentOffer()
	var users []User
	if previous := i.offer.Swap(offer); previous == nil || *previous != *offer {
		close(i.settled)
		i.settled = make(chan struct{})
		for user := range i.users {
			users = append(users, user)
		}
	}
	i.mu.Unlock()
	i.nudge()
	for _, user := range users {
		user.Changed()
	}
}

func (i *Instance) nudge() {
	select {
	case i.nudges <- struct{}{}:
	default:
	}
}

// want changes the wish. An instance without a process shows the new state at once.
func (i *Instance) want(w wish) {
	if i.wish == retire {
		return
	}
	i.wish = w
	if w != serve && w != probe {
		i.interrupt()
	}
	if i.state == Idle || i.state == Stopped || i.state == Failed {
		i.settle()
	}
}

// settle puts an instance that has no process into the state that its wish calls for.
func (i *Instance) settle() {
	switch i.wish {
	case serve, probe:
		i.state, i.startedAt = Starting, time.Now()
	case halt, forbid, retire:
		i.state = Stopped
	case rest:
		i.state = Idle
	}
}

// Notify passes a client's notification on, if the server runs.
func (i *Instance) Notify(method string, params jsonrpc.Object) {
	if r := i.readyRun(); r != nil {
		r.backend.Notify(method, params)
	}
}

// AdmitLogs has a running server send log messages of that level.
func (i *Instance) AdmitLogs(level string) {
	if r := i.readyRun(); r != nil {
		r.backend.AdmitLogs(level)
	}
}

func (i *Instance) readyRun() *run {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.state != Ready {
		return nil
	}
	return i.run
}

func (i *Instance) record(kind events.Kind, detail string) {
	i.services.History.Add(events.Event{Kind: kind, Server: i.Launch.Name, Detail: detail})
}
