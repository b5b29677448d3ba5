package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/daemon/internal/process/launcher"
	"github.com/mcpmux/mcpmux/daemon/internal/registry"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/internal/config"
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

// Upgrade installs new versions for the named servers, or for all, or goes back one. It restarts the processes that run another.
func (g *Gateway) Upgrade(ctx context.Context, caller plan.Session, names []string, undo bool) ([]Upgrade, error) {
	var rows []registry.Row
	var err error
	if len(names) == 0 {
		rows = g.roster(&caller).rowsHere()
	} else if rows, err = g.selectRows(caller, names, registry.NoServer); err != nil {
		return nil, err
	}
	type group struct{ name, key string }
	var order []group
	groups := map[group][]registry.Row{}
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
		if u := g.upgrade(ctx, groups[at], undo); !slices.Contains(upgrades, u) {
			upgrades = append(upgrades, u)
		}
	}
	return upgrades, context.Cause(ctx)
}

func (g *Gateway) upgrade(ctx context.Context, rows []registry.Row, undo bool) Upgrade {
	entry := rows[0].Entry
	u, launch := Upgrade{Server: entry.Name}, entry.Launch
	if launch == nil {
		status := server.StatusOf(entry)
		u.Fault = cmp.Or(status.LastError, "is "+string(status.State))
		return u
	}
	err := makeFolder(launch)
	if err == nil && undo {
		u.Upgrade, err = g.supervisor.Launchers().Undo(ctx, launch.Process(), launch.KeepNpx)
	} else if err == nil {
		u.Upgrade, err = g.supervisor.Launchers().Upgrade(ctx, launch.Process(), launch.KeepNpx)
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
		if s.AwaitSettled(ctx) != nil {
			break
		}
		if status := s.Status(); status.State != instance.Ready {
			u.Fault = status.LastError
		} else if status.Version != u.New {
			u.Fault = fmt.Sprintf("%s failed to start, so %s still runs; see mcpctl logs %s", u.New, status.Version, config.ShellName(u.Server))
		}
	}
	u.Restarted = len(restarted)
	return u
}

// minReleaseAge is the strictest of the servers that have a command's package, since they share its installation.
// It goes by the inventory, as a wrapped server's session may have ended, or be yet to come.
func (g *Gateway) minReleaseAge(c command.Command) (age time.Duration, used bool) {
	r, key := g.roster(&plan.Session{Dir: c.Dir, Env: c.Env}), launcher.PackageKey(c)
	for _, s := range r.Servers() {
		for _, row := range r.rowsOf(s) {
			if launch := row.Entry.Launch; launch != nil && launcher.PackageKey(launch.Process()) == key {
				age, used = max(age, launch.Policy.MinReleaseAge), true
			}
		}
	}
	return age, used
}

// started takes the outcome of a start of a package's version, and reports whether another version is there to try.
func (g *Gateway) started(ctx context.Context, launch *plan.Launch, version string, worked bool) (again bool) {
	if worked {
		g.supervisor.Launchers().Worked(launch.Process(), version)
		return false
	}
	other := g.supervisor.Launchers().Failed(ctx, launch.Process(), version)
	if other != "" {
		g.history.Add(events.Event{Kind: events.Fallback, Server: launch.Name, Detail: version + " failed to start; starting " + other})
	}
	return other != ""
}

// packageNotes says why a server does not run its newest release.
func (g *Gateway) packageNotes(id string, launch *plan.Launch) []string {
	if launch == nil || launch.KeepNpx {
		return nil
	}
	notes := g.supervisor.Launchers().Notes(launch.Process(), "mcpctl upgrade "+config.ShellName(id))
	for n, note := range notes {
		notes[n] = redact.New(launch.Secrets).String(note)
	}
	return notes
}
