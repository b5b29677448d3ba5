package gateway

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/registry"
	"github.com/mcpmux/mcpmux/daemon/internal/settings"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/inventory"
)

// A roster is the inventory as one caller finds it, with each server's rows in the registry.
type roster struct {
	*inventory.List
	g      *Gateway
	caller plan.Session
	ids    map[*inventory.Server]string
	// rows holds under nil the names that a session has asked for, and that no file has.
	rows     map[*inventory.Server][]registry.Row
	problems []string
}

func isWrapped(row registry.Row) bool { return row.Entry.As != nil }

// roster takes nil for a caller that has no folder, and wants to know only of what runs.
func (g *Gateway) roster(caller *plan.Session) *roster {
	rows, problems := g.registry.Rows(caller)
	r := &roster{List: new(inventory.List), g: g, rows: map[*inventory.Server][]registry.Row{}, problems: problems}
	if caller != nil {
		r.caller = *caller
	}
	if caller != nil && caller.ConfigFile == "" || slices.ContainsFunc(rows, isWrapped) {
		r.List = g.options.Settings.Inventory(r.caller)
	}
	for _, row := range rows {
		var of *inventory.Server
		switch {
		case isWrapped(row):
			shim := settings.Shim(row.Entry.As)
			// A visitor's entry may have gone since, which does not make it one that was wrapped by hand.
			if of, _ = r.Identify(shim); of == nil && !row.Entry.As.Wrapped.Visiting {
				of = r.Add(shim.Entry())
			}
		case row.Entry.File != "":
			of = r.AddConfigured(row.Entry.Name, row.Entry.File, g.options.Settings.UserConfig())
		}
		r.rows[of] = append(r.rows[of], row)
	}
	r.ids = r.IDs(r.caller.Dir)
	return r
}

// rowsOf gives a wrapped server that no session has a row too.
func (r *roster) rowsOf(s *inventory.Server) []registry.Row {
	if rows := r.rows[s]; rows != nil {
		return rows
	}
	return []registry.Row{r.g.registry.Vacant(r.g.options.Settings.Idle(r.caller, s))}
}

// rowsHere returns those of all servers but the wrapped ones of other projects that no session has.
func (r *roster) rowsHere() (rows []registry.Row) {
	for _, s := range r.Servers() {
		if r.rows[s] != nil || r.caller.ConfigFile == "" && s.In(r.caller.Dir).AppliesIn(r.caller.Dir) {
			rows = append(rows, r.rowsOf(s)...)
		}
	}
	return rows
}

// describe names each of a server's rows.
func (r *roster) describe(s *inventory.Server, rows []registry.Row) []Server {
	servers := describe(rows)
	for n, row := range rows {
		if servers[n].ID = cmp.Or(r.ids[s], row.Entry.Name); s == nil && r.Namesakes(row.Entry.Name) != nil {
			servers[n].ID += " (in no config)"
		}
	}
	return servers
}

// own returns the caller, moved to where a server of the config is its own.
func (r *roster) own(s *inventory.Server) plan.Session {
	caller, e := r.caller, s.In(r.caller.Dir)
	switch {
	case caller.ConfigFile != "" || r.ids[s] == s.Name && e.AppliesIn(caller.Dir):
	case e.Project == "":
		caller.Dir = ""
	case filepath.Base(e.File) == config.ProjectFileName:
		caller.Dir = e.Dir
	default:
		caller.ConfigFile = e.File
	}
	return caller
}

// lenders returns the open sessions of some rows by how well each can stand for the caller:
// those in its folder, those in its project, those of a shared process, and the others.
func (r *roster) lenders(rows []registry.Row) (near, far []lender) {
	open, here := map[string]plan.Session{}, config.FindProject(r.caller.Dir).Root
	for _, s := range r.g.Sessions() {
		open[s.Options.Caller.ID] = s.Options.Caller
	}
	var ranked [3][]lender
	for _, row := range rows {
		for _, id := range row.Sessions {
			l := lender{row, open[id]}
			if l.session.Wrapped == nil && isWrapped(row) {
				l.session = *row.Entry.As
			}
			switch {
			case l.session.Dir == "":
			case l.session.Dir == r.caller.Dir:
				ranked[0] = append(ranked[0], l)
			case config.FindProject(l.session.Dir).Root == here:
				ranked[1] = append(ranked[1], l)
			case row.Entry.Mode == config.Shared:
				ranked[2] = append(ranked[2], l)
			default:
				far = append(far, l)
			}
		}
	}
	return slices.Concat(ranked[:]...), far
}

// A lender is an open session, whose folder and environment lead to the process of its row.
type lender struct {
	row     registry.Row
	session plan.Session
}
