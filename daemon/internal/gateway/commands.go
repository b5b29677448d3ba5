package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/growth"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/daemon/internal/view"
	"github.com/mcpmux/mcpmux/internal/config"
)

// ErrUnknownServer means that a name matches no server.
var ErrUnknownServer = errors.New("no server is named")

// Server is one row of the status.
type Server struct {
	Row    server.Row
	Report server.Report
	// Memory is set by Servers alone.
	Memory []growth.Sample
}

func describe(rows []server.Row) []Server {
	servers := make([]Server, len(rows))
	for n, row := range rows {
		servers[n].Row = row
		if row.Server != nil {
			servers[n].Report = row.Server.Report(row.Entry)
			continue
		}
		status := server.StatusOf(row.Entry)
		if status.LastError = cmp.Or(status.LastError, row.Failure); row.KeptDown && status.State == instance.Idle {
			status.State = instance.Stopped
		}
		servers[n].Report = server.Snapshot{Source: view.Source{Entry: row.Entry}, Status: status}.Report(call.NoTasks)
	}
	return servers
}

// Servers describes all servers, and returns the faults of whole files. The caller may be nil.
func (g *Gateway) Servers(caller *plan.Session) (servers []Server, problems []string) {
	rows, problems := g.registry.Rows(caller)
	servers = describe(rows)
	for n, s := range servers {
		servers[n].Memory = g.memory.Samples(s.Row.Entry.Name, s.Report.PID)
	}
	return servers, problems
}

// Command is what the user can do to a server.
type Command int

// The commands.
const (
	Start Command = iota
	Stop
	Restart
)

var needs = map[Command]server.Need{Start: server.LocalServer, Stop: server.NoServer, Restart: server.AnyServer}

// Run gives a command to the named servers, or to all of the caller's, and waits for the outcome.
func (g *Gateway) Run(ctx context.Context, command Command, caller plan.Session, names []string) ([]Server, error) {
	rows, unknown := g.registry.Select(caller, names, needs[command])
	if len(unknown) > 0 {
		return nil, unknownServer(unknown...)
	}
	if command == Restart && slices.ContainsFunc(rows, server.Row.Outdated) {
		for _, row := range rows {
			g.registry.Replace(row.Server)
		}
		rows, _ = g.registry.Select(caller, names, needs[command])
	}
	named := len(names) > 0
	for n, row := range rows {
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

// event keeps one command from starting a process for every session, or lazy ones that were not asked for.
func (c Command) event(row server.Row, named bool) instance.Event {
	status := row.Server.Status()
	startsOnUse := row.Entry.Launch.Policy.Lazy && !named
	if row.Entry.Mode == config.PerSession {
		startsOnUse = status.State != instance.Failed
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

func unknownServer(names ...string) error {
	return fmt.Errorf("%w %q; see mcpctl status", ErrUnknownServer, strings.Join(names, ", "))
}
