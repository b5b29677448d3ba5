package importer

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
)

// longestStartMs is how long the most patient client, Gemini CLI, waits for a server.
const longestStartMs = 600_000

// A merger moves user-level entries into the user config.
type merger struct {
	*importer
	rules func(*clients.Client) []clients.Rule
	// gateways are the entries through which clients get the user config now.
	gateways []clients.Shim
	// inProjects holds the file of a project that has a server of a name, which would take the place of the user config's.
	inProjects map[string]string
	// added are the new entries of the user config, and served what each list's gateway is to serve in place of its own.
	added  map[string]jsontext.Value
	served map[*clients.Scope][]string
}

// merge leaves the entries that cannot move exactly as they are to be wrapped.
func (p *importer) merge(entries []*clients.Entry) {
	m := merger{importer: p, inProjects: map[string]string{}, added: map[string]jsontext.Value{}, served: map[*clients.Scope][]string{}}
	m.rules = remember(func(client *clients.Client) []clients.Rule { return p.Machine.Rules(client, p.scopes, p.projects) })
	for _, scope := range p.scopes {
		m.gateways = append(m.gateways, p.gateways(scope)...)
	}
	for _, project := range p.projects {
		if file, err := config.Load(filepath.Join(project, config.ProjectFileName)); err == nil {
			for _, server := range file.Servers {
				m.inProjects[server.Name] = file.Path
			}
		}
	}
	for _, e := range entries {
		if _, isShim := e.Shim(); isShim || e.Project != "" || e.Agent != "" || p.obstacle(e) != "" || p.refusal(e.Scope, e.Name, nil) != "" {
			continue
		}
		if reason := m.take(e); reason != "" {
			p.note("%s's %s is wrapped and not merged: %s.", e.Client.Name, e.Name, reason)
		}
	}
	m.connect()
}

// take merges an entry, or says why not.
func (m *merger) take(e *clients.Entry) (reason string) {
	if reason := cmp.Or(m.needsItsName(e), m.cannotBeServed(e)); reason != "" {
		return reason
	}
	spec, err := m.translate(e)
	if err != nil {
		return err.Error()
	}
	path, entry := configfile.Path(m.userDoc, e.Name), edit.Marshal(spec)
	existing := m.added[e.Name]
	if existing == nil && m.userDoc.Get(path...) != nil {
		existing = edit.With(m.userDoc.Get(path...), "name", nil)
	}
	switch {
	case existing != nil && !edit.Equal(existing, entry):
		return "mcpmux has another entry of that name"
	case existing == nil && m.exposure(m.ConfigFile) != configfile.Private && (!m.Tracked || spec.HasSecrets()):
		return "git would pick up " + ui.Path(m.ConfigFile)
	case existing == nil && m.locked(m.userDoc) != "":
		return m.locked(m.userDoc)
	case existing == nil:
		m.added[e.Name] = entry
		m.set(m.userDoc, path, entry)
		if (e.Doc.Mode&0o077 == 0 || spec.HasSecrets()) && m.userDoc.Mode&0o077 != 0 && m.Machine.OS != "windows" {
			m.changes[m.realPath(m.ConfigFile)].Private = true
			m.note("%s will be readable by you alone, as it gets values that may be secret.", ui.Path(m.ConfigFile))
		}
	}
	m.served[e.Scope] = append(m.served[e.Scope], e.Name)
	m.move(e, Merge, m.ConfigFile)
	return ""
}

// needsItsName says what would stop applying to a server whose tools are renamed.
func (m *merger) needsItsName(e *clients.Entry) string {
	if !e.Client.ShowsRules() {
		return e.Client.Name + " keeps switches for it that mcpmux cannot read"
	}
	if namesakes := m.namesakes[namesake{e.Client, e.Name}]; len(namesakes) > 1 {
		return ui.Path(namesakes[1].File) + " has an entry of that name too"
	}
	if slices.ContainsFunc(m.Machine.PluginEntries(e.Scope), func(plugin *clients.Entry) bool { return plugin.Name == e.Name || clients.Twins(e, plugin) }) {
		return "it takes the place of a plugin's server"
	}
	renamed := m.gatewayOf(e.Scope).Name + "__" + e.Name
	for _, rule := range m.rules(e.Client) {
		if rule.CouldName(e.Name) || rule.CouldName(renamed) || rule.Names(m.gatewayOf(e.Scope).Name) {
			return "a rule or a hook in " + ui.Path(rule.File) + " could name it"
		}
	}
	return ""
}

// cannotBeServed says why the gateway would not give the server to just the clients that have it now.
func (m *merger) cannotBeServed(e *clients.Entry) string {
	if file := m.inProjects[e.Name]; file != "" {
		return ui.Path(file) + " has a server of that name"
	}
	if _, err := m.Shim.For(e.Client); err != nil {
		return err.Error()
	}
	if own := m.gatewayOf(e.Scope); own.Disabled {
		return fmt.Sprintf("its entry %q is switched off", own.Name)
	}
	for _, gateway := range m.gateways {
		only, _ := gateway.Selection()
		wanted := gateway.WithSelection(only.With(e.Name, gateway.Client == e.Client))
		if refusal := m.refusal(gateway.Scope, gateway.Name, wanted.Raw); refusal != "" && !edit.Equal(wanted.Raw, gateway.Raw) {
			return fmt.Sprintf("%s's entry %q would have to change, but %s", gateway.Client.Name, gateway.Name, refusal)
		}
	}
	for _, scope := range m.scopes {
		if scope.Project == "" && scope != e.Scope && scope.Doc != nil && m.realPath(scope.File) == m.realPath(e.File) {
			return scope.Client.Name + " reads its file too"
		}
	}
	return ""
}

// translate gives the server the client's whole environment, and no time limit but the client's own.
func (m *merger) translate(e *clients.Entry) (configfile.Spec, error) {
	spec, err := m.Machine.Translate(e)
	if err = cmp.Or(err, configfile.ValidName(e.Name)); err != nil {
		return spec, err
	}
	decision := known.Decide(describe(e, known.Client))
	if decision.FollowsRoots {
		return spec, fmt.Errorf("it follows the folders that %s has open", e.Client.Name)
	}
	if decision.Mode != known.Decide(describe(e, known.ConfigFile)).Mode {
		spec.Mode = decision.Mode
	}
	spec.InheritEnv, spec.RequestTimeoutMs, spec.StartTimeoutMs = &config.Inherit{All: true}, new(0), longestStartMs
	_, err = spec.Check(e.Name)
	return spec, err
}

// connect gives each client the servers that it had, and keeps the new ones from every other.
func (m *merger) connect() {
	for _, gateway := range m.gateways {
		only, _ := gateway.Selection()
		for _, name := range slices.Sorted(maps.Keys(m.added)) {
			only = only.With(name, false)
		}
		own, _ := gateway.Selection()
		for _, scope := range m.scopes {
			// A project's gateway entry may take the place of the user-level one.
			if scope == gateway.Scope || scope.Client == gateway.Client && gateway.Project != "" && gateway.Name == m.gatewayOf(scope).Name {
				for _, name := range m.served[scope] {
					only = only.With(name, true)
				}
			}
		}
		if !slices.Equal(only, own) || m.served[gateway.Scope] != nil {
			m.set(gateway.Doc, gateway.At(gateway.Name), m.working(gateway).WithSelection(only).Raw)
		}
	}
	for _, scope := range m.scopes {
		names := m.served[scope]
		for _, name := range names {
			m.set(scope.Doc, scope.At(name), nil)
		}
		if names == nil {
			continue
		}
		gateway := m.gatewayOf(scope)
		m.set(scope.Doc, scope.At(gateway.Name), gateway.WithSelection(names).Raw)
		m.note("In %s, a tool x of %s becomes %[2]s__x of %s.", scope.Client.Name, names[0], gateway.Name)
	}
}
