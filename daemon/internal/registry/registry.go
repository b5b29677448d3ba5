// Package registry decides which sessions get the same server, and for how long a server is kept.
package registry

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	children "github.com/mcpmux/mcpmux/daemon/internal/process"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
)

// A Planner makes plans from the config as it is now. It reads files, so no loop calls it.
type Planner interface {
	Plan(plan.Session) plan.Plan
	Baseline() plan.Plan
	// Revision grows whenever earlier plans may be out of date.
	Revision() uint64
	Watch(files []string)
	// Unshare makes a server per-session in later plans.
	Unshare(*plan.Launch)
}

// Assignment is one entry of a plan, with its server.
type Assignment struct {
	Entry  plan.Server
	Server *server.Server
}

// Outdated reports whether it has a per-session server that was left running when its entry changed.
func (a Assignment) Outdated() bool {
	return a.Server != nil && a.Server.Launch != nil && a.Server.Launch.Identity != a.Entry.Launch.Identity
}

// Assigned is what a lease holds.
type Assigned struct {
	Plan plan.Plan
	// Servers are in the order of the plan's.
	Servers []Assignment
	// Client is the one that they were chosen for.
	Client server.Client
}

// Lease is a plan that is kept current, and the servers that it needs. Its fields belong to the registry's loop.
type Lease struct {
	Assigned
	caller plan.Session
	// parent is nil unless the session has a shim that starts its own processes.
	parent *children.Parent
	// assign is nil for a lease that has no session. It never blocks.
	assign func(Assigned)
	// keptAt is when the last session left a server that is kept.
	keptAt time.Time
	expiry serial.Timer
	// resident marks a lease that never expires, and so holds only what is to outlive its sessions.
	resident bool
}

type entryName struct{ file, name string }

// key tells the servers apart. One that cannot run has only an Identity, which says why.
type key = server.Key

// member is a server in the registry.
type member struct {
	key    key
	leases int
	// replaced is set on a retired server whose entry was changed or removed.
	replaced bool
}

// Registry has one server for each identity, for as long as a lease holds it. No call passes through it.
// Its methods may be called concurrently. Those that return something wait, so no loop may call them.
type Registry struct {
	planner  Planner
	services *server.Services
	// paused keeps every call in its queue.
	paused atomic.Bool
	// watchList is what the planner is to watch, and watching keeps the orders to do so apart.
	watchList atomic.Pointer[[]string]
	watching  serial.Loop
	unsharing sync.WaitGroup
	loop      serial.Loop

	// The rest belongs to the loop.
	// revision is the planner's as of the last reload, and reloads counts those.
	revision, reloads uint64
	baseline          *Lease
	leases            map[*Lease]bool
	// kept are leases on one server each, which outlive the sessions that used it.
	kept             map[keptKey]*Lease
	byKey            map[key]*server.Server
	members, leaving map[*server.Server]*member
	lastID           int
	// stopped holds the entries that the user has stopped by name.
	stopped map[entryName]bool
	watched map[string]int
	// hasApps holds the identities that have been seen to show MCP Apps.
	hasApps map[string]bool
	// outdated holds the per-session servers that end with their present process.
	outdated map[*server.Server]*Lease
	failures map[failureKey]failure
	listings listings
	// idleAt is when the timeouts of all files that were in use will have run out.
	idleAt time.Time
	closed bool
}

// New starts the servers that need no session.
func New(planner Planner, services *server.Services) *Registry {
	r := &Registry{
		planner: planner, services: services, baseline: &Lease{}, leases: map[*Lease]bool{}, kept: map[keptKey]*Lease{},
		byKey: map[key]*server.Server{}, members: map[*server.Server]*member{}, leaving: map[*server.Server]*member{},
		watched: map[string]int{}, hasApps: map[string]bool{}, stopped: map[entryName]bool{}, outdated: map[*server.Server]*Lease{}, failures: map[failureKey]failure{},
	}
	r.leases[r.baseline] = true
	r.Reload()
	r.loop.Wait(func() { r.extendIdle(0) })
	return r
}

// Acquire gives a new session its servers: assign is called with them before it returns, and after each change.
func (r *Registry) Acquire(caller plan.Session, parent *children.Parent, assign func(Assigned)) *Lease {
	lease := &Lease{caller: caller, parent: parent, assign: assign}
	r.withPlan(caller, func(c *change, fresh plan.Plan) {
		r.leases[lease] = true
		c.assign(lease, fresh, true)
	})
	return lease
}

// withPlan makes a plan off the loop, and uses it on the loop. If it finds a changed file, all leases move first.
func (r *Registry) withPlan(caller plan.Session, use func(*change, plan.Plan)) {
	for done := false; !done; {
		var reloads, revision uint64
		r.loop.Wait(func() { reloads, revision, done = r.reloads, r.revision, r.closed })
		fresh := r.planner.Plan(caller)
		if r.planner.Revision() != revision {
			r.Reload()
			continue
		}
		r.loop.Wait(r.transaction(func(c *change) {
			if done = r.reloads == reloads; done {
				use(c, fresh)
			}
		}))
	}
}

// SetClient gives a session the servers that depend on its client. It does not wait.
func (r *Registry) SetClient(lease *Lease, client server.Client) {
	r.loop.Do(r.transaction(func(c *change) {
		if lease.Client = client; r.leases[lease] && c.wouldMove(lease) {
			c.assign(lease, lease.Plan, false)
		}
	}))
}

// Release ends a session's lease, and waits. Those servers of the config that it shared stay for their idle timeout.
func (r *Registry) Release(lease *Lease) {
	r.loop.Wait(r.transaction(func(c *change) {
		if r.leases[lease] {
			c.release(lease)
		}
	}))
}

// Reload makes every plan again, and returns the faults of whole files.
func (r *Registry) Reload() (problems []string) {
	var plans map[*Lease]plan.Plan
	var reloads, revision uint64
	for {
		current, unplanned := r.planner.Revision(), []*Lease(nil)
		r.loop.Wait(r.transaction(func(c *change) {
			// What was planned before another reload, or before a file changed, may be older than what is in force.
			if plans == nil || reloads != r.reloads || revision != current {
				plans, reloads, revision = map[*Lease]plan.Plan{}, r.reloads, current
			}
			for lease := range r.leases {
				if _, planned := plans[lease]; !planned {
					unplanned = append(unplanned, lease)
				}
			}
			if len(unplanned) == 0 {
				c.reload(plans, revision)
				problems = r.problems()
			}
		}))
		if len(unplanned) == 0 {
			return problems
		}
		for _, lease := range unplanned {
			if lease == r.baseline {
				plans[lease] = r.planner.Baseline()
			} else {
				plans[lease] = r.planner.Plan(lease.caller)
			}
		}
	}
}

// Changed implements server.Keeper.
func (r *Registry) Changed(s *server.Server) {
	r.loop.Do(func() {
		if !s.Status().InUse {
			r.replace(s)
		}
		if s.Status().HasApps && !s.Launch.Wrapped && !r.hasApps[s.Launch.Identity] {
			r.hasApps[s.Launch.Identity] = true
			r.transaction(func(c *change) { c.reassign(s) })()
		}
		r.forgetFailure(s)
		r.scheduleListings()
	})
}

// Renew implements server.Keeper.
func (r *Registry) Renew(old, successor *server.Server) {
	r.loop.Do(r.transaction(func(c *change) {
		if m := c.members[old]; m != nil {
			c.add(m.key, successor)
			c.reassign(old)
		}
	}))
}

// Unshare implements server.Keeper.
func (r *Registry) Unshare(s *server.Server) {
	r.unsharing.Go(func() {
		r.planner.Unshare(s.Launch)
		r.Reload()
	})
}

// Paused implements server.Keeper.
func (r *Registry) Paused() bool { return r.paused.Load() }

// Refused tells the observer of a call that names no server. It does not wait.
func (r *Registry) Refused(c *call.Call, refusal call.Reply) {
	now := time.Now()
	c.Queued, c.Done, c.Outcome = now, now, call.Failed
	r.services.Observe(server.Ended{Call: c, Reply: refusal})
}

// Replace gives the session of an outdated server one that is made from the entry as it is now, and waits.
func (r *Registry) Replace(outdated *server.Server) { r.loop.Wait(func() { r.replace(outdated) }) }

func (r *Registry) replace(outdated *server.Server) {
	if lease := r.outdated[outdated]; lease != nil {
		r.transaction(func(c *change) {
			c.yielding, c.reloaded = outdated, true
			c.assign(lease, lease.Plan, false)
		})()
	}
}

func (r *Registry) problems() (all []string) {
	for lease := range r.leases {
		all = append(all, lease.Plan.Problems...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (r *Registry) extendIdle(timeout time.Duration) {
	if len(r.baseline.Servers) > 0 {
		timeout = max(timeout, r.baseline.Plan.IdleTimeout)
	}
	if at := time.Now().Add(timeout); at.After(r.idleAt) {
		r.idleAt = at
	}
}

// IdleAt is when a daemon without sessions has nothing left to keep.
func (r *Registry) IdleAt() (at time.Time) {
	r.loop.Wait(func() { at = r.idleAt })
	return at
}

// all returns the servers, with those that are still ending.
func (r *Registry) all() (servers []*server.Server) {
	r.loop.Wait(func() { servers = slices.AppendSeq(slices.Collect(maps.Keys(r.members)), maps.Keys(r.leaving)) })
	return servers
}

// HandOver lets go of the servers whose processes stay with their shims, while their sessions can still hear the last of them.
func (r *Registry) HandOver() {
	stays := func(s *server.Server) bool { return !s.HandOver() }
	for _, s := range slices.DeleteFunc(r.all(), stays) {
		<-s.Done()
	}
}

// Close ends every server, and waits for that.
func (r *Registry) Close() {
	r.loop.Wait(r.transaction(func(c *change) {
		for lease := range r.leases {
			c.drop(lease)
		}
		r.closed = true
		r.listings.pause.Stop()
	}))
	for _, s := range r.all() {
		<-s.Done()
	}
	r.unsharing.Wait()
	r.services.Catalogs.Close()
}
