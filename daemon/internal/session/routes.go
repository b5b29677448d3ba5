package session

import (
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/registry"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/daemon/internal/view"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// route is one entry of a session's plan, whichever server has it at the moment. It is the session as that server sees it.
type route struct {
	session *Session
	name    string
	stake   *stake

	// The rest belongs to the session's loop.
	binding  *server.Binding
	terms    server.Terms
	snapshot server.Snapshot
	uris     view.URIMap
	// renamedTasks holds the client's id for each task whose own id another server had taken.
	renamedTasks map[string]string
	// guessedRoots is set while the server has the project root in place of the client's roots.
	guessedRoots bool
	// heardStderr is set once the client has had the server's stderr from the daemon, and until a failed start is shown.
	heardStderr bool
}

// ID implements server.Session.
func (rt *route) ID() string { return rt.session.Options.Caller.ID }

// Stake implements server.Session.
func (rt *route) Stake() *server.Stake { return &rt.stake.Stake }

// Changed implements server.Session.
func (rt *route) Changed(b *server.Binding, snapshot server.Snapshot) {
	rt.session.loop.Do(func() {
		if rt.binding == b {
			rt.take(snapshot)
		}
	})
}

func (rt *route) take(snapshot server.Snapshot) {
	s := rt.session
	rt.snapshot = snapshot
	if s.viewChanged(); s.unlisted && snapshot.Catalog != nil {
		// Its first lists are no change.
		s.unlisted, s.announced = false, s.viewFor(s.client).Versions
	}
	if asleep := snapshot.State == server.Asleep || rt.stake.asleep && !snapshot.InUse; asleep != rt.stake.asleep && s.client != nil && !s.closed {
		rt.stake.asleep = asleep
		s.saveState("")
	}
}

// assign binds the session to the servers of a new plan.
func (s *Session) assign(assigned registry.Assigned) {
	if s.closed {
		return
	}
	old := map[string]*route{}
	for _, rt := range s.routes {
		old[rt.name] = rt
	}
	s.plan, s.routes, s.roots.assigned = assigned.Plan, make([]*route, len(assigned.Servers)), assigned.Client.Roots
	if s.Options.Token != "" && len(s.Options.Caller.Only) > 0 {
		// The tenant's tool spends the user's key, and is none of the servers that the token is limited to.
		s.plan.Tenant = nil
	}
	for n := range assigned.Servers {
		a := &assigned.Servers[n]
		rt := old[a.Entry.Name]
		if delete(old, a.Entry.Name); rt == nil {
			rt = &route{session: s, name: a.Entry.Name, stake: s.stakeIn(a.Entry.Name), snapshot: server.Snapshot{Source: view.Source{Entry: &a.Entry}, Status: server.StatusOf(a.Entry)}}
		}
		s.routes[n] = rt
		rt.bind(a)
	}
	for _, rt := range old {
		rt.binding.Unbind()
	}
	s.viewChanged()
	for n, uris := range s.viewFor(s.client).URIs {
		s.routes[n].uris = uris
	}
}

func (rt *route) bind(a *registry.Assignment) {
	s := rt.session
	rt.terms = server.Terms{Entry: &a.Entry, Held: rt.terms.Held && s.roots.arePending(), Since: s.since, Asleep: rt.stake.asleep && s.since.IsZero()}
	if !s.probing {
		rt.terms.Client = s.client
	}
	if rt.binding != nil && rt.binding.Server == a.Server {
		rt.binding.SetTerms(rt.terms)
		return
	}
	rt.binding = a.Server.Bind(rt, &s.account, rt.terms, rt.binding)
	s.rebinds++
	for _, subscription := range s.subscriptions {
		if subscription.Server == rt.name {
			rt.binding.Watch(subscription.Key)
		}
	}
}

func (s *Session) route(name string) *route {
	at, found := slices.BinarySearchFunc(s.routes, name, func(rt *route, name string) int { return strings.Compare(rt.name, name) })
	if !found {
		return nil
	}
	return s.routes[at]
}

// viewFor returns what a client sees now. Nil stands for one from which nothing is withheld for its own sake.
func (s *Session) viewFor(client *call.Client) *view.View {
	selection := view.Selection{Passthrough: !s.merges(), Search: s.Options.Search, Tenant: s.plan.Tenant != nil && s.merges(), Tasks: call.CoreTasks}
	if client != nil {
		selection.Tasks, selection.ObjectOutputOnly = client.Tasks, !client.Modern() && !s.speaksAsWrapped(client)
	}
	if s.view == nil || s.viewStale || s.view.Selection != selection {
		sources := make([]view.Source, len(s.routes))
		for n, rt := range s.routes {
			sources[n] = rt.snapshot.Source
		}
		s.view, s.viewStale = view.Build(selection, sources, s.view), false
	}
	return s.view
}

// viewChanged announces what differs, once the changes that have come together are in.
func (s *Session) viewChanged() {
	s.viewStale = true
	s.announcing.Later(&s.loop, s.announce)
}

func (s *Session) announce() {
	if s.client == nil || s.closed {
		return
	}
	told := ""
	for kind, version := range s.viewFor(s.client).Versions {
		// A list that is about to be answered needs no notice.
		if version == s.announced[kind] || s.listing[kind] > 0 {
			continue
		}
		s.announced[kind] = version
		if method := catalog.Kind(kind).Terms().Changed; method != told && (method != call.ToolsChanged || !s.Options.Search) {
			told = method
			s.notify(nil, method, jsonrpc.Object{})
		}
	}
}

// notifyServers passes a client's notification to the servers that are this session's alone to tell.
func (s *Session) notifyServers(m jsonrpc.Message) {
	if m.Method == call.RootsChanged {
		s.roots.forget()
	}
	for _, rt := range s.routes {
		if rt.terms.Entry.Mode == config.PerSession || !s.merges() && m.Method != call.RootsChanged {
			rt.binding.Notify(m.Method, m.Params)
		}
	}
}
