package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/importer"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

// planImport returns what an import would change here, so that none is advised that would do nothing.
func (e *examination) planImport(ctx context.Context, machine clients.Machine) []importer.Move {
	shim, err := clients.FindProgram(e.layout)
	if err != nil {
		// The check of the versions tells of that.
		return nil
	}
	plan, err := importer.Import(ctx, importer.Options{Machine: machine, ConfigFile: e.layout.ConfigFile, Shim: shim, Clients: clients.All})
	if err != nil {
		e.warn("clients", "an import would fail: "+err.Error(), "")
		return nil
	}
	for _, stay := range plan.Stays {
		if stay.Entry.Project == "" || stay.Entry.Current {
			e.ok("clients", fmt.Sprintf("%s (%s) stays outside mcpmux: %s", stay.Entry.Name, stay.Entry.Origin(), stay.Reason))
		}
	}
	return slices.DeleteFunc(plan.Moves, func(move importer.Move) bool { return move.Entry.Project != "" && !move.Entry.Current })
}

// adviseImport tells of the moves, file by file.
func (e *examination) adviseImport(moves []importer.Move) {
	var outside []string
	for i, move := range moves {
		scope := move.Entry.Scope
		remedy := "mcpctl import " + scope.Client.ID
		if move.Action == importer.Remove {
			e.warn("clients", fmt.Sprintf("%s's override %s is not needed: %s", scope.Client.Name, move.Entry.Name, move.Why), remedy)
		} else if move.Mode != "" {
			outside = append(outside, move.Entry.Name)
		}
		if outside != nil && (i+1 == len(moves) || !sameList(moves[i+1].Entry.Scope, scope)) {
			e.warn("clients", fmt.Sprintf("%s has %s outside mcpmux (%s): %s", scope.Client.Name, ui.Count(len(outside), "server"), ui.Path(scope.File), strings.Join(outside, ", ")), remedy)
			outside = nil
		}
	}
}

func sameList(a, b *clients.Scope) bool {
	return a.Client == b.Client && a.File == b.File && slices.Equal(a.Path, b.Path)
}

func missingShimRemedy(shim clients.Shim, moves []importer.Move) string {
	switch {
	case shim.Gateway() && shim.Project == "":
		return "mcpctl connect " + shim.Client.ID
	case slices.ContainsFunc(moves, func(move importer.Move) bool {
		return move.Entry.Name == shim.Name && sameList(move.Entry.Scope, shim.Scope)
	}):
		return "mcpctl import " + shim.Client.ID
	}
	return "write the full path of mcpmux as that entry's command"
}

// checkRules finds the rules and hooks that still go by the name that a server had before it was moved behind a gateway entry.
func (e *examination) checkRules(machine clients.Machine, scopes []*clients.Scope, gateway clients.Shim) {
	var own []string
	for _, scope := range scopes {
		for _, entry := range scope.Entries {
			if scope.Client == gateway.Client && (scope.Project == "" || scope.Current) {
				own = append(own, entry.Name)
			}
		}
	}
	// Rules of any project can concern a server of the user config.
	rules := machine.Rules(gateway.Client, scopes, machine.Projects(scopes))
	only, _ := gateway.Selection()
	for _, file := range e.usual {
		for _, server := range file.Servers {
			if server.Disabled || server.SettingsOnly() || !only.Serves(server.Name) {
				continue
			}
			// Version 0.1.0 added the client to a name that was taken.
			former, _, _ := strings.Cut(server.Name, "-"+gateway.Client.ID)
			for _, rule := range rules {
				if rule.Names(former) && !slices.ContainsFunc(own, rule.Names) && !slices.ContainsFunc(rules, func(other clients.Rule) bool {
					return other.Renames(rule, former, gateway.Name+"__"+server.Name)
				}) {
					e.fail("clients", fmt.Sprintf("%s: %q in %s no longer applies, since the tools of %s are now those of %s", gateway.Client.Name, rule.Text, ui.Path(rule.File), former, gateway.Name),
						fmt.Sprintf("mcpctl import --undo, and then mcpctl import, which keeps all names; or put %s__ before the server's name there", gateway.Name))
				}
			}
		}
	}
}
