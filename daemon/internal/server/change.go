package server

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/config"
)

// change is one edit of the registry. Nothing starts or stops until all leases
// have moved, so that a server is replaced only if no lease is left on it.
type change struct {
	*Registry
	created, released []*Server
	entries           map[*Server]plan.Server
	assigned          []*Lease
	yielding          *Server // is replaced even if it runs
	reloaded          bool
	watchChanged      bool
}

// transaction returns a function for the loop that makes a change.
func (r *Registry) transaction(edit func(*change)) func() {
	return func() {
		if !r.closed {
			c := &change{Registry: r, entries: map[*Server]plan.Server{}}
			edit(c)
			c.commit()
		}
	}
}

func (c *change) commit() {
	maps.DeleteFunc(c.leaving, func(s *Server, _ *member) bool { return s.hasEnded() })
	var retired []*Server
	for _, s := range c.released {
		if m := c.members[s]; m != nil && m.leases == 0 {
			m.replaced, c.leaving[s], retired = c.reloaded, m, append(retired, s)
			delete(c.members, s)
			delete(c.byKey, m.key)
			delete(c.outdated, s)
		}
	}
	for _, s := range c.created {
		s.begin(c.predecessors(s), c.stopped[entryName{s.entry.File, s.name}])
	}
	for s, entry := range c.entries {
		s.setEntry(entry)
	}
	for _, s := range retired {
		s.retire()
	}
	for _, lease := range c.assigned {
		lease.assign(lease.Assigned)
	}
	if c.watchChanged {
		c.watchList.Store(new(slices.Collect(maps.Keys(c.watched))))
		go c.watching.Do(func() { c.planner.Watch(*c.watchList.Load()) })
	}
}

// predecessors are the servers whose process may hold a port or a lock that a new one needs.
func (c *change) predecessors(s *Server) (all []*Server) {
	for old, m := range c.leaving {
		if old.Launch == nil || s.Launch == nil || slices.Contains(c.created, old) {
			continue
		}
		if m.replaced && old.name == s.name || old.Launch.Identity == s.Launch.Identity {
			all = append(all, old)
		}
	}
	return all
}

func (c *change) reload(plans map[*Lease]plan.Plan, revision uint64) {
	c.reloaded, c.revision = true, revision
	c.reloads++
	for lease := range c.leases {
		c.assign(lease, plans[lease], true)
	}
}

func isPerSession(entry plan.Server) bool {
	return entry.Launch != nil && entry.Mode == config.PerSession
}

func dependsOnClient(a Assignment) bool {
	return isPerSession(a.Entry) || a.Entry.Launch != nil && a.Entry.Launch.FollowsRoots
}

// assign moves a lease to the servers of a plan. Only a plan that was just made brings news for those that exist.
func (c *change) assign(lease *Lease, p plan.Plan, fresh bool) {
	servers := make([]Assignment, len(p.Servers))
	for n, entry := range p.Servers {
		a := Assignment{entry, c.serverFor(lease, entry)}
		if servers[n] = a; a.Server == nil {
			continue
		}
		if delete(c.outdated, a.Server); a.Outdated() {
			c.outdated[a.Server] = lease
		}
		if fresh {
			c.entries[a.Server] = entry
		}
	}
	c.set(lease, p, servers)
	for _, name := range lease.parent.Unclaimed() {
		if !mayYetClaim(p, name) {
			lease.parent.Dismiss(lease.parent.Claim(name))
		}
	}
	if lease.assign != nil {
		c.assigned = append(c.assigned, lease)
	}
}

// mayYetClaim reports whether a process that a shim has kept may still be wanted. A typo in the config must not cost its state.
func mayYetClaim(p plan.Plan, name string) bool {
	at := slices.IndexFunc(p.Servers, func(entry plan.Server) bool { return entry.Name == name })
	if at < 0 {
		return len(p.Problems) > 0
	}
	entry := p.Servers[at]
	return entry.Launch == nil && !entry.Disabled || isPerSession(entry) && entry.Launch.URL == ""
}

// serverFor gives a session a server for every entry, since even one that cannot run must queue or refuse its calls.
func (c *change) serverFor(lease *Lease, entry plan.Server) *Server {
	launch, key, runs := entry.Launch, "", false
	if launch != nil {
		key, runs = lease.Client.key(launch)
	}
	if lease.assign == nil && (!runs || isPerSession(entry) || lease.resident && !launch.Policy.Resident) {
		return nil
	}
	if !runs {
		launch, key = nil, fmt.Sprintf("%q%q%q%t%t", entry.File, entry.Name, entry.Withheld, entry.Disabled, entry.Pending)
	}
	// What a session has built up in its own process outweighs a changed entry. A remote one must get new credentials at once.
	if at := slices.IndexFunc(lease.Servers, func(old Assignment) bool { return old.Entry.Name == entry.Name }); at >= 0 && isPerSession(entry) {
		old := Assignment{entry, lease.Servers[at].Server}
		if old.Outdated() && old.Server.Launch.Mode == config.PerSession && old.Server.Launch.File == entry.File && old.Server.Launch.URL == "" &&
			old.Server != c.yielding && old.Server.Status().InUse {
			return old.Server
		}
	}
	if c.byKey[key] == nil {
		id := ""
		if runs {
			c.lastID++
			id = strconv.Itoa(c.lastID)
		}
		s := newServer(c.Registry, id, entry, launch, lease)
		c.byKey[key], c.members[s], c.created = s, &member{key: key}, append(c.created, s)
	}
	return c.byKey[key]
}

// set is the one place that counts references.
func (c *change) set(lease *Lease, p plan.Plan, servers []Assignment) {
	for _, a := range servers {
		if a.Server != nil {
			c.members[a.Server].leases++
		}
	}
	for _, a := range lease.Servers {
		if a.Server != nil {
			c.members[a.Server].leases--
			c.released = append(c.released, a.Server)
		}
	}
	for _, file := range p.Watch {
		c.watched[file]++
		c.watchChanged = c.watchChanged || c.watched[file] == 1
	}
	for _, file := range lease.Plan.Watch {
		if c.watched[file]--; c.watched[file] == 0 {
			delete(c.watched, file)
			c.watchChanged = true
		}
	}
	lease.Plan, lease.Servers = p, servers
}

func (c *change) release(lease *Lease) {
	for _, a := range lease.Servers {
		c.keep(lease, a)
		c.keepFailure(lease, a)
	}
	c.extendIdle(lease.Plan.IdleTimeout)
	c.drop(lease)
}

func (c *change) drop(lease *Lease) {
	lease.expiry.Stop()
	c.set(lease, plan.Plan{}, nil)
	delete(c.leases, lease)
}

// keep holds a server without a session: for its idle timeout, and a resident one until another of its name takes its place.
func (c *change) keep(from *Lease, a Assignment) {
	heldByDaemon := slices.ContainsFunc(c.baseline.Servers, func(own Assignment) bool { return own.Server == a.Server })
	if a.Server == nil || a.Server.Launch == nil || isPerSession(a.Entry) || heldByDaemon {
		return
	}
	policy := a.Entry.Launch.Policy
	if policy.Resident {
		c.keepAs("resident "+a.Entry.Name, from, a).resident = true
	}
	r, key := c.Registry, c.members[a.Server].key
	lease := c.keepAs(key, from, a)
	lease.expiry.Set(&r.loop, policy.IdleTimeout, r.transaction(func(c *change) {
		delete(c.kept, key)
		c.drop(lease)
	}))
}

func (c *change) keepAs(key string, from *Lease, a Assignment) *Lease {
	lease := &Lease{caller: from.caller, Assigned: Assigned{Client: from.Client}}
	lease.caller.Only = []string{a.Entry.Name}
	c.leases[lease] = true
	c.set(lease, plan.Plan{Watch: from.Plan.Watch, Problems: from.Plan.Problems}, []Assignment{a})
	if earlier := c.kept[key]; earlier != nil {
		c.drop(earlier)
	}
	c.kept[key] = lease
	return lease
}
