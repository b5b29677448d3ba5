package importer

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
)

// gateways returns a list's entries that serve the user config.
func (p *planner) gateways(scope *clients.Scope) []clients.Shim {
	return slices.DeleteFunc(scope.Shims(), func(shim clients.Shim) bool { return !p.Shim.Serves(shim) })
}

// gatewayOf returns a list's gateway entry, or else a new one.
func (p *planner) gatewayOf(scope *clients.Scope) clients.Shim {
	if existing := p.gateways(scope); len(existing) > 0 {
		return existing[0]
	}
	name := clients.ShimName
	for scope.Entry(name) != nil {
		name += "-gateway"
	}
	program, _ := p.Shim.For(scope.Client)
	return program.Gateway(scope, name)
}

// working returns the entry with this shim in place of one that is gone.
func (p *planner) working(shim clients.Shim) clients.Shim {
	if program, err := p.Shim.For(shim.Client); err == nil && !shim.Found() {
		return shim.WithProgram(program.Path)
	}
	return shim
}

// Connect plans to add the gateway's entry to each user-level file of the chosen clients.
func Connect(ctx context.Context, options Options) (*Plan, error) {
	p := newPlanner(ctx, options)
	if p.userErr != nil {
		return nil, p.userErr
	}
	connected := map[string]bool{}
	for _, scope := range p.scopes {
		if p.chosen(scope) && scope.Project == "" && !connected[scope.File] {
			connected[scope.File] = true
			if err := p.connect(scope); err != nil {
				return nil, err
			}
		}
	}
	for _, scope := range p.scopes {
		if p.chosen(scope) && (scope.Current || !scope.InProjectFile()) {
			for _, shim := range scope.Shims() {
				p.repair(shim)
			}
		}
	}
	return p.rehearse()
}

func (p *planner) connect(scope *clients.Scope) error {
	if _, err := p.Shim.For(scope.Client); err != nil {
		return err
	}
	gateway, isNew := p.gatewayOf(scope), len(p.gateways(scope)) == 0
	had, _ := gateway.Selection()
	only := had
	if p.Only != nil {
		only = p.Only
	}
	var gained, doubled []string
	for _, server := range p.servers() {
		if isNew && p.Only == nil && hasItsOwn(scope, server) {
			only, doubled = only.With(server.Name, false), append(doubled, server.Name)
		} else if only.Serves(server.Name) && (isNew || !had.Serves(server.Name)) {
			gained = append(gained, server.Name)
		}
	}
	for _, name := range only {
		if own := p.userConfig.Server(name); (own == nil || own.SettingsOnly()) && strings.Contains(name, "@") && !slices.Contains(had, name) && name[0] != '!' {
			gained = append(gained, name)
		}
	}
	wanted := p.working(gateway).WithSelection(only)
	if isNew || !edit.Equal(wanted.Raw, gateway.Raw) {
		if refusal := p.refusal(scope, gateway.Name, wanted.Raw); refusal != "" {
			return errors.New(refusal)
		}
		p.set(scope.Doc, scope.At(gateway.Name), wanted.Raw)
	}
	if gained != nil {
		p.note("%s gains %s.", scope.Client.Name, strings.Join(gained, ", "))
	}
	if doubled != nil {
		p.note("%s does not get %s, so as not to have a server twice.", scope.Client.Name, strings.Join(doubled, ", "))
	}
	p.noteObstacles(wanted)
	return nil
}

// servers returns those of the user config that run.
func (p *planner) servers() []config.Entry {
	return slices.DeleteFunc(slices.Clone(p.userConfig.Servers), func(e config.Entry) bool { return e.Disabled || e.SettingsOnly() })
}

func hasItsOwn(scope *clients.Scope, server config.Entry) bool {
	return slices.ContainsFunc(scope.Entries, func(e *clients.Entry) bool {
		shim, isShim := e.Shim()
		return e.Name == server.Name || isShim && shim.Passes(server.Name) ||
			e.URL == server.URL && slices.Equal(e.Served(), append([]string{server.Command}, server.Args...))
	})
}

var requiredVariable = regexp.MustCompile(`(?:^|[^$])\$\{(?:env:)?([A-Z_][A-Z0-9_]*)\}`)

// noteObstacles says what would keep a connected client from using the gateway's servers.
func (p *planner) noteObstacles(gateway clients.Shim) {
	client := gateway.Client
	only, _ := gateway.Selection()
	var variables []string
	for _, server := range p.servers() {
		for _, found := range requiredVariable.FindAllSubmatch(edit.Marshal(server), -1) {
			if only.Serves(server.Name) {
				variables = append(variables, string(found[1]))
			}
		}
	}
	if missing := gateway.Withheld(variables); len(missing) > 0 {
		p.note("Your config uses %s, which %s may not pass to the shim; write ${secret:NAME} instead, or name it in that client's entry.", strings.Join(missing, ", "), client.Name)
	}
	if gateway.Disabled {
		p.note("%s's settings switch %q off; allow it there.", client.Name, gateway.Name)
	}
	for _, rule := range p.Machine.Rules(client, p.scopes, p.projects) {
		if rule.Allowlist {
			p.note("%s runs only the servers that %s lists; see that %q is among them.", client.Name, ui.Path(rule.File), gateway.Name)
		}
	}
	if slices.ContainsFunc(gateway.Entries, func(e *clients.Entry) bool { _, isShim := e.Shim(); return !isShim && e.Obstacle == "" }) {
		p.note("%s keeps its own servers; mcpctl import %s puts them behind mcpmux.", client.Name, client.ID)
	}
}

// Disconnect plans to take the gateway's entries out of the chosen clients. Their own servers stay, wrapped or not.
func Disconnect(ctx context.Context, options Options) (*Plan, error) {
	p := newPlanner(ctx, options)
	for _, scope := range p.scopes {
		if !p.chosen(scope) || scope.InProjectFile() && !scope.Current {
			continue
		}
		if scope.Err != nil {
			return nil, scope.Err
		}
		for _, gateway := range p.gateways(scope) {
			if refusal := p.refusal(scope, gateway.Name, nil); refusal != "" {
				return nil, errors.New(refusal)
			}
			p.set(scope.Doc, scope.At(gateway.Name), nil)
		}
		if len(scope.Shims()) > len(p.gateways(scope)) {
			p.note("Other entries in %s still start mcpmux; mcpctl import --undo takes back an import.", ui.Path(scope.File))
		}
	}
	return p.rehearse()
}
