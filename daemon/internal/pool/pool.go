// Package pool turns plans into instances, one for each identity, and keeps each
// for as long as a claim holds it. What happens inside one is left to instance.
package pool

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
)

// A Planner makes plans from the config as it is now.
type Planner interface {
	Plan(plan.Session) plan.Plan
	Baseline() plan.Plan
	// Revision grows whenever earlier plans may be out of date.
	Revision() uint64
	Watch(files []string)
}

// Seat is one server of a plan, with its instance if it has one.
type Seat struct {
	plan.Server
	Instance *instance.Instance
}

// Outdated reports whether the seat has a per-session instance that was left running when its entry changed.
func (s Seat) Outdated() bool {
	return s.Instance != nil && s.Instance.Launch.Identity != s.Launch.Identity
}

// A Holder is told what its claim holds: at first, and after each change. It must not call the pool meanwhile.
type Holder interface {
	Replan(plan.Plan, []Seat)
}

// Claim is a plan that is kept current, and the instances that it needs.
type Claim struct {
	facts plan.Session
	// client is nil until the session's client is known, and for a claim with no session.
	client *call.Client
	holder Holder
	plan   plan.Plan
	seats  []Seat
	expiry *time.Timer
	// resident marks a claim that never expires, and so holds only what is to outlive its sessions.
	resident bool
}

type entry struct{ file, name string }

// member is an instance in the pool.
type member struct {
	id     string
	key    string
	claims int
	// replaced is set on a retired instance whose entry was changed or removed.
	replaced bool
}

// Pool holds the instances of a daemon. Its methods may be called concurrently. No call passes through it.
type Pool struct {
	planner  Planner
	services *instance.Services

	mu       sync.Mutex
	revision uint64
	baseline *Claim
	claims   map[*Claim]bool
	// kept are claims on one server each, which outlive the sessions that used it.
	kept    map[string]*Claim
	byKey   map[string]*instance.Instance
	members map[*instance.Instance]*member
	leaving map[*instance.Instance]*member
	lastID  int
	// stopped holds the entries that the user has stopped by name.
	stopped map[entry]bool
	watched map[string]int
	// idleAt is when the timeouts of all files that were in use will have run out.
	idleAt time.Time
	closed bool
}

// New makes a pool, and starts the servers that need no session.
func New(planner Planner, services *instance.Services) *Pool {
	p := &Pool{
		planner: planner, services: services, baseline: &Claim{}, claims: map[*Claim]bool{}, kept: map[string]*Claim{},
		byKey: map[string]*instance.Instance{}, members: map[*instance.Instance]*member{},
		leaving: map[*instance.Instance]*member{}, watched: map[string]int{}, stopped: map[entry]bool{},
	}
	p.claims[p.baseline] = true
	p.Reload()
	p.transact(func(*change) { p.extendIdle(0) })
	return p
}

// Claim gives a new session its instances.
func (p *Pool) Claim(facts plan.Session, holder Holder) *Claim {
	claim := &Claim{facts: facts, holder: holder}
	p.transact(func(c *change) {
		p.claims[claim] = true
		c.replan(claim)
		for _, seat := range claim.seats {
			if seat.Instance != nil {
				seat.Instance.Rouse()
			}
		}
	})
	return claim
}

// Greet adds the per-session instances, which depend on what the client can do.
func (p *Pool) Greet(claim *Claim, client *call.Client) {
	p.transact(func(c *change) {
		claim.client = client
		if p.claims[claim] && slices.ContainsFunc(claim.seats, Seat.perSession) {
			c.seat(claim, claim.plan)
		}
	})
}

// Release ends a session's claim. Its instances stay for their idle timeout, but for the per-session ones.
func (p *Pool) Release(claim *Claim) {
	p.transact(func(c *change) {
		if !p.claims[claim] {
			return
		}
		for _, seat := range claim.seats {
			c.keep(claim, seat)
		}
		p.extendIdle(claim.plan.IdleTimeout)
		c.drop(claim)
	})
}

// Reload makes every plan again, and returns the faults of whole files.
func (p *Pool) Reload() (problems []string) {
	p.transact(func(c *change) {
		c.replanAll()
		problems = p.problems()
	})
	return problems
}

// Replace gives the session of an outdated instance one that is made from the entry as it is now.
func (p *Pool) Replace(outdated *instance.Instance) {
	p.transact(func(c *change) {
		c.yielding, c.reloaded = outdated, true
		for claim := range p.claims {
			if slices.ContainsFunc(claim.seats, func(s Seat) bool { return s.Instance == outdated }) {
				c.seat(claim, claim.plan)
			}
		}
	})
}

func (p *Pool) problems() (all []string) {
	for claim := range p.claims {
		all = append(all, claim.plan.Problems...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (p *Pool) extendIdle(timeout time.Duration) {
	if len(p.baseline.seats) > 0 {
		timeout = max(timeout, p.baseline.plan.IdleTimeout)
	}
	if at := time.Now().Add(timeout); at.After(p.idleAt) {
		p.idleAt = at
	}
}

// IdleAt is when a daemon without sessions has nothing left to keep.
func (p *Pool) IdleAt() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.idleAt
}

// Close ends every instance, and waits for that.
func (p *Pool) Close() {
	p.transact(func(c *change) {
		for claim := range p.claims {
			c.drop(claim)
		}
		p.closed = true
	})
	p.mu.Lock()
	leaving := slices.Collect(maps.Keys(p.leaving))
	p.mu.Unlock()
	for _, inst := range leaving {
		<-inst.Done()
	}
}

// KeepDown says whether instances of a server that are yet to be made stay stopped.
func (p *Pool) KeepDown(server plan.Server, down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped[entry{server.File, server.Name}] = down
}

func (p *Pool) admit(key string, inst *instance.Instance) {
	p.lastID++
	p.byKey[key], p.members[inst] = inst, &member{id: strconv.Itoa(p.lastID), key: key}
}
