// Package importer decides which of the clients' servers move into mcpmux, how, and
// what that changes in which file. It writes nothing: package journal carries out its plan.
package importer

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/journal"
	"github.com/mcpmux/mcpmux/internal/config"
)

// Options say what to import, and where to.
type Options struct {
	Machine    clients.Machine
	ConfigFile string
	Shim       clients.Program
	Clients    []*clients.Client
	// KeepNames gives each server a --passthrough entry of its own.
	KeepNames bool
	// Tracked allows changes to files that git tracks.
	Tracked bool
	// Logins moves remote servers that will need a new login too.
	Logins bool
}

// Server is an entry of mcpmux, and the clients' entries that it replaces.
type Server struct {
	Name string
	File string
	// Project is empty for the user config.
	Project string
	// Spec is what is written, and Why the reason for its mode.
	Spec    configfile.Spec
	Why     string
	Sources []*clients.Entry
	// Existing is the entry that mcpmux has already, if any.
	Existing *config.Entry
	// Variant says that its own name was taken by a different server.
	Variant bool
}

// Stay is an entry that does not move.
type Stay struct {
	Entry  *clients.Entry
	Reason string
}

// Approval names the entries that import wrote into a project file.
type Approval struct {
	File  *config.File
	Names []string
}

// Plan is all that an import would do.
type Plan struct {
	Servers []*Server
	Stays   []Stay
	// Notes are the effects that the user has to know of.
	Notes []string
	// Faults are the clients' files that could not be read.
	Faults []error
	// Changes put a server into mcpmux before they take it from a client.
	Changes   []*journal.Change
	Approvals []Approval
}

// A target is a config file of mcpmux.
type target struct {
	doc  *edit.File
	file *config.File
	err  error
}

type planner struct {
	Options
	Plan
	scopes   []*clients.Scope
	projects []string
	entries  []*clients.Entry
	// stays holds the reason of each entry that does not move.
	stays    map[*clients.Entry]string
	targets  map[string]*target
	exposure func(path string) configfile.Exposure
}

func newPlanner(ctx context.Context, options Options) *planner {
	exposures := map[string]configfile.Exposure{}
	scopes := options.Machine.Scopes()
	return &planner{
		Options: options, scopes: scopes, projects: options.Machine.Projects(scopes),
		stays: map[*clients.Entry]string{}, targets: map[string]*target{},
		exposure: func(path string) configfile.Exposure {
			if _, known := exposures[path]; !known {
				exposures[path] = configfile.InGit(ctx, path)
			}
			return exposures[path]
		},
	}
}

// Import plans to move the servers of the chosen clients.
func Import(ctx context.Context, options Options) (*Plan, error) {
	p := newPlanner(ctx, options)
	if err := p.target("").err; err != nil {
		return nil, err
	}
	for _, scope := range p.scopes {
		chosen := slices.Contains(p.Clients, scope.Client)
		if chosen && scope.Err != nil && (scope.Project == "" || scope.Current) {
			p.Faults = append(p.Faults, scope.Err)
		}
		// A client that is connected already is affected by what others bring in.
		if chosen || p.connected(scope.Client) {
			p.entries = append(p.entries, p.Machine.Entries(scope, p.scopes)...)
		}
	}
	for _, e := range p.entries {
		p.keep(e, p.obstacle(ctx, e))
	}
	// One entry that stays can hold back others, which can free a name for a third.
	for settled := -1; settled != len(p.stays); {
		settled = len(p.stays)
		if p.keepTogether(); settled == len(p.stays) {
			p.merge()
			p.keepUnsafe()
		}
	}
	for _, e := range p.entries {
		if reason := p.stays[e]; reason != "" && slices.Contains(p.Clients, e.Client) {
			p.Stays = append(p.Stays, Stay{e, reason})
		}
	}
	if err := p.writeServers(ctx); err != nil {
		return nil, err
	}
	for _, client := range clients.All {
		p.wire(client)
	}
	p.noteEffects()
	return &p.Plan, p.rehearse()
}

// keep gives an entry its first reason to stay. An empty one is none.
func (p *planner) keep(e *clients.Entry, reason string) {
	if reason != "" && p.stays[e] == "" {
		p.stays[e] = reason
	}
}

func (p *planner) moving(e *clients.Entry) bool { return p.stays[e] == "" }

func (p *planner) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, text) {
		p.Notes = append(p.Notes, text)
	}
}

func (p *planner) targetFile(project string) string {
	if project == "" {
		return p.ConfigFile
	}
	return filepath.Join(project, config.ProjectFileName)
}

func (p *planner) target(project string) *target {
	if p.targets[project] == nil {
		t := &target{}
		if t.doc, t.err = edit.Open(p.targetFile(project)); t.err == nil {
			t.file, t.err = configfile.Read(t.doc)
		}
		p.targets[project] = t
	}
	return p.targets[project]
}

// change returns the change of a file, which two clients may share through a link.
func (p *planner) change(file string) *journal.Change {
	i := slices.IndexFunc(p.Changes, func(c *journal.Change) bool { return edit.Resolve(c.File) == edit.Resolve(file) })
	if i < 0 {
		i, p.Changes = len(p.Changes), append(p.Changes, &journal.Change{File: file})
	}
	return p.Changes[i]
}

func (p *planner) set(doc *edit.File, path []string, value jsontext.Value) {
	if before := doc.Get(path...); !edit.Equal(before, value) {
		change := p.change(doc.Path)
		change.Edits = slices.DeleteFunc(change.Edits, func(e journal.Edit) bool { return slices.Equal(e.Path, path) })
		change.Edits = append(change.Edits, journal.Edit{Path: path, Before: before, After: value})
	}
}

// rehearse makes the changes in memory, which shows that they can be made and what is to be approved.
func (p *planner) rehearse() error {
	for _, change := range p.Changes {
		if err := change.Prepare(); err != nil {
			return err
		}
	}
	for _, server := range p.Servers {
		if server.Project == "" {
			continue
		}
		i := slices.IndexFunc(p.Approvals, func(a Approval) bool { return a.File.Path == server.File })
		if i < 0 {
			file := p.target(server.Project).file
			if at := slices.IndexFunc(p.Changes, func(c *journal.Change) bool { return c.File == server.File }); at >= 0 {
				file = config.Parse(server.File, p.Changes[at].After.Content)
			}
			i, p.Approvals = len(p.Approvals), append(p.Approvals, Approval{File: file})
		}
		p.Approvals[i].Names = append(p.Approvals[i].Names, server.Name)
	}
	return nil
}
