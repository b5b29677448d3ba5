package registry

import (
	"cmp"
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
)

// Row is one server that may run, or one entry that has none.
type Row struct {
	// Its Server is nil if it has none.
	Assignment
	Sessions []string
	// Caller is one whose plan has the entry.
	Caller plan.Session
	// Differs says what sets it apart from another server of its name.
	Differs string
	// KeptDown is set if the user has stopped the entry by name.
	KeptDown bool
	// Failure is the last error of a server that has ended with its session.
	Failure string
}

// Rows lists every server, and the entries without one of all sessions and of
// the caller, if there is one. It also returns the faults of whole files.
func (r *Registry) Rows(caller *plan.Session) (rows []Row, problems []string) {
	var asked plan.Plan
	if caller != nil {
		asked = r.planner.Plan(*caller)
	}
	r.loop.Wait(func() { rows, problems = r.withFailures(r.rows(asked)), r.problems() })
	if caller != nil && caller.ConfigFile != "" {
		return slices.DeleteFunc(rows, func(row Row) bool { return !isEntryOf(asked, row.Entry) }), asked.Problems
	}
	return rows, slices.Compact(slices.Sorted(slices.Values(append(problems, asked.Problems...))))
}

// Vacant returns the row of an entry that no session has.
func (r *Registry) Vacant(entry plan.Server) Row {
	row := Row{Assignment: Assignment{Entry: entry}}
	r.loop.Wait(func() { row.KeptDown = r.stopped[entryName{entry.File, entry.Name}] })
	return row
}

func isEntryOf(p plan.Plan, entry plan.Server) bool {
	return slices.ContainsFunc(p.Servers, func(s plan.Server) bool { return s.Name == entry.Name && s.File == entry.File })
}

func (r *Registry) rows(asked plan.Plan) []Row {
	var rows []Row
	var vacant []Row
	at := map[*server.Server]int{}
	for lease := range r.leases {
		for _, a := range lease.Servers {
			if a.Server == nil || a.Server.Launch == nil {
				if lease.assign != nil {
					vacant = append(vacant, Row{Assignment: Assignment{Entry: a.Entry}, Caller: lease.caller})
				}
				continue
			}
			if _, listed := at[a.Server]; !listed {
				at[a.Server] = len(rows)
				rows = append(rows, Row{Assignment: a, Caller: lease.caller})
			}
			row := &rows[at[a.Server]]
			if lease.assign != nil {
				row.Sessions = append(row.Sessions, lease.caller.ID)
			}
		}
	}
	// A session's reason to go without a server always shows; anyone else's only if nothing does.
	type reason struct {
		entryName
		withheld string
		disabled bool
	}
	shown, reasons := map[entryName]bool{}, map[reason]bool{}
	for _, row := range rows {
		name := entryName{row.Entry.File, row.Entry.Name}
		shown[name], reasons[reason{entryName: name}] = true, true
	}
	ofSessions := len(vacant)
	for _, entry := range slices.Concat(asked.Servers, r.baseline.Plan.Servers) {
		vacant = append(vacant, Row{Assignment: Assignment{Entry: entry}})
	}
	for n, row := range vacant {
		name := entryName{row.Entry.File, row.Entry.Name}
		if why := (reason{name, row.Entry.Withheld, row.Entry.Disabled}); !shown[name] || n < ofSessions && !reasons[why] {
			shown[name], reasons[why], row.KeptDown = true, true, r.stopped[name]
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Entry.Name, b.Entry.Name), server.CompareIDs(a.ID(), b.ID()), cmp.Compare(a.Entry.File, b.Entry.File))
	})
	annotate(rows)
	return rows
}

// ID is its server's, or "".
func (r Row) ID() string {
	if r.Server == nil {
		return ""
	}
	return r.Server.ID
}

// annotate compares each server with the oldest of its name.
func annotate(rows []Row) {
	var oldest *server.Server
	for n := range rows {
		row := &rows[n]
		slices.SortFunc(row.Sessions, server.CompareIDs)
		switch {
		case row.Server == nil:
		case oldest == nil || oldest.Name != row.Entry.Name:
			oldest = row.Server
		case !isPerSession(row.Entry):
			row.Differs = cmp.Or(plan.Differences(oldest.Launch, row.Server.Launch), "their clients differ in their roots, or in the questions and MCP Apps that they can show")
		}
	}
}

// Need says which server of an entry a command cannot do without.
type Need int

// The needs.
const (
	NoServer Need = iota
	AnyServer
	// LocalServer runs in the folder in which the caller's would, so another project's does not count.
	LocalServer
)

func (need Need) isMet(rows []Row, asked plan.Plan) bool {
	return need == NoServer || slices.ContainsFunc(rows, func(row Row) bool {
		runsElsewhere := func(own plan.Server) bool {
			return own.Name == row.Entry.Name && own.Launch != nil && own.Launch.Dir != row.Server.Launch.Dir
		}
		return row.Server != nil && (need == AnyServer || !slices.ContainsFunc(asked.Servers, runsElsewhere))
	})
}

// Select returns the servers that a command of the caller is about, by name, or
// else all of its own. Those that it needs and lacks are made, and kept as a
// session's would be. It also returns the names that match nothing.
func (r *Registry) Select(caller plan.Session, names []string, need Need) (selected []Row, unknown []string) {
	r.withPlan(caller, func(c *change, asked plan.Plan) {
		if len(names) == 0 {
			for _, entry := range asked.Servers {
				names = append(names, entry.Name)
			}
		}
		all := r.rows(asked)
		for _, name := range names {
			if rows := matching(all, asked, name); len(rows) == 0 {
				unknown = append(unknown, name)
			} else if !need.isMet(rows, asked) {
				c.provide(caller, asked, name)
			}
		}
		all = r.rows(asked)
		for _, name := range names {
			selected = append(selected, matching(all, asked, name)...)
		}
	})
	return selected, unknown
}

// matching prefers the caller's own entry, so that its command spares another project's server of that name.
func matching(all []Row, asked plan.Plan, name string) []Row {
	rows := slices.DeleteFunc(slices.Clone(all), func(row Row) bool { return row.Entry.Name != name })
	if own := slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return !isEntryOf(asked, row.Entry) }); len(own) > 0 {
		return own
	}
	return rows
}

func (c *change) provide(caller plan.Session, asked plan.Plan, name string) {
	lease := &Lease{caller: caller}
	asked.Servers = slices.DeleteFunc(slices.Clone(asked.Servers), func(entry plan.Server) bool { return entry.Name != name })
	c.assign(lease, asked, true)
	c.release(lease)
}

// KeepDown says whether the servers of an entry that are yet to be made stay stopped. It does not wait.
func (r *Registry) KeepDown(entry plan.Server, down bool) {
	r.loop.Do(func() { r.stopped[entryName{entry.File, entry.Name}] = down })
}
