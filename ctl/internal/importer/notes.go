package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
)

// noteGains says which servers of others a gateway entry brings its client, and which it keeps from it.
func (p *planner) noteGains(scope *clients.Scope, had, only clients.Selection) {
	client := scope.Client
	wasConnected := p.gateway(scope) != nil || p.gateway(p.userScope(client)) != nil
	var gained, hidden []string
	for _, server := range p.known("") {
		switch {
		case server.Spec.Disabled || server.from(client) || wasConnected && server.Existing != nil && had.Serves(server.Name):
		case only.Serves(server.Name):
			gained = append(gained, server.Name)
		case had.Serves(server.Name):
			hidden = append(hidden, server.Name)
		}
	}
	if gained != nil {
		p.note("%s gains %s.", client.Name, strings.Join(sortedSet(gained), ", "))
	}
	if hidden != nil {
		p.note("%s does not get %s, so as not to have a server twice.", client.Name, strings.Join(sortedSet(hidden), ", "))
	}
	for _, project := range p.projects {
		startsThere := scope.Project == project || scope.Project == "" && client.KnowsProjects()
		if !startsThere || p.target(project).err != nil {
			continue
		}
		gained, caveat := []string(nil), ""
		for _, server := range p.known(project) {
			if !server.from(client) && !server.Spec.Disabled && only.Serves(server.Name) && (server.Existing == nil || p.gateway(scope) == nil) {
				if gained = append(gained, server.Name); server.Existing != nil {
					caveat = ", if approved"
				}
			}
		}
		if gained != nil {
			p.note("In %s, %s gains %s%s.", ui.Path(project), client.Name, strings.Join(sortedSet(gained), ", "), caveat)
		}
	}
}

func (p *planner) noteEffects() {
	var editors, logins []string
	for _, server := range p.Servers {
		if server.Existing != nil && !edit.Equal(p.entryText(server), p.existingText(server)) {
			p.note("The entry of %s in mcpmux gets the mode, variables and timeouts that its new client needs.", server.Name)
		}
		for _, e := range server.Sources {
			if e.Name != server.Name {
				p.note("%s's %s is called %s in mcpmux.", e.Client.Name, e.Name, server.Name)
			}
			if e.Client.Editor {
				editors = append(editors, e.Client.Name)
			}
			if e.Client == clients.ClaudeCode && e.InProjectFile() && !p.KeepNames {
				p.note("Another program that reads %s, as VS Code does, loses its servers.", ui.Path(e.File))
			}
			if e.MayLogIn {
				logins = append(logins, server.Name)
			}
			if e.Client == clients.Gemini && !p.KeepNames && len(e.Client.Withheld(nil, e.Needs.Variables)) > 0 {
				p.note("Gemini CLI will pass %s to the shim, and so to its other servers too.", strings.Join(e.Client.Withheld(nil, e.Needs.Variables), ", "))
			}
		}
		if server.Project != "" && p.fromTracked(server) {
			p.note("Whoever else uses %s will need mcpmux, and its %s.", ui.Path(server.Project), config.ProjectFileName)
		}
	}
	if logins != nil {
		p.note("Logins do not move. If %s asks for one, run mcpctl login with its name.", strings.Join(sortedSet(logins), " or "))
	}
	if p.KeepNames || len(p.Servers) == 0 {
		return
	}
	if editors != nil {
		p.note("What you switched off in the settings window of %s is in no config file, and comes back on; --keep-names keeps it off.", strings.Join(sortedSet(editors), " or "))
	}
	p.note("Tool names change: a tool x of %s becomes %[1]s__x of mcpmux. Permission rules and hooks that name tools have to follow; --keep-names keeps the names.", p.Servers[0].Name)
}

var requiredVariable = regexp.MustCompile(`(?:^|[^$])\$\{(?:env:)?([A-Z_][A-Z0-9_]*)\}`)

// noteConnection says what would keep a connected client from using the gateway's servers.
func (p *planner) noteConnection(scope *clients.Scope, entry jsontext.Value) {
	client := scope.Client
	var variables []string
	for _, server := range p.known("") {
		for _, found := range requiredVariable.FindAllStringSubmatch(string(edit.Marshal(server.Spec)), -1) {
			if !server.Spec.Disabled && !p.hides(client, server) {
				variables = append(variables, found[1])
			}
		}
	}
	if missing := client.Withheld(entry, variables); len(missing) > 0 {
		p.note("Your config uses %s, which %s may not pass to the shim; write ${secret:NAME} instead, or name it in that client's entry.", strings.Join(missing, ", "), client.Name)
	}
	name := clients.ShimName
	if shim := p.gateway(scope); shim != nil {
		name = shim.Name
	}
	if p.Machine.Entry(scope, p.scopes, name).Spec.Disabled {
		p.note("%s's settings switch %q off; allow it there.", client.Name, name)
	}
	if slices.ContainsFunc(p.entries, func(e *clients.Entry) bool { return e.Obstacle == "" }) {
		p.note("%s keeps its own servers; mcpctl import %s moves them.", client.Name, client.ID)
	}
}
