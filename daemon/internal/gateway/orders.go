package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/pool"
	"github.com/mcpmux/mcpmux/daemon/internal/router"
	"github.com/mcpmux/mcpmux/internal/config"
)

// ErrUnknownServer means that a name matches no server.
var ErrUnknownServer = errors.New("no server is named")

// Server is one row of the status.
type Server struct {
	Row    pool.Row
	Report router.Report
}

func (g *Gateway) describe(rows []pool.Row) []Server {
	servers := make([]Server, len(rows))
	for n, row := range rows {
		servers[n] = Server{row, g.shared.Report(row.Seat)}
		if row.KeptDown && servers[n].Report.State == instance.Idle {
			servers[n].Report.State = instance.Stopped
		}
	}
	return servers
}

// Servers describes all servers, and returns the faults of whole files. The caller may be nil.
func (g *Gateway) Servers(caller *plan.Session) (servers []Server, problems []string) {
	rows, problems := g.shared.Pool.Survey(caller)
	return g.describe(rows), problems
}

// Order is what can be done to a server.
type Order int

// The orders.
const (
	Start Order = iota
	Stop
	Restart
)

var needs = map[Order]pool.Need{Start: pool.LocalInstance, Stop: pool.NoInstance, Restart: pool.AnyInstance}

// Carry gives an order to the named servers, or to all of the caller's, and waits for the outcome.
func (g *Gateway) Carry(ctx context.Context, order Order, caller plan.Session, names []string) ([]Server, error) {
	rows, unknown := g.shared.Pool.Select(caller, names, needs[order])
	if len(unknown) > 0 {
		return nil, unknownServer(unknown...)
	}
	if order == Restart && slices.ContainsFunc(rows, pool.Row.Outdated) {
		for _, row := range rows {
			if row.Outdated() {
				g.shared.Pool.Replace(row.Instance)
			}
		}
		rows, _ = g.shared.Pool.Select(caller, names, needs[order])
	}
	for n, row := range rows {
		if order != Stop || len(names) > 0 {
			rows[n].KeptDown = order == Stop
			g.shared.Pool.KeepDown(row.Server, order == Stop)
		}
	}
	seated := slices.DeleteFunc(slices.Clone(rows), func(row pool.Row) bool { return row.Instance == nil })
	for _, row := range seated {
		switch inst := row.Instance; {
		case order == Stop:
			inst.Stop(len(names) > 0)
		case startsOnUse(row, len(names) > 0) && !inst.InUse():
			inst.Allow()
		case order == Start:
			inst.Start()
		default:
			inst.Restart()
		}
	}
	for _, row := range seated {
		if err := row.Instance.AwaitSettled(ctx); err != nil {
			return nil, err
		}
	}
	return g.describe(rows), nil
}

// startsOnUse keeps one order from starting a process for every session, or lazy ones that were not asked for.
func startsOnUse(row pool.Row, named bool) bool {
	if row.Mode == config.PerSession {
		return row.Instance.Offer().State != instance.Failed
	}
	return row.Launch.Policy.Lazy && !named
}

func unknownServer(names ...string) error {
	return fmt.Errorf("%w %q; see mcpctl status", ErrUnknownServer, strings.Join(names, ", "))
}
