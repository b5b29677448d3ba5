package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/known"
)

// process is what a server keeps for one run. It takes the backend's events.
type process struct {
	server *Server
	// id tells it from every other process, of any daemon.
	id        string
	startedAt time.Time
	log       *logs.Server
	secrets   []string
	build     string
	// These are set once it has been started.
	link         transport.Link
	pid          int
	version      string
	emptyProfile bool
	memo         backend.Memo
	// adopted is set if an earlier daemon has started it.
	adopted bool
	// end says why it is being ended on purpose.
	end string
	// backend and catalog are nil until the handshake is over.
	backend       *backend.Backend
	catalog       *catalog.Catalog
	lists         [len(catalog.Kinds)]listState
	subscriptions map[string]*subscription
	// listed is set once its catalog has become the server's, and used once it has been sent a call.
	listed, used bool
	// hasTools is set once only other lists keep it from being ready.
	hasTools bool
	// pinged is set while it has yet to say whether it has room for more calls.
	pinged bool
	health health
	// earlyRoots counts the times that it has applied roots before its backend was known.
	earlyRoots int
	// startup bounds the wait for its first lists.
	startup serial.Timer
}

// connected returns the process if it has finished its handshake, and else nil.
func (s *Server) connected() *process {
	if s.process == nil || s.process.backend == nil {
		return nil
	}
	return s.process
}

// processOwner is a server as its instance sees it.
type processOwner struct{ *Server }

func (o processOwner) Configure() (backend.Config, *logs.Server) {
	s, launch := o.Server, o.Launch
	if launch.Identity == s.entry.Launch.Identity {
		launch = s.entry.Launch
	}
	p := &process{
		server: s, id: rand.Text(), startedAt: time.Now(), log: logs.NewServer(s.services.LogFile(s.name), s.secrets), secrets: launch.Secrets,
		build: launch.Build, subscriptions: map[string]*subscription{},
	}
	s.process = p
	opening := Opening{Launch: launch, Log: p.log, Parent: s.parent, EmptyProfile: s.owner != nil && s.owner.session.Stake().State().EmptyProfile}
	// A shim passes on its own child's stderr.
	if launch.Wrapped && s.parent == nil {
		opening.Stderr = p
	}
	setup := backend.Config{
		Name: s.name, Loop: &s.loop, Events: p, Budget: s.services.Budget, Note: p.log.Note, Mask: s.secrets.String,
		Client: s.client, Roots: s.roots, Remote: launch.URL != "", StartTimeout: s.policy().StartTimeout, MaxRequestBytes: s.maxRequestBytes(),
		Open: func(ctx context.Context, sink transport.Sink) (transport.Link, error) {
			attempt := opening
			attempt.Sink = sink
			link, err := s.services.Open(ctx, &attempt)
			if err == nil {
				s.loop.Do(func() { p.opened(link, attempt.EmptyProfile) })
			}
			return link, err
		},
	}
	if left := s.left; left != nil {
		p.id, p.startedAt, p.secrets, p.build, p.used, p.adopted = left.Process, left.StartedAt, left.Secrets, left.Build, left.Used, true
		opening.Kept, opening.EmptyProfile, setup.Memo, s.left = left.Kept, left.EmptyProfile, &left.Memo, nil
		// Its shim may be suspended for any time. And if it has ended meanwhile, that is a crash and no failed start.
		setup.StartTimeout, s.instance.ReadyAt = 0, left.StartedAt
	}
	command := known.Parse(launch.Command, launch.Args)
	// mcp-remote is silent while it waits for a login, and a second start would open a second tab.
	setup.Legacy = command.IsMCPRemote()
	if row := command.Server(); row != nil && len(row.RootsApplied) > 0 {
		setup.ConfirmsRoots = true
		p.log.OnLine = func(line string) {
			if slices.ContainsFunc(row.RootsApplied, func(text string) bool { return strings.Contains(line, text) }) {
				// The log's lock is held, and the loop may write to the log.
				go s.loop.Do(p.rootsApplied)
			}
		}
	}
	return setup, p.log
}

func (p *process) opened(link transport.Link, emptyProfile bool) {
	p.link, p.pid, p.emptyProfile = link, link.PID(), emptyProfile
	if packaged, ok := link.(transport.Packaged); ok {
		p.version = packaged.Version()
	}
	p.server.update()
}

func (p *process) rootsApplied() {
	if p.backend == nil {
		// The line has overtaken the end of the handshake.
		p.earlyRoots++
	} else {
		p.backend.RootsApplied()
	}
}

func (o processOwner) Connected(b *backend.Backend) {
	p := o.process
	p.backend = b
	for range p.earlyRoots {
		b.RootsApplied()
	}
	o.calls.queue.restart()
	o.fetchFirstLists()
}

func (o processOwner) Disconnected(cause string) {
	p := o.process
	o.process = nil
	p.stopTimers()
	o.fallBackToStored(p)
	for b := range o.bindings {
		if !o.handedOver {
			b.session.Stake().lose(p, cmp.Or(p.end, cause))
		}
	}
	o.failRunning(p, cause)
	o.update()
}

// willEnd notes the cause for those who have state in the process, if there is one.
func (p *process) willEnd(cause string) {
	if p != nil {
		p.end = cause
	}
}

func (p *process) keepsState() bool {
	remote, isRemote := p.link.(transport.Remote)
	return p.server.Launch.KeepsState && (!isRemote || remote.HasSession())
}

// Write gives a wrapped server's stderr to a session, if just one can be meant.
func (p *process) Write(output []byte) (int, error) {
	p.server.loop.Wait(func() {
		if session := p.listener(); session != nil {
			session.Stderr(string(output))
		}
	})
	return len(output), nil
}

// listener is the one session that has calls at the process or, while none has, the one that waits for it.
func (p *process) listener() Session {
	s := p.server
	if p.used && s.owner == nil && p.backend != nil {
		session, _ := p.backend.SoleCaller().(Session)
		return session
	}
	if lanes := &s.calls.queue.lanes; lanes.Len() == 1 {
		return lanes.Front().Value.(*lane).head().binding.session
	}
	for b := range s.bindings {
		if len(s.bindings) == 1 {
			return b.session
		}
	}
	return nil
}

func (p *process) stopTimers() {
	for _, timer := range []*serial.Timer{&p.startup, &p.health.idle, &p.health.hang, &p.health.sample, &p.health.gap} {
		timer.Stop()
	}
	for kind := range p.lists {
		p.lists[kind].pause.Stop()
	}
}

func (o processOwner) Load() (running, used bool) {
	return o.calls.queue.running > 0, len(o.calls.jobs) > 0 || len(o.watchers) > 0
}

func (o processOwner) Stepped() { o.update() }

func (p *process) Finished(c *call.Call, r call.Reply) { p.server.answered(c, r) }
func (p *process) Undelivered(c *call.Call)            { p.server.requeue(c) }
func (p *process) Unblocked()                          { p.server.send() }
func (p *process) Progressed(c *call.Call)             { p.Asking(c, 0) }

func (p *process) Owner() call.Peer {
	if p.server.owner == nil {
		return nil
	}
	return p.server.owner.session
}

func (p *process) Asking(c *call.Call, change int) {
	if j := p.server.calls.jobs[c]; j != nil {
		j.questions += change
		p.server.restartClock(j)
	}
}

func (p *process) AskedUnattributed() {
	if s := p.server; !s.lists.asks {
		s.lists.asks = true
		s.store()
		s.update()
	}
}

func (p *process) NeedsUser(cause error) {
	p.server.needsUser = p.server.secrets.String(cause.Error())
	p.server.publish()
}

// ResourceUpdated goes to those who subscribed to the resource, or to one that it is part of.
func (p *process) ResourceUpdated(params jsonrpc.Object) {
	updated := params.Get("uri").Text()
	for b := range p.server.bindings {
		for uri := range b.uris {
			if call.Covers(uri, updated) {
				b.session.Notify(nil, call.ResourceUpdated, params)
				break
			}
		}
	}
}

// isReady reports whether p is the server's process, and takes calls.
func (p *process) isReady() bool {
	return p != nil && p.server.process == p && p.server.instance.Phase == instance.Ready
}
