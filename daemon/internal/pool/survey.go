package pool

import (
	"cmp"
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
)

// Row is one instance, or one entry that has none.
type Row struct {
	Seat
	// ID is empty without an instance.
	ID       string
	Sessions []string
	// Differs says what sets it apart from another instance of its name.
	Differs string
	// KeptDown is set if the user has stopped the entry by name.
	KeptDown bool
}

// Survey lists every instance, and the entries without one of all sessions and
// of the caller, if there is one. It also returns the faults of whole files.
func (p *Pool) Survey(caller *plan.Session) (rows []Row, problems []string) {
	p.transact(func(*change) {
		var asked plan.Plan
		if caller != nil {
			asked = p.planner.Plan(*caller)
		}
		rows = p.rows(asked)
		problems = slices.Compact(slices.Sorted(slices.Values(append(p.problems(), asked.Problems...))))
		if caller != nil && caller.ConfigFile != "" {
			rows = slices.DeleteFunc(rows, func(row Row) bool { return !isEntryOf(asked, row.Server) })
			problems = asked.Problems
		}
	})
	return rows, problems
}

func isEntryOf(p plan.Plan, server plan.Server) bool {
	return slices.ContainsFunc(p.Servers, func(s plan.Server) bool { return s.Name == server.Name && s.File == server.File })
}

func (p *Pool) rows(asked plan.Plan) []Row {
	var rows []Row
	var vacant []plan.Server
	at := map[*instance.Instance]int{}
	for claim := range p.claims {
		for _, seat := range claim.seats {
			if seat.Instance == nil {
				if claim.holder != nil {
					vacant = append(vacant, seat.Server)
				}
				continue
			}
			if _, listed := at[seat.Instance]; !listed {
				at[seat.Instance] = len(rows)
				rows = append(rows, Row{Seat: seat, ID: p.members[seat.Instance].id})
			}
			if row := &rows[at[seat.Instance]]; claim.holder != nil {
				row.Sessions = append(row.Sessions, claim.facts.ID)
			}
		}
	}
	// A session's reason to go without a server always shows; anyone else's only if nothing does.
	sessions := len(vacant)
	for n, server := range slices.Concat(vacant, asked.Servers, p.baseline.plan.Servers) {
		if !slices.ContainsFunc(rows, func(row Row) bool {
			return row.Name == server.Name && row.File == server.File && (n >= sessions || row.Withheld == server.Withheld)
		}) {
			rows = append(rows, Row{Seat: Seat{Server: server}, KeptDown: p.stopped[entry{server.File, server.Name}]})
		}
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), compareIDs(a.ID, b.ID), cmp.Compare(a.File, b.File))
	})
	annotate(rows)
	return rows
}

func compareIDs(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// annotate compares each instance with the oldest of its name.
func annotate(rows []Row) {
	var oldest *Row
	for n := range rows {
		row := &rows[n]
		slices.SortFunc(row.Sessions, compareIDs)
		switch {
		case row.Instance == nil:
		case oldest == nil || oldest.Name != row.Name:
			oldest = row
		case !row.perSession():
			row.Differs = plan.Differences(oldest.Instance.Launch, row.Instance.Launch)
		}
	}
}

// Need says which instance of a server an order cannot do without.
type Need int

// The needs.
const (
	NoInstance Need = iota
	AnyInstance
	// LocalInstance runs in the folder in which the caller's would, so another project's does not count.
	LocalInstance
)

func (need Need) isMet(rows []Row, asked plan.Plan) bool {
	return need == NoInstance || slices.ContainsFunc(rows, func(row Row) bool {
		runsElsewhere := func(own plan.Server) bool {
			return own.Name == row.Name && own.Launch != nil && own.Launch.Dir != row.Instance.Launch.Dir
		}
		return row.Instance != nil && (need == AnyInstance || !slices.ContainsFunc(asked.Servers, runsElsewhere))
	})
}

// Select returns the instances that an order from the caller is about, by name,
// or else all of its own. Those that it needs and lacks are made, and kept as a
// session's would be. It also returns the names that match nothing.
func (p *Pool) Select(caller plan.Session, names []string, need Need) (selected []Row, unknown []string) {
	p.transact(func(c *change) {
		asked := c.planner.Plan(caller)
		if c.planner.Revision() != c.revision {
			c.replanAll()
		}
		if len(names) == 0 {
			for _, server := range asked.Servers {
				names = append(names, server.Name)
			}
		}
		for _, name := range names {
			rows := p.matching(asked, caller, name)
			if len(rows) == 0 {
				unknown = append(unknown, name)
			} else if !need.isMet(rows, asked) {
				c.provide(caller, name)
				rows = p.matching(asked, caller, name)
			}
			selected = append(selected, rows...)
		}
	})
	return selected, unknown
}

// matching prefers the entry that the caller sees, so that one project's order spares another's server of that name.
func (p *Pool) matching(asked plan.Plan, caller plan.Session, name string) []Row {
	sees := slices.ContainsFunc(asked.Servers, func(s plan.Server) bool { return s.Name == name })
	return slices.DeleteFunc(p.rows(asked), func(row Row) bool {
		return row.Name != name || (sees || caller.ConfigFile != "") && !isEntryOf(asked, row.Server)
	})
}

func (c *change) provide(caller plan.Session, name string) {
	caller.Only = []string{name}
	claim := &Claim{facts: caller}
	c.seat(claim, c.planner.Plan(caller))
	for _, seat := range claim.seats {
		c.keep(claim, seat)
	}
	c.extendIdle(claim.plan.IdleTimeout)
	c.drop(claim)
}
