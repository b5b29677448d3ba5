package importer

import (
	"slices"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
)

type claudeProject struct {
	*clients.ClaudeProject
	err error
}

func (p *importer) readClaudeProject(dir string) claudeProject {
	user := p.scopes[slices.IndexFunc(p.scopes, func(s *clients.Scope) bool { return s.Client == clients.ClaudeCode })]
	project, err := p.Machine.ClaudeProject(user, dir)
	return claudeProject{project, err}
}

func (p *importer) inLinkedWorktree(e *clients.Entry) bool {
	if e.Client != clients.ClaudeCode || e.Agent != "" || !e.InProjectFile() || configfile.Checkout(e.Project) != e.Project {
		return false
	}
	project := p.claudeProject(e.Project)
	return project.err == nil && project.Local.Project != e.Project
}

// override plans one for an entry of a .mcp.json that must not change, or says why the entry stays outside.
func (p *importer) override(e *clients.Entry, program clients.Program, locked string) (reason string) {
	project := p.claudeProject(e.Project)
	if project.err != nil {
		return locked
	}
	local, override := project.Local, program.Override(e)
	if err := project.Followable(e); err != nil {
		return err.Error()
	}
	key := [2]string{local.Project, e.Name}
	if local.Project != e.Project {
		// An override applies in the whole repository, so only the file at its top can have one.
		if p.followed[key] {
			return ""
		}
		return locked
	}
	existing := local.Entry(e.Name)
	if existing != nil && !existing.Follows() {
		return "the entry of that name in Claude Code's local scope takes its place"
	}
	if p.refusal(local, e.Name, override) != "" {
		return locked
	}
	if p.followed[key] = true; existing != nil && edit.Equal(existing.Raw, override) {
		p.Already++
		return ""
	}
	p.set(local.Doc, local.At(e.Name), override)
	p.move(e, Override, local.File)
	return ""
}

// remove takes out an override that nothing needs, which leaves the name to its client again.
func (p *importer) remove(e *clients.Entry, why string) {
	if p.refusal(e.Scope, e.Name, nil) == "" {
		p.set(e.Doc, e.At(e.Name), nil)
		p.Moves = append(p.Moves, Move{Entry: e, Action: Remove, File: e.File, Why: why})
	}
}
