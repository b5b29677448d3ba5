package pool

import (
	"maps"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/config"
)

// change is one edit of the pool. Nothing starts or stops until all claims have
// moved, so that an instance is replaced only if no claim is left on it.
type change struct {
	*Pool
	created      []*instance.Instance
	released     []*instance.Instance
	yielding     *instance.Instance // is replaced even if it runs
	reloaded     bool
	watchChanged bool
}

func (p *Pool) transact(edit func(*change)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	c := &change{Pool: p}
	edit(c)
	c.commit()
}

func (c *change) commit() {
	maps.DeleteFunc(c.leaving, func(inst *instance.Instance, _ *member) bool { return hasEnded(inst) })
	for _, inst := range c.released {
		if m := c.members[inst]; m != nil && m.claims == 0 {
			m.replaced = c.reloaded
			c.leaving[inst] = m
			delete(c.members, inst)
			delete(c.byKey, m.key)
			inst.Retire()
		}
	}
	for _, inst := range c.created {
		// The old process may hold a port or a lock that the new one needs.
		var predecessors []*instance.Instance
		for old, m := range c.leaving {
			sameEntry := m.replaced && old.Launch.Name == inst.Launch.Name
			if !slices.Contains(c.created, old) && (sameEntry || old.Launch.Identity == inst.Launch.Identity) {
				predecessors = append(predecessors, old)
			}
		}
		inst.Begin(predecessors)
	}
	if c.watchChanged {
		c.planner.Watch(slices.Collect(maps.Keys(c.watched)))
	}
}

func hasEnded(inst *instance.Instance) bool {
	select {
	case <-inst.Done():
		return true
	default:
		return false
	}
}

// replan plans one claim. If that finds a changed file, all others must move with it.
func (c *change) replan(claim *Claim) {
	fresh := c.planner.Plan(claim.facts)
	if c.planner.Revision() != c.revision {
		c.replanAll()
		return
	}
	c.seat(claim, fresh)
}

func (c *change) replanAll() {
	c.reloaded = true
	for again := true; again; {
		c.revision = c.planner.Revision()
		for claim := range c.claims {
			if claim == c.baseline {
				c.seat(claim, c.planner.Baseline())
			} else {
				c.seat(claim, c.planner.Plan(claim.facts))
			}
		}
		again = c.planner.Revision() != c.revision
	}
}

func (s Seat) perSession() bool { return s.Launch != nil && s.Mode == config.PerSession }

// seat moves a claim to the instances of a plan.
func (c *change) seat(claim *Claim, fresh plan.Plan) {
	seats := make([]Seat, len(fresh.Servers))
	for n, server := range fresh.Servers {
		seats[n] = Seat{Server: server}
		if inst := c.instanceFor(claim, seats[n]); inst != nil {
			inst.SetPolicy(server.Launch.Policy)
			seats[n].Instance = inst
		}
	}
	c.set(claim, fresh, seats)
	if claim.holder != nil {
		claim.holder.Replan(fresh, seats)
	}
}

func (c *change) instanceFor(claim *Claim, seat Seat) *instance.Instance {
	if seat.Launch == nil || seat.perSession() && claim.client == nil || claim.resident && !seat.Launch.Policy.Resident {
		return nil
	}
	key := seat.Launch.Identity
	if seat.perSession() {
		key += string(claim.client.Capabilities)
		// What a session has built up in its own process outweighs a changed entry.
		for _, old := range claim.seats {
			sameEntry := old.Name == seat.Name && old.File == seat.File && old.perSession()
			if sameEntry && old.Instance != nil && old.Instance != c.yielding && old.Instance.InUse() {
				return old.Instance
			}
		}
	}
	if c.byKey[key] == nil {
		c.admit(key, instance.New(seat.Launch, claim.client, c.services))
		c.created = append(c.created, c.byKey[key])
		if c.stopped[entry{seat.File, seat.Name}] {
			c.byKey[key].Stop(true)
		}
	}
	return c.byKey[key]
}

// set is the one place that counts references.
func (c *change) set(claim *Claim, fresh plan.Plan, seats []Seat) {
	for _, seat := range seats {
		if seat.Instance != nil {
			c.members[seat.Instance].claims++
		}
	}
	for _, seat := range claim.seats {
		if seat.Instance != nil {
			c.members[seat.Instance].claims--
			c.released = append(c.released, seat.Instance)
		}
	}
	for _, file := range fresh.Watch {
		c.watched[file]++
		c.watchChanged = c.watchChanged || c.watched[file] == 1
	}
	for _, file := range claim.plan.Watch {
		if c.watched[file]--; c.watched[file] == 0 {
			delete(c.watched, file)
			c.watchChanged = true
		}
	}
	claim.plan, claim.seats = fresh, seats
}

func (c *change) drop(claim *Claim) {
	if claim.expiry != nil {
		claim.expiry.Stop()
	}
	c.set(claim, plan.Plan{}, nil)
	delete(c.claims, claim)
}

// keep holds a seat's instance without a session: for its idle timeout, and a
// resident one until another of its name takes its place.
func (c *change) keep(from *Claim, seat Seat) {
	heldByDaemon := slices.ContainsFunc(c.baseline.seats, func(s Seat) bool { return s.Instance == seat.Instance })
	if seat.Instance == nil || seat.perSession() || heldByDaemon {
		return
	}
	if seat.Launch.Policy.Resident {
		c.keepAs("resident "+seat.Name, from, seat).resident = true
	}
	p, key := c.Pool, seat.Launch.Identity
	claim := c.keepAs(key, from, seat)
	claim.expiry = time.AfterFunc(seat.Launch.Policy.IdleTimeout, func() {
		p.transact(func(c *change) {
			if c.kept[key] == claim {
				delete(c.kept, key)
				c.drop(claim)
			}
		})
	})
}

func (c *change) keepAs(key string, from *Claim, seat Seat) *Claim {
	claim := &Claim{facts: from.facts}
	claim.facts.Only = []string{seat.Name}
	c.claims[claim] = true
	c.set(claim, plan.Plan{Watch: from.plan.Watch, Problems: from.plan.Problems}, []Seat{seat})
	if earlier := c.kept[key]; earlier != nil {
		c.drop(earlier)
	}
	c.kept[key] = claim
	return claim
}
