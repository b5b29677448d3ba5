package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/outbox"
	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/registry"
	"github.com/mcpmux/mcpmux/daemon/internal/search"
	"github.com/mcpmux/mcpmux/daemon/internal/session"
	"github.com/mcpmux/mcpmux/daemon/internal/view"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/inventory"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/toolname"
)

// ErrCannotApprove means that a server is not pinned, or has not given its lists.
var ErrCannotApprove = errors.New("there is nothing to approve")

// Tool is one tool of a server, listed or withheld.
type Tool struct {
	Server, ServerID, Name string
	// Exposed is empty if it is withheld.
	Exposed    string
	Definition jsonrpc.Raw
	Withheld   string
}

// Reach says which wrapped servers are listed beside those of the config.
type Reach int

// The reaches.
const (
	NoWrapped Reach = iota
	// OpenWrapped are those that have listed their tools to a client.
	OpenWrapped
	// AllWrapped adds those that a client would have in the caller's folder, and starts them if need be.
	AllWrapped
)

// Tools returns the servers and tools that a session of the caller would get, or those of one server.
func (g *Gateway) Tools(ctx context.Context, caller plan.Session, name string, reach Reach) ([]Server, []Tool, error) {
	r := g.roster(&caller)
	if name != "" {
		s, err := r.Find(name, caller.Dir)
		if err != nil {
			return nil, nil, err
		}
		l := r.list(ctx, s)
		return l.servers, l.tools, l.err
	}
	wrapped := slices.DeleteFunc(r.Servers(), func(s *inventory.Server) bool {
		// Of several with one name, the folder decides.
		applies := s.In(caller.Dir).AppliesIn(caller.Dir)
		isOpen := (applies || r.ids[s] == s.Name) && slices.ContainsFunc(describe(r.rows[s]), hasCatalog)
		return !s.Wrapped() || reach == NoWrapped || !isOpen && (reach == OpenWrapped || !applies)
	})
	listings := make([]listing, len(wrapped))
	var listers sync.WaitGroup
	for n, s := range wrapped {
		listers.Go(func() { listings[n] = r.list(ctx, s) })
	}
	all := r.listConfig(ctx, caller)
	listers.Wait()
	for _, l := range listings {
		all = listing{append(all.servers, l.servers...), append(all.tools, l.tools...), cmp.Or(all.err, l.err)}
	}
	return all.servers, all.tools, all.err
}

type listing struct {
	servers []Server
	tools   []Tool
	err     error
}

func hasCatalog(s Server) bool { return s.Report.Catalog != nil }

// list looks at one server.
func (r *roster) list(ctx context.Context, s *inventory.Server) (l listing) {
	if s.Wrapped() {
		l = r.listWrapped(ctx, s)
	} else {
		caller := r.own(s)
		caller.Only = []string{s.Name}
		l = r.listConfig(ctx, caller)
	}
	for n := range l.servers {
		l.servers[n].ID = r.ids[s]
	}
	for n := range l.tools {
		l.tools[n].ServerID = r.ids[s]
	}
	return l
}

// lent returns the first of the lenders' servers that has listed its tools, if there is one.
func lent(lenders []lender) []Server {
	for _, l := range lenders {
		if servers := describe([]registry.Row{l.row}); hasCatalog(servers[0]) {
			return servers
		}
	}
	return nil
}

func (r *roster) listWrapped(ctx context.Context, s *inventory.Server) listing {
	near, far := r.lenders(r.rows[s])
	if servers := lent(append(near, far...)); servers != nil {
		report := servers[0].Report
		return listing{servers, toolsOf(view.Build(view.Selection{Passthrough: true, Tasks: report.Catalog.Tasks}, []view.Source{report.Source}, nil)), nil}
	}
	session, err := r.visit(s)
	if err != nil {
		servers := describe(r.rowsOf(s)[:1])
		servers[0].Report.LastError = err.Error()
		return listing{servers: servers}
	}
	session.Elicitation = r.caller.Elicitation
	servers, v, err := r.g.inspect(ctx, session)
	if err != nil {
		return listing{err: err}
	}
	return listing{servers, toolsOf(v), nil}
}

// listConfig takes a server's lists from a session that has it open, since the caller's own variables may start another, or none.
func (r *roster) listConfig(ctx context.Context, caller plan.Session) listing {
	var borrowed []Server
	for _, entry := range r.g.options.Settings.Plan(caller).Servers {
		for _, s := range r.Namesakes(entry.Name) {
			rows := slices.DeleteFunc(slices.Clone(r.rows[s]), func(row registry.Row) bool { return row.Entry.File != entry.File })
			near, _ := r.lenders(rows)
			if own := lent(near); own != nil && !entry.Disabled && !slices.ContainsFunc(rows, func(row registry.Row) bool {
				return entry.Launch != nil && row.Entry.Launch != nil && row.Entry.Launch.Identity == entry.Launch.Identity
			}) {
				borrowed, caller.Only = append(borrowed, own...), append(caller.Only, "!"+entry.Name)
			}
		}
	}
	servers, v, err := r.g.inspect(ctx, caller)
	if err != nil {
		return listing{err: err}
	}
	sources := slices.Clone(v.Sources)
	for _, s := range borrowed {
		servers, sources = append(servers, s), append(sources, s.Report.Source)
	}
	slices.SortFunc(servers, func(a, b Server) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(sources, func(a, b view.Source) int { return cmp.Compare(a.Entry.Name, b.Entry.Name) })
	return listing{servers, toolsOf(view.Build(v.Selection, sources, v)), nil}
}

// inspect opens a session without a client, for as long as its servers take to list their tools.
func (g *Gateway) inspect(ctx context.Context, caller plan.Session) ([]Server, *view.View, error) {
	caller.ID = rand.Text()
	nobody := outbox.New(&g.budget)
	nobody.Discard()
	s := session.Open(g.registry, &g.budget, nobody, session.Options{Caller: caller})
	defer s.Close()
	assigned, v, err := s.Inspect(ctx)
	if err != nil {
		return nil, nil, err
	}
	rows := make([]registry.Row, len(assigned))
	for n, a := range assigned {
		// One that was started just to list is on its way out.
		if rows[n].Assignment = a; a.Server.Status().State == instance.Stopping {
			if err := a.Server.AwaitSettled(ctx); err != nil {
				return nil, nil, err
			}
		}
	}
	return describe(rows), v, nil
}

// Search keeps the tools that fit a query, the best first.
func Search(tools []Tool, query string, limit int) (best []Tool) {
	tools = slices.DeleteFunc(tools, func(tool Tool) bool { return tool.Withheld != "" })
	documents := make([]search.Document, len(tools))
	for n, tool := range tools {
		documents[n] = search.Document{Server: tool.Server, Name: tool.Server + toolname.Separator + tool.Name, Definition: tool.Definition}
	}
	for _, n := range search.New(documents).Search(query, limit) {
		best = append(best, tools[n])
	}
	return best
}

func toolsOf(v *view.View) (tools []Tool) {
	listed := map[view.Target]view.Item{}
	for _, item := range v.List(catalog.Tools).Items {
		listed[item.Target] = item
	}
	for _, src := range v.Sources {
		for _, own := range src.Items(catalog.Tools) {
			tool := Tool{Server: src.Entry.Name, ServerID: src.Entry.Name, Name: own.Key, Definition: own.JSON, Withheld: src.Withholds(own, v.Tasks)}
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
	rows, err := g.selectRows(caller, []string{name}, registry.NoServer)
	if err != nil {
		return key, listing, err
	}
	if !slices.ContainsFunc(rows, func(row registry.Row) bool { return row.Entry.Pin }) {
		return key, listing, fmt.Errorf(`%w: %s is not pinned; give it "pin": true`, ErrCannotApprove, name)
	}
	servers := describe(rows)
	if !slices.ContainsFunc(servers, hasCatalog) {
		if servers, _, err = g.Tools(ctx, caller, name, NoWrapped); err != nil {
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
