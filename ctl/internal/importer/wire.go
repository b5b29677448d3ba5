package importer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

func (p *planner) userScope(client *clients.Client) *clients.Scope {
	return p.scopes[slices.IndexFunc(p.scopes, func(s *clients.Scope) bool { return s.Client == client })]
}

// shimScope returns the list whose gateway entry is to bring e back. An editor needs
// one in the project, which is what makes it start the shim there.
func (p *planner) shimScope(e *clients.Entry) *clients.Scope {
	if e.Client.Editor {
		return e.Scope
	}
	return p.userScope(e.Client)
}

func (p *planner) gateway(scope *clients.Scope) *clients.Shim {
	shims := scope.Shims()
	if i := slices.IndexFunc(shims, p.Shim.Serves); i >= 0 {
		return &shims[i]
	}
	return nil
}

func (p *planner) connected(client *clients.Client) bool {
	return slices.ContainsFunc(p.scopes, func(s *clients.Scope) bool { return s.Client == client && len(s.Shims()) > 0 })
}

func (s *Server) from(client *clients.Client) bool {
	return slices.ContainsFunc(s.Sources, func(e *clients.Entry) bool { return e.Client == client })
}

// hides reports whether a client must not get a server of the user config through the gateway:
// it has an entry of its own for it, or a different idea of it.
func (p *planner) hides(client *clients.Client, server *Server) bool {
	switch {
	case server.Project != "" || server.Spec.Disabled:
		return false
	case server.from(client):
		return p.KeepNames
	case server.Existing != nil && p.gateway(p.userScope(client)) != nil:
		// It has had the server all along.
		return false
	}
	base := server.Name
	for _, other := range clients.All {
		if name, _, cut := strings.Cut(server.Name, "-"+other.ID); cut && p.target("").file.Server(name) != nil {
			base = name
		}
	}
	// A client's --passthrough entries are its own too.
	single := func(shim clients.Shim) bool { return shim.Passes(server.Name) || !shim.Gateway() && shim.Name == base }
	return server.Variant || slices.ContainsFunc(p.userScope(client).Shims(), single) || slices.ContainsFunc(p.entries, func(e *clients.Entry) bool {
		if e.Client != client || e.Project == "" {
			return e.Client == client && (e.Name == server.Name || e.Name == base || sameProgram(e.Spec, server.Spec))
		}
		// --only would hide a project's server of that name as well.
		return e.Name == server.Name && !p.moving(e) && len(maps.Collect(p.inProjectFiles(e.Name))) == 0
	})
}

// selection returns the --only that a client's gateway entry is to have, given the one that it has.
func (p *planner) selection(client *clients.Client, shim *clients.Shim) clients.Selection {
	var only clients.Selection
	if shim != nil {
		only, _ = shim.Selection()
	}
	for _, server := range p.known("") {
		if p.hides(client, server) {
			only = only.With(server.Name, false)
		} else if server.from(client) {
			only = only.With(server.Name, true)
		}
	}
	for _, server := range p.Servers {
		if server.Project != "" && server.from(client) && !p.KeepNames && !slices.Contains(only, "!"+server.Name) {
			only = only.With(server.Name, true)
		}
	}
	return only
}

// excludes reports whether the gateway entry that applies in a server's project leaves its name out.
func (p *planner) excludes(client *clients.Client, server *Server) bool {
	shim := p.gateway(p.userScope(client))
	for _, scope := range p.scopes {
		if scope.Client == client && scope.Project == server.Project {
			shim = cmp.Or(p.gateway(scope), shim)
		}
	}
	return slices.Contains(p.selection(client, shim), "!"+server.Name)
}

// wire replaces a client's entries that move with what leads to them.
func (p *planner) wire(client *clients.Client) {
	var needs clients.Needs
	var homes []*clients.Scope
	for _, server := range p.Servers {
		for _, e := range server.Sources {
			switch {
			case e.Client != client:
			case p.KeepNames:
				p.set(e.Doc, e.At(e.Name), p.Shim.Passthrough(e, server.Name))
			default:
				p.set(e.Doc, e.At(e.Name), nil)
				needs.Add(e.Needs)
				homes = append(homes, p.shimScope(e))
			}
		}
	}
	for _, scope := range p.scopes {
		if home := slices.Contains(homes, scope); scope.Client == client && (home || p.gateway(scope) != nil && len(p.Servers) > 0) {
			p.wireGateway(scope, needs, home)
		}
	}
}

// wireGateway adds or updates a scope's gateway entry, and returns it. With mend it repairs a stale path too.
func (p *planner) wireGateway(scope *clients.Scope, needs clients.Needs, mend bool) jsontext.Value {
	own := p.gateway(scope)
	model := own
	if own == nil {
		// An editor's project entry overrides its user-level one, so it starts from that.
		model = p.gateway(p.userScope(scope.Client))
	}
	name, entry := clients.ShimName, p.Shim.Gateway(scope)
	var had clients.Selection
	var args []string
	if model != nil {
		name = model.Name
		had, args = model.Selection()
	}
	if own == nil {
		for scope.Doc.Get(scope.At(name)...) != nil {
			name += "-gateway"
		}
	} else if entry = own.Raw; mend && !own.Found() {
		entry = edit.With(entry, "command", edit.Marshal(p.Shim.Path))
	}
	only := p.selection(scope.Client, model)
	if len(only) > 0 {
		args = append(args, "--only", strings.Join(only, ","))
	}
	if !slices.Equal(only, had) || own == nil && len(args) > 0 {
		entry = edit.With(entry, "args", edit.Marshal(args))
	}
	entry = scope.Client.Provide(entry, needs)

	if own != nil && edit.Equal(entry, own.Raw) {
		p.noteGains(scope, had, only)
	} else if reason := p.locked(scope); reason != "" {
		p.note("The entry %q in %s should change too, but %s.", name, ui.Path(scope.File), reason)
	} else {
		p.set(scope.Doc, scope.At(name), entry)
		p.noteGains(scope, had, only)
	}
	return entry
}

// Connect plans to add the shim to the chosen clients, and to move nothing.
func Connect(ctx context.Context, options Options) (*Plan, error) {
	p := newPlanner(ctx, options)
	if err := p.target("").err; err != nil {
		return nil, err
	}
	for _, client := range p.Clients {
		scope := p.userScope(client)
		if err := p.Shim.Check(scope); err != nil {
			return nil, err
		}
		shim := p.gateway(scope)
		if reason := p.locked(scope); reason != "" && (shim == nil || !shim.Found()) {
			return nil, errors.New(reason)
		}
		p.entries = p.Machine.Entries(scope, p.scopes)
		p.mendPaths(client)
		p.noteConnection(scope, p.wireGateway(scope, clients.Needs{}, true))
	}
	return &p.Plan, p.rehearse()
}

// mendPaths points a client's entries for a shim that has moved at this one.
func (p *planner) mendPaths(client *clients.Client) {
	for _, scope := range p.scopes {
		if scope.Client != client || scope.InProjectFile() && !scope.Current {
			continue
		}
		for _, shim := range scope.Shims() {
			if !shim.Found() && p.locked(scope) == "" {
				p.set(scope.Doc, scope.At(shim.Name), edit.With(shim.Raw, "command", edit.Marshal(p.Shim.Path)))
			}
		}
	}
}
