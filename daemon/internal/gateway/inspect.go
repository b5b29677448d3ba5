package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/outbox"
	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/daemon/internal/session"
	"github.com/mcpmux/mcpmux/daemon/internal/view"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// ErrCannotApprove means that a server is not pinned, or has not given its lists.
var ErrCannotApprove = errors.New("there is nothing to approve")

// Tool is one tool of a server, listed or withheld.
type Tool struct {
	Server, Name string
	// Exposed is empty if it is withheld.
	Exposed    string
	Definition jsonrpc.Raw
	Withheld   string
}

// Tools returns the servers and tools that a session of the caller would get, or those of one server, which may be a wrapped one.
func (g *Gateway) Tools(ctx context.Context, caller plan.Session, name string) ([]Server, []Tool, error) {
	if name != "" {
		rows, unknown := g.registry.Select(caller, []string{name}, server.NoServer)
		if len(unknown) > 0 {
			return nil, nil, unknownServer(name)
		}
		if caller.Only = []string{name}; rows[0].Caller.Wrapped != nil {
			// What its own sessions see, where that is known.
			if servers := describe(rows[:1]); servers[0].Report.Catalog != nil {
				return servers, toolsOf(view.Build(view.Selection{Passthrough: true, Tasks: servers[0].Report.Catalog.Tasks},
					[]view.Source{servers[0].Report.Source}, nil)), nil
			}
			caller = rows[0].Caller
		}
	}
	caller.ID = rand.Text()
	nobody := outbox.New(&g.budget)
	nobody.Discard()
	s := session.Open(g.registry, &g.budget, nobody, session.Options{Caller: caller})
	defer s.Close()
	assigned, v, err := s.Inspect(ctx)
	if err != nil {
		return nil, nil, err
	}
	rows := make([]server.Row, len(assigned))
	for n, a := range assigned {
		// One that was started just to list is on its way out.
		if rows[n].Assignment = a; a.Server.Status().State == instance.Stopping {
			if err := a.Server.AwaitSettled(ctx); err != nil {
				return nil, nil, err
			}
		}
	}
	return describe(rows), toolsOf(v), nil
}

func toolsOf(v *view.View) (tools []Tool) {
	listed := map[view.Target]view.Item{}
	for _, item := range v.List(catalog.Tools).Items {
		listed[item.Target] = item
	}
	for _, src := range v.Sources {
		for _, own := range src.Items(catalog.Tools) {
			tool := Tool{Server: src.Entry.Name, Name: own.Key, Definition: own.JSON, Withheld: src.Withholds(own, v.Tasks)}
			if item, ok := listed[view.Target{Server: tool.Server, Key: own.Key}]; ok {
				tool.Exposed, tool.Definition = item.Name, item.JSON
			}
			tools = append(tools, tool)
		}
	}
	return tools
}

// PinChanges returns what a pinned server has changed, and the digest that approves exactly that.
func (g *Gateway) PinChanges(ctx context.Context, caller plan.Session, name string) ([]pins.Change, string, error) {
	key, listing, err := g.pinned(ctx, caller, name)
	if err != nil {
		return nil, "", err
	}
	return g.pins.Check(key, listing)
}

// Approve pins the changes that the digest stands for, and shows them to the sessions.
func (g *Gateway) Approve(ctx context.Context, caller plan.Session, name, digest string) error {
	key, listing, err := g.pinned(ctx, caller, name)
	if err == nil {
		err = g.pins.Approve(key, listing, digest)
	}
	if err == nil {
		g.registry.Reload()
	}
	return err
}

// pinned prefers a server that has changes, since each client may be shown other tools.
func (g *Gateway) pinned(ctx context.Context, caller plan.Session, name string) (key pins.Key, listing pins.Listing, err error) {
	rows, unknown := g.registry.Select(caller, []string{name}, server.NoServer)
	if len(unknown) > 0 {
		return key, listing, unknownServer(name)
	}
	if !slices.ContainsFunc(rows, func(row server.Row) bool { return row.Entry.Pin }) {
		return key, listing, fmt.Errorf(`%w: %s is not pinned; give it "pin": true`, ErrCannotApprove, name)
	}
	hasCatalog := func(s Server) bool { return s.Report.Catalog != nil }
	servers := describe(rows)
	if !slices.ContainsFunc(servers, hasCatalog) {
		if servers, _, err = g.Tools(ctx, caller, name); err != nil {
			return key, listing, err
		}
	}
	err = fmt.Errorf("%w: %s has not listed its tools; see mcpctl status %s", ErrCannotApprove, name, config.ShellName(name))
	for _, s := range servers {
		if !hasCatalog(s) {
			continue
		}
		if err := s.Row.Server.AwaitSettled(ctx); err != nil {
			return key, listing, err
		}
		if settled := s.Row.Server.Report(s.Row.Entry); settled.Catalog != nil {
			s.Report = settled
		}
		if key, listing = s.Report.Pins(); s.Report.NeedsApproval() {
			return key, listing, nil
		}
		err = nil
	}
	return key, listing, err
}
