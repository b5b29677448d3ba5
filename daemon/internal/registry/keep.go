package registry

import (
	"maps"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
)

// mostKept bounds the processes that are kept for sessions that have gone, and mostKeptOfAName those of one name.
const mostKept, mostKeptOfAName = 16, 4

// keptKey is a server's, or else the name of a resident one.
type keptKey struct {
	key      key
	resident string
}

func (c *change) release(lease *Lease) {
	for _, a := range lease.Servers {
		c.keep(lease, a)
		c.keepFailure(lease, a)
	}
	c.extendIdle(lease.Plan.IdleTimeout)
	c.drop(lease)
	c.trimKept()
}

func (c *change) drop(lease *Lease) {
	lease.expiry.Stop()
	c.set(lease, plan.Plan{}, nil)
	delete(c.leases, lease)
}

// keep holds a server without a session: for its idle timeout, and a resident one until another of its name takes its place.
// A wrapped one ends with its client's last session, as it would without the gateway.
func (c *change) keep(from *Lease, a Assignment) {
	heldByDaemon := slices.ContainsFunc(c.baseline.Servers, func(own Assignment) bool { return own.Server == a.Server })
	if a.Server == nil || a.Server.Launch == nil || isPerSession(a.Entry) || heldByDaemon || a.Server.Launch.Wrapped && !a.Entry.IsVisited() {
		return
	}
	policy := a.Entry.Launch.Policy
	if policy.Resident {
		c.keepAs(keptKey{resident: a.Entry.Name}, from, a).resident = true
	}
	k := keptKey{key: c.members[a.Server].key}
	c.keepAs(k, from, a).expiry.Set(&c.loop, policy.IdleTimeout, c.transaction(func(c *change) { c.letGo(k) }))
}

func (c *change) keepAs(k keptKey, from *Lease, a Assignment) *Lease {
	lease := &Lease{caller: from.caller, Assigned: Assigned{Client: from.Client}, keptAt: time.Now()}
	lease.caller.Only = []string{a.Entry.Name}
	if a.Entry.As != nil {
		lease.caller = *a.Entry.As
	}
	c.leases[lease] = true
	c.set(lease, plan.Plan{Servers: []plan.Server{a.Entry}, Watch: from.Plan.Watch, Problems: from.Plan.Problems}, []Assignment{a})
	if c.kept[k] != nil {
		c.letGo(k)
	}
	c.kept[k] = lease
	return lease
}

func (c *change) letGo(k keptKey) {
	c.drop(c.kept[k])
	delete(c.kept, k)
}

// trimKept ends the processes that nothing else holds and that are past the bounds, the least recently used first.
func (c *change) trimKept() {
	all, byName := 0, map[string]int{}
	latestFirst := func(a, b keptKey) int { return c.kept[b].keptAt.Compare(c.kept[a].keptAt) }
	for _, k := range slices.SortedFunc(maps.Keys(c.kept), latestFirst) {
		for _, a := range c.kept[k].Servers {
			if k.resident != "" || a.Server == nil || c.members[a.Server].leases > 1 || !a.Server.Status().InUse {
				continue
			}
			if all == mostKept || byName[a.Entry.Name] == mostKeptOfAName {
				c.letGo(k)
				break
			}
			all++
			byName[a.Entry.Name]++
		}
	}
}
