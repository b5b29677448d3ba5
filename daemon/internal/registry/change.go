package registry

import (
	"maps"
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/internal/config"
)

// change is one edit of the registry. Nothing starts or stops until all leases
// have moved, so that a server is replaced only if no lease is left on it.
type change struct {
	*Registry
	created, released []*server.Server
	entries           map[*server.Server]plan.Server
	assigned          []*Lease
	yielding          *server.Server // is replaced even if it runs
	reloaded          bool
	watchChanged      bool
}

// transaction returns a function for the loop that makes a change.
func (r *Registry) transaction(edit func(*change)) func() {
	return func() {
		if !r.closed {
			c := &change{Registry: r, entries: map[*server.Server]plan.Server{}}
			edit(c)
			c.commit()
		}
	}
}

func (c *change) commit() {
	maps.DeleteFunc(c.leaving, func(s *server.Server, _ *member) bool { return s.HasEnded() })
	var retired []*server.Server
	for _, s := range c.released {
		if m := c.members[s]; m != nil && m.leases == 0 {
			m.replaced, c.leaving[s], retired = c.reloaded, m, append(retired, s)
			delete(c.members, s)
			delete(c.outdated, s)
			if c.byKey[m.key] == s {
				delete(c.byKey, m.key)
			}
		}
	}
	for _, s := range c.created {
		s.Begin(c.predecessors(s), s.Launch != nil && c.stopped[entryName{s.Launch.File, s.Name}])
	}
	for s, entry := range c.entries {
		s.SetEntry(entry)
	}
	for _, s := range retired {
		s.Retire()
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
func (c *change) predecessors(s *server.Server) (all []*server.Server) {
	for old, m := range c.leaving {
		if old.Launch == nil || s.Launch == nil || old.Lingers() || s.Launch.Policy.Overlaps && old.Launch.Identity == s.Launch.Identity || slices.Contains(c.created, old) {
			continue
		}
		if m.replaced && old.Name == s.Name || old.Launch.Identity == s.Launch.Identity {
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

// wouldMove reports whether a lease's client calls for another server than it has.
func (c *change) wouldMove(lease *Lease) bool {
	return slices.ContainsFunc(lease.Servers, func(a Assignment) bool {
		if a.Entry.Launch == nil {
			return false
		}
		k, _ := c.clientFor(lease, a.Entry.Launch).Key(a.Entry.Launch)
		return a.Server.Launch == nil || c.byKey[k] != a.Server
	})
}

// reassign looks anew at the leases that have a server.
func (c *change) reassign(s *server.Server) {
	for lease := range c.leases {
		if slices.ContainsFunc(lease.Servers, func(a Assignment) bool { return a.Server == s }) {
			c.assign(lease, lease.Plan, false)
		}
	}
}

// assign moves a lease to the servers of a plan. Only a plan that was just made brings news for those that exist.
func (c *change) assign(lease *Lease, p plan.Plan, fresh bool) {
	servers := make([]Assignment, len(p.Servers))
	for n, entry := range p.Servers {
		a := Assignment{entry, c.serverFor(lease, entry)}
		// Most sessions get equal launches, of which one is enough to keep.
		if fresh && a.Server != nil && entry.Launch.Equal(a.Server.Launch) {
			entry.Launch, a.Entry.Launch, p.Servers[n].Launch = a.Server.Launch, a.Server.Launch, a.Server.Launch
		}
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
