package gateway

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/gateway/growth"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/registry"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/daemon/internal/view"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/inventory"
)

// Server is one row of the status.
type Server struct {
	// ID is the name to type for it.
	ID     string
	Row    registry.Row
	Report server.Report
	// Memory and Reach, which is all that a confined server may reach, are set by Servers alone.
	Memory []growth.Sample
	Reach  []string
}

func describe(rows []registry.Row) []Server {
	servers := make([]Server, len(rows))
	for n, row := range rows {
		servers[n].ID, servers[n].Row = row.Entry.Name, row
		if row.Server != nil {
			servers[n].Report = row.Server.Report(row.Entry)
			continue
		}
		status := server.StatusOf(row.Entry)
		if status.LastError = cmp.Or(status.LastError, row.Failure); row.KeptDown && status.State == instance.Idle {
			status.State = instance.Stopped
		}
		servers[n].Report = server.Snapshot{Source: view.Source{Entry: &row.Entry}, Status: status}.Report(call.NoTasks)
	}
	for n, row := range rows {
		if row.Entry.StoppedApart {
			servers[n].Report.State, servers[n].Report.LastError = instance.Stopped, ""
		}
	}
	return servers
}

// Servers describes all servers, and returns the faults of whole files. The caller may be nil.
func (g *Gateway) Servers(caller *plan.Session) (servers []Server, problems []string) {
	g.options.Settings.NoteSessions()
	r := g.roster(caller)
	here := inventory.ProjectOf(r.caller.Dir)
	for _, s := range r.Servers() {
		switch e := s.Entries[0]; {
		case caller == nil && r.rows[s] == nil:
		case r.rows[s] == nil && e.Project != "" && !inventory.Within(e.Project, here):
			servers = append(servers, r.describe(s, []registry.Row{g.registry.Vacant(g.options.Settings.Elsewhere(s))})...)
		default:
			servers = append(servers, r.describe(s, r.rowsOf(s))...)
		}
	}
	servers = append(servers, r.describe(nil, r.rows[nil])...)
	slices.SortStableFunc(servers, func(a, b Server) int { return cmp.Compare(a.Row.Entry.Name, b.Row.Entry.Name) })
	for n, s := range servers {
		servers[n].Memory = g.memory.Samples(s.Row.Entry.Name, s.Report.PID)
		servers[n].Report.AllWarnings = append(servers[n].Report.AllWarnings, g.packageNotes(s.ID, s.Row.Entry.Launch)...)
		g.describeSandbox(&servers[n])
	}
	return servers, r.problems
}

// Command is what the user can do to a server.
type Command int

// The commands.
const (
	Start Command = iota
	Stop
	Restart
)

var needs = map[Command]registry.Need{Start: registry.LocalServer, Stop: registry.NoServer, Restart: registry.AnyServer}

// selectRows returns the rows of the named servers, or of all that the caller's config has. It makes those that are needed.
func (g *Gateway) selectRows(caller plan.Session, names []string, need registry.Need) (selected []registry.Row, err error) {
	if len(names) == 0 {
		selected, _ = g.registry.Select(caller, nil, need)
		return selected, nil
	}
	r, found := g.roster(&caller), make([]*inventory.Server, len(names))
	for n, name := range names {
		if found[n], err = r.Find(name, caller.Dir); err != nil {
			return nil, err
		}
	}
	for _, s := range found {
		rows := r.rowsOf(s)
		if !s.Wrapped() {
			rows, _ = g.registry.Select(r.own(s), []string{s.Name}, need)
		}
		selected = append(selected, rows...)
	}
	return selected, nil
}

// Run gives a command to the named servers, or to all of the caller's, and waits for the outcome.
func (g *Gateway) Run(ctx context.Context, command Command, caller plan.Session, names []string) ([]Server, error) {
	rows, err := g.selectRows(caller, names, needs[command])
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if command == Restart {
			g.browsers.Retire(row.Entry.Name)
		}
	}
	// A client's file is not watched, so a restart reads the entry of a server that was started from there.
	isVisited := func(row registry.Row) bool { return isWrapped(row) && row.Entry.As.Wrapped.Visiting }
	if g.keepApart(caller, names, command == Stop) || command == Restart && slices.ContainsFunc(rows, isVisited) {
		g.registry.Reload()
		rows, _ = g.selectRows(caller, names, needs[command])
	}
	if command == Restart && slices.ContainsFunc(rows, registry.Row.Outdated) {
		for _, row := range rows {
			g.registry.Replace(row.Server)
		}
		rows, _ = g.selectRows(caller, names, needs[command])
	}
	named := len(names) > 0
	for n, row := range rows {
		if row.Entry.StoppedApart {
			continue
		}
		if command != Stop || named {
			rows[n].KeptDown = command == Stop
			g.registry.KeepDown(row.Entry, command == Stop)
		}
		if row.Server != nil {
			row.Server.Handle(command.event(row, named))
		}
	}
	for _, row := range rows {
		if row.Server == nil {
			continue
		}
		if err := row.Server.AwaitSettled(ctx); err != nil {
			return nil, err
		}
	}
	return describe(rows), nil
}

// keepApart stops or allows the wrapped servers that share their name with another, by which the registry would stop both.
func (g *Gateway) keepApart(caller plan.Session, names []string, down bool) (changed bool) {
	r := g.roster(&caller)
	for _, name := range names {
		s, err := r.Find(name, caller.Dir)
		if err != nil || !s.Wrapped() {
			continue
		}
		if !down || slices.ContainsFunc(r.Namesakes(s.Name), func(other *inventory.Server) bool { return other != s && other.Wrapped() }) {
			changed = g.options.Settings.KeepDown(s, down) || changed
		}
	}
	return changed
}

// event keeps one command from starting a process for every session, or lazy ones that were not asked for.
func (c Command) event(row registry.Row, named bool) instance.Event {
	status := row.Server.Status()
	startsOnUse := row.Entry.Launch.Policy.Lazy && !named
	if row.Entry.Mode == config.PerSession {
		startsOnUse = status.State == server.Asleep || row.Entry.Launch.Policy.Lazy && status.State != instance.Failed
	}
	switch {
	case c == Stop && named:
		return instance.StopByName
	case c == Stop:
		return instance.Stop
	case startsOnUse && !status.InUse:
		return instance.Allow
	case c == Start:
		return instance.Start
	}
	return instance.Restart
}
