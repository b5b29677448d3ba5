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
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/server/health"
	"github.com/mcpmux/mcpmux/daemon/internal/server/lists"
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
	spawnedAt    time.Time
	stamps       plan.Stamps
	version      string
	emptyProfile bool
	memo         backend.Memo
	// webhooksUntil is when the last of its webhooks runs out.
	webhooksUntil time.Time
	// sessions counts all that it has had.
	sessions int
	// adopted is set if an earlier daemon has started it.
	adopted bool
	// end says why it is being ended on purpose.
	end string
	// backend and catalog are nil until the handshake is over.
	backend       *backend.Backend
	catalog       *catalog.Catalog
	lists         [len(catalog.Kinds)]lists.State
	subscriptions map[string]*subscription
	// listed is set once its catalog has become the server's, and used once it has been sent a call.
	listed, used bool
	// hasTools is set once only other lists keep it from being ready.
	hasTools bool
	// pinged is set while it has yet to say whether it has room for more calls.
	pinged bool
	health health.State
	// renewed is set once another server has been asked to take its server's place.
	renewed bool
	// earlyRoots counts the times that it has applied roots before its backend was known.
	earlyRoots int
	// listedBy bounds the wait for its first lists.
	listedBy time.Time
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
		server: s, id: rand.Text(), startedAt: time.Now(), log: logs.NewServer(s.services.LogFile(s.Name), s.secrets), secrets: launch.Secrets,
		build: launch.Build, sessions: len(s.bindings), subscriptions: map[string]*subscription{},
	}
	s.process, s.asleep = p, false
	opening := Opening{Launch: launch, Log: p.log, Parent: s.parent, EmptyProfile: s.owner != nil && s.owner.session.Stake().State().EmptyProfile}
	// A shim passes on its own child's stderr.
	if launch.Wrapped && s.parent == nil {
		opening.Stderr = p
	}
	setup := backend.Config{
		Name: s.Name, ShellName: s.entry.ShellName(), Loop: &s.loop, Events: p, Budget: s.services.Budget, Note: p.log.Note, Mask: s.secrets.String,
		Client: s.client, Fallback: s.probe.fallback, Roots: s.roots, Remote: launch.URL != "", StartTimeout: s.policy().StartTimeout, MaxRequestBytes: s.maxRequestBytes(),
		Open: func(ctx context.Context, sink transport.Sink) (transport.Link, error) {
			attempt := opening
			attempt.Sink = sink
			link, err := s.services.Open(ctx, &attempt)
			if err == nil {
				// The plan may be much older than the start.
				stamps := launch.Restamp()
				s.loop.Do(func() { p.opened(link, stamps, attempt.EmptyProfile) })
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

func (p *process) opened(link transport.Link, stamps plan.Stamps, emptyProfile bool) {
	p.link, p.pid, p.spawnedAt, p.stamps, p.emptyProfile = link, link.PID(), time.Now(), stamps, emptyProfile
	if packaged, ok := link.(transport.Packaged); ok {
		p.version = packaged.Version()
	}
	p.server.touch()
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
	for binding := range o.bindings {
		b.AdmitLogs(binding.logLevel)
	}
	for _, m := range o.unsent {
		b.Notify(m.Method, m.Params)
	}
	o.unsent = nil
	o.calls.queue.Restart()
	p.wantFirstLists()
	o.touch()
}

func (o processOwner) Disconnected(cause string) {
	p := o.process
	o.process, o.lists.opened, o.probe.refusal = nil, nil, ""
	o.fallBackToStored(p)
	for b := range o.bindings {
		if !o.handedOver {
			b.session.Stake().lose(p, cmp.Or(p.end, cause))
		}
	}
	// A client that leaves on its call's error must leave the cause behind.
	o.publish()
	if o.failRunning(p, cause); p.end == "" {
		o.endStreams(nil, call.Unavailable("%s: %s", o.Name, cause))
	}
	o.endStreams(nil, call.StreamEnd)
	o.touch()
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
	for j := range s.calls.queue.Heads() {
		if s.calls.queue.Lanes() == 1 {
			return j.binding.session
		}
	}
	for b := range s.bindings {
		if len(s.bindings) == 1 {
			return b.session
		}
	}
	return nil
}

func (o processOwner) Load() (running, used bool) {
	asks := o.instance.Patient && o.connected() != nil && o.process.backend.IsAsking()
	return o.calls.queue.Running > 0 || asks, len(o.calls.jobs) > 0 || len(o.watchers) > 0 || o.process.delivers()
}

func (o processOwner) Stepped() { o.touch() }

func (p *process) Finished(c *call.Call, r call.Reply) { p.server.answered(c, r) }
func (p *process) Undelivered(c *call.Call)            { p.server.requeue(c) }
func (p *process) Progressed(c *call.Call)             { p.Asking(c, 0) }

func (p *process) Unblocked() {
	p.server.instance.CallEnded()
	p.server.send()
}

func (p *process) Owner() call.Peer {
	if p.server.owner == nil {
		return nil
	}
	return p.server.owner.session
}

func (p *process) OnlySession() call.Peer {
	if p.sessions == 1 {
		for b := range p.server.bindings {
			return b.session
		}
	}
	return nil
}

func (p *process) Asking(c *call.Call, change int) {
	if j := p.server.calls.jobs[c]; j != nil {
		j.questions += change
		p.server.restartClock(j)
	}
}

func (p *process) AskedUnattributed() (remedy string) {
	s := p.server
	if !s.Launch.SharedByTable || !s.entry.Launch.SharedByTable {
		return "call again, or " + s.entry.Launch.HowToUnshare
	}
	if !s.lingers.Swap(true) || p.renewed {
		s.keeper.Unshare(s)
	}
	return "call again, since each session now gets a process of its own"
}

func (p *process) NeedsUser(cause error) {
	p.server.needsUser = p.server.secrets.String(cause.Error())
	p.server.touch()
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
