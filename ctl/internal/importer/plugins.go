package importer

import (
	"cmp"
	"slices"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
)

// plugins plans the overrides in a user-level list, and takes out those that have nothing to follow.
func (p *importer) plugins(user *clients.Scope) {
	followed := map[string]bool{}
	for _, e := range p.Machine.PluginEntries(user) {
		existing := user.Entry(e.Name)
		if existing == nil && (e.Disabled || !slices.ContainsFunc(append([]string{""}, p.projects...), e.Plugin.On)) {
			continue
		}
		if reason := p.followPlugin(user, e, existing); reason != "" {
			p.Stays, p.outside = append(p.Stays, Stay{e, reason}), append(p.outside, e)
		} else {
			followed[e.Name] = true
		}
	}
	for _, e := range user.Entries {
		if e.FollowsPlugin() && !followed[e.Name] {
			p.remove(e, "it has no plugin to follow")
		}
	}
}

// followPlugin plans the override of a plugin's server, or says why that stays outside.
func (p *importer) followPlugin(user *clients.Scope, e, existing *clients.Entry) (reason string) {
	program, err := p.Shim.For(e.Client)
	if err != nil {
		return err.Error()
	}
	for _, own := range p.namesakes[namesake{e.Client, e.Name}] {
		// Codex would mix the keys of a project's entry with the override's.
		if !own.FollowsPlugin() && (own.Scope == user || e.Client == clients.Codex) {
			return "an entry of your own has its name"
		}
	}
	override := program.PluginOverride(p.Machine, e)
	if reason := cmp.Or(p.obstacle(e), clients.Unnameable(e)); reason != "" {
		return reason
	}
	if existing != nil && !clients.Outdated(existing, e) && (e.Client == clients.Codex || edit.Equal(edit.With(existing.Raw, "command", nil), edit.With(override, "command", nil))) {
		// The usual look at the entry counts it, or repairs its path.
		return ""
	}
	if reason := p.refusal(user, e.Name, override); reason != "" {
		return reason
	}
	p.set(user.Doc, user.At(e.Name), override)
	p.move(e, FollowPlugin, user.File)
	return ""
}

// twin says so if Claude Code drops a plugin's server for this entry, and would not if the entry's command changed.
func (p *importer) twin(e *clients.Entry) string {
	if at := slices.IndexFunc(p.outside, func(plugin *clients.Entry) bool { return e.Plugin == nil && clients.Twins(e, plugin) }); at >= 0 {
		return "Claude Code would then also load " + p.outside[at].Name + ", which has the same command and stays outside"
	}
	return ""
}
