package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/launcher"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/internal/redact"
)

// Upgrade is the outcome for the instances of one server that have the same package.
type Upgrade struct {
	Server string
	launcher.Upgrade
	// Fault holds no secret.
	Fault     string
	Restarted int
}

// Upgrade installs new versions for the named servers, or for all, and restarts the processes that run an older one.
func (g *Gateway) Upgrade(ctx context.Context, caller plan.Session, names []string) ([]Upgrade, error) {
	rows, _ := g.registry.Rows(&caller)
	if len(names) > 0 {
		var unknown []string
		if rows, unknown = g.registry.Select(caller, names, server.NoServer); len(unknown) > 0 {
			return nil, unknownServer(unknown...)
		}
	}
	type group struct{ name, key string }
	var order []group
	groups := map[group][]server.Row{}
	for _, row := range rows {
		at := group{name: row.Entry.Name}
		if row.Entry.Launch != nil {
			at.key = launcher.PackageKey(row.Entry.Launch.Process())
		}
		if groups[at] = append(groups[at], row); len(groups[at]) == 1 && (at.key != "" || len(names) > 0) {
			order = append(order, at)
		}
	}
	var upgrades []Upgrade
	for _, at := range order {
		if u := g.upgrade(ctx, groups[at]); !slices.Contains(upgrades, u) {
			upgrades = append(upgrades, u)
		}
	}
	return upgrades, context.Cause(ctx)
}

func (g *Gateway) upgrade(ctx context.Context, rows []server.Row) Upgrade {
	entry := rows[0].Entry
	u, launch := Upgrade{Server: entry.Name}, entry.Launch
	if launch == nil {
		status := server.StatusOf(entry)
		u.Fault = cmp.Or(status.LastError, "is "+string(status.State))
		return u
	}
	err := makeFolder(launch)
	if err == nil {
		u.Upgrade, err = g.supervisor.Upgrade(ctx, launch.Process(), launch.KeepNpx)
	}
	if errors.Is(err, launcher.ErrNoPackage) {
		u.Unchecked = err.Error()
	} else if err != nil {
		u.Fault = redact.New(launch.Secrets).String(err.Error())
	}
	if err != nil || u.Unchecked != "" {
		return u
	}
	// A look-up in the background may have installed the version already.
	var restarted []*server.Server
	for _, row := range rows {
		if row.Server == nil {
			continue
		}
		if running := row.Server.Status().Version; running != "" && running != u.New {
			u.Old, restarted = running, append(restarted, row.Server)
			row.Server.Handle(instance.Restart)
		}
	}
	for _, s := range restarted {
		if s.AwaitSettled(ctx) == nil && s.Status().State != instance.Ready {
			u.Fault = s.Status().LastError
		}
	}
	u.Restarted = len(restarted)
	return u
}
