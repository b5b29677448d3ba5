package importer

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"slices"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
)

// obstacle says why an entry cannot move, whatever the others do.
func (p *planner) obstacle(ctx context.Context, e *clients.Entry) string {
	switch {
	case !slices.Contains(p.Clients, e.Client):
		return "its client is not being imported"
	case e.InProjectFile() && !e.Current:
		return "it belongs to another project; run mcpctl import in " + ui.Path(e.Project)
	case e.Obstacle != "":
		return e.Obstacle
	case e.NameBound != "" && !p.KeepNames:
		return e.NameBound + "; --keep-names moves it"
	case e.Spec.Disabled && p.KeepNames:
		return "it is switched off"
	case e.MayLogIn && !p.Logins:
		return fmt.Sprintf("if it needs a login, %s holds it; --logins moves it all the same", e.Client.Name)
	case edit.Resolve(e.File) == edit.Resolve(p.targetFile(e.Project)):
		return "its file is mcpmux's own config, through a link"
	}
	if err := cmp.Or(p.target(e.Project).err, p.Shim.Check(e.Scope)); err != nil {
		return err.Error()
	}
	if reason := cmp.Or(p.locked(e.Scope), p.lockedFile(p.target(e.Project).doc), p.shimObstacle(e)); reason != "" {
		return reason
	}
	if e.Project != "" {
		return p.projectObstacle(ctx, e)
	}
	return ""
}

// locked says why a client's list cannot be changed.
func (p *planner) locked(scope *clients.Scope) string {
	if scope.Err != nil {
		return scope.Err.Error()
	}
	if reason := p.lockedFile(scope.Doc); reason != "" || filepath.Ext(scope.File) != ".toml" {
		return reason
	}
	// TOML has a layout that takes no further entry.
	trial := *scope.Doc
	if err := trial.Set(scope.At(clients.ShimName), edit.Object()); err != nil {
		return err.Error()
	}
	return ""
}

func (p *planner) lockedFile(doc *edit.File) string {
	switch {
	case doc.Original.ReadOnly():
		return ui.Path(doc.Path) + " is read-only"
	case !p.Tracked && p.exposure(doc.Path) == configfile.Tracked:
		return fmt.Sprintf("git tracks %s; --tracked allows changing it", ui.Path(doc.Path))
	}
	return ""
}

// shimObstacle says why the entry would not come back to its client through the shim.
func (p *planner) shimObstacle(e *clients.Entry) string {
	if p.KeepNames {
		return ""
	}
	home := p.shimScope(e)
	if shim := p.gateway(home); shim != nil && p.Machine.Entry(home, p.scopes, shim.Name).Spec.Disabled {
		return fmt.Sprintf("%s has its entry %q switched off", e.Client.Name, shim.Name)
	}
	return p.locked(home)
}

// projectObstacle says why a project file would not apply in just the places where the entry does.
func (p *planner) projectObstacle(ctx context.Context, e *clients.Entry) string {
	if edit.Resolve(p.targetFile(e.Project)) == edit.Resolve(p.ConfigFile) {
		return fmt.Sprintf("its project's %s is a link to the user config", config.ProjectFileName)
	}
	if p.target(e.Project).doc.Original.Exists {
		return p.worktreeObstacle(ctx, e)
	}
	holdsOthers := clients.Within(edit.Resolve(p.Machine.Home), e.Project)
	if configfile.Checkout(e.Project) == "" {
		holdsOthers = holdsOthers || slices.ContainsFunc(p.projects, func(project string) bool {
			return project != e.Project && clients.Within(project, e.Project)
		})
	}
	if holdsOthers {
		return fmt.Sprintf("a %s in %s would apply to the projects below it too", config.ProjectFileName, ui.Path(e.Project))
	}
	if above := config.FindProject(e.Project).File; above != "" {
		return fmt.Sprintf("a %s in its project would hide %s", config.ProjectFileName, ui.Path(above))
	}
	return p.worktreeObstacle(ctx, e)
}

func (p *planner) worktreeObstacle(ctx context.Context, e *clients.Entry) string {
	if e.InProjectFile() || configfile.Checkout(e.Project) != e.Project {
		return ""
	}
	for _, worktree := range configfile.Worktrees(ctx, e.Project) {
		if !clients.Within(worktree, e.Project) {
			return fmt.Sprintf("the worktree %s would lose it", ui.Path(worktree))
		}
	}
	return ""
}

// keepTogether holds back entries of one name that override or double each other, unless all can move as one.
// Otherwise a project would see its own db beside, or instead of, another.
func (p *planner) keepTogether() {
	for _, e := range p.entries {
		for _, other := range p.entries {
			if e == other || e.Name != other.Name || !p.moving(e) {
				continue
			}
			sameProject := e.Project != "" && e.Project == other.Project
			overrides := e.Client == other.Client && (e.Project == "") != (other.Project == "")
			switch {
			case sameProject && definition(e.Spec) != definition(other.Spec):
				p.keep(e, fmt.Sprintf("%s has a different server of that name in this project", p.where(other)))
			case !p.moving(other) && (sameProject && e.Client != other.Client || (sameProject || overrides) && !p.KeepNames):
				p.keep(e, fmt.Sprintf("the entry of that name in %s stays, and both would be in use", p.where(other)))
			case other.Project == "" && !p.moving(other) && e.Client != other.Client && p.replaces(e, other.Client, definition(other.Spec)):
				p.keep(e, fmt.Sprintf("in this project %s would get it beside its own server of that name", other.Client.Name))
			}
		}
	}
}

// replaces reports whether a project's entry would take the place of what another client means by its name.
func (p *planner) replaces(e *clients.Entry, client *clients.Client, its string) bool {
	overridesToo := slices.ContainsFunc(p.entries, func(own *clients.Entry) bool {
		return own.Client == client && own.Name == e.Name && own.Project == e.Project
	})
	return e.Project != "" && client.KnowsProjects() && !overridesToo && its != definition(e.Spec)
}

func (p *planner) where(e *clients.Entry) string {
	if e.Project == "" || e.InProjectFile() {
		return ui.Path(e.File)
	}
	return fmt.Sprintf("%s (for %s)", ui.Path(e.File), ui.Path(e.Project))
}

// keepUnsafe holds back what has turned out wrong, now that the servers have their names and files.
func (p *planner) keepUnsafe() {
	for _, server := range p.Servers {
		reason := cmp.Or(p.leak(server), p.unhideable(server), p.projectConflict(server))
		for _, e := range server.Sources {
			p.keep(e, reason)
			for _, other := range p.overriders(e) {
				if e.Name != server.Name && !p.KeepNames {
					p.keep(e, fmt.Sprintf("another server has its name in mcpmux, and under a new one %s would not override it", p.where(other)))
				}
			}
		}
	}
}

// overriders returns the project entries with which a client overrides its user-level entry e.
func (p *planner) overriders(e *clients.Entry) []*clients.Entry {
	return slices.DeleteFunc(slices.Clone(p.entries), func(other *clients.Entry) bool {
		return e.Project != "" || other.Project == "" || other.Client != e.Client || other.Name != e.Name
	})
}

// shadowed reports whether, under this name, a user-level entry would give way to a project's server that its client never had.
func (p *planner) shadowed(e *clients.Entry, name string) bool {
	if e.Project != "" || !e.Client.KnowsProjects() {
		return false
	}
	for project, entry := range p.inProjectFiles(name) {
		overridden := slices.ContainsFunc(p.overriders(e), func(other *clients.Entry) bool { return other.Project == project })
		if !overridden && definition(specOf(entry)) != definition(e.Spec) {
			return true
		}
	}
	return false
}

// inProjectFiles yields the known projects whose files have a server of this name.
func (p *planner) inProjectFiles(name string) iter.Seq2[string, *config.Entry] {
	return func(yield func(string, *config.Entry) bool) {
		for _, project := range p.projects {
			if file := p.target(project).file; file != nil && file.Server(name) != nil && !yield(project, file.Server(name)) {
				return
			}
		}
	}
}

func (p *planner) fromTracked(server *Server) bool {
	return slices.ContainsFunc(server.Sources, func(e *clients.Entry) bool { return p.exposure(e.File) == configfile.Tracked })
}

func (s *Server) hasSecrets() bool { return s.Existing == nil && s.Spec.HasSecrets() }

// hidesFromGit reports whether a project's file is new, and holds nothing that was in git before.
func (p *planner) hidesFromGit(project string) bool {
	doc := p.target(project).doc
	return !doc.Original.Exists && p.exposure(doc.Path) == configfile.Untracked &&
		!slices.ContainsFunc(p.Servers, func(s *Server) bool { return s.Project == project && p.fromTracked(s) })
}

func (p *planner) leak(server *Server) string {
	inSameRepository := slices.ContainsFunc(server.Sources, func(e *clients.Entry) bool {
		return p.exposure(e.File) == configfile.Tracked && configfile.Checkout(edit.Resolve(e.File)) == configfile.Checkout(edit.Resolve(server.File))
	})
	switch {
	case server.Existing != nil || p.exposure(server.File) == configfile.Private || p.hidesFromGit(server.Project) || inSameRepository:
		return ""
	case server.hasSecrets():
		return fmt.Sprintf("it holds values that may be secret, and git would pick up %s; write them as ${VARIABLE}, or have git ignore that file", ui.Path(server.File))
	case !p.Tracked:
		// Not every secret looks like one.
		return fmt.Sprintf("git would pick up %s; have git ignore it, or allow that with --tracked", ui.Path(server.File))
	}
	return ""
}

func (p *planner) unhideable(server *Server) string {
	for _, client := range clients.All {
		if home := p.userScope(client); p.gateway(home) != nil && p.hides(client, server) && p.locked(home) != "" {
			return fmt.Sprintf("%s must not gain it, but %s", client.Name, p.locked(home))
		}
	}
	return ""
}

func (p *planner) projectConflict(server *Server) string {
	if server.Project == "" {
		return ""
	}
	if server.Existing != nil && !edit.Equal(p.entryText(server), p.existingText(server)) {
		return ui.Path(server.File) + " has it already, with other settings"
	}
	for _, other := range p.Servers {
		if other.Project != "" && other.Project != server.Project && clients.Within(server.Project, other.Project) && !p.target(server.Project).doc.Original.Exists {
			return fmt.Sprintf("a %s in its project would hide %s", config.ProjectFileName, ui.Path(other.File))
		}
	}
	userLevel := slices.DeleteFunc(p.known(""), func(s *Server) bool { return s.Name != server.Name })
	for _, client := range clients.All {
		own := server.from(client)
		relies := len(userLevel) > 0 && (userLevel[0].from(client) || userLevel[0].Existing != nil && p.connected(client))
		switch {
		case own && !p.KeepNames && p.excludes(client, server):
			return fmt.Sprintf("a different server has that name in mcpmux, and is kept from %s", client.Name)
		case !own && relies && p.replaces(server.Sources[0], client, definition(userLevel[0].Spec)):
			return fmt.Sprintf("in this project it would replace %s's server of that name", client.Name)
		}
	}
	return ""
}
