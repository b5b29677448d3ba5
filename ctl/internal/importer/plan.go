// Package importer decides what happens to each of the clients' entries, and what that
// changes in which file. It writes nothing: package journal carries out its plan.
package importer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/journal"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
)

// Options say which clients to change, and how.
type Options struct {
	Machine    clients.Machine
	ConfigFile string
	Shim       clients.Program
	Clients    []*clients.Client
	// Tracked allows changes to files that git tracks.
	Tracked bool
	// Merge makes Import move entries into the user config, where nothing depends on their names.
	Merge bool
	// Only is the --only that Connect gives the gateway's entry. Without it an entry keeps the one that it has.
	Only []string
}

// Action is what an import does with an entry.
type Action string

// The actions.
const (
	// Wrap puts the shim before the entry's command.
	Wrap Action = "wrap"
	// Override leaves a tracked entry as it is, and has a private one follow it.
	Override Action = "override"
	// FollowPlugin leaves a plugin as it is, and has an entry of the user's follow its server.
	FollowPlugin Action = "follow"
	// Merge moves the entry into the user config.
	Merge Action = "merge"
	// Repair points an entry whose shim is gone at this one.
	Repair Action = "repair"
	// Remove takes out an override that has nothing to follow any more.
	Remove Action = "remove"
)

// Move is an entry that changes.
type Move struct {
	Entry  *clients.Entry
	Action Action
	// File is the one in which the result is written.
	File string
	// Mode is how far the server will be shared, and Why the reason for that. Without a mode, Why is that for the action.
	Mode config.Mode
	Why  string
}

// Stay is an entry that stays outside mcpmux.
type Stay struct {
	Entry  *clients.Entry
	Reason string
}

// Plan is all that a command would do.
type Plan struct {
	Moves []Move
	Stays []Stay
	// Already counts the entries that go through mcpmux as they are.
	Already int
	// Notes are the effects that the user has to know of.
	Notes []string
	// Faults are the clients' files that could not be read.
	Faults []error
	// Changes put a server into mcpmux before they take it from a client.
	Changes []*journal.Change
}

// Imported counts the servers that the plan puts behind mcpmux.
func (p *Plan) Imported() (servers int) {
	for _, move := range p.Moves {
		if move.Mode != "" {
			servers++
		}
	}
	return servers
}

// Entries returns those that the plan wraps in place.
func (p *Plan) Entries() (entries []*clients.Entry) {
	for _, move := range p.Moves {
		if move.Action == Wrap {
			entries = append(entries, move.Entry)
		}
	}
	return entries
}

type planner struct {
	Options
	Plan
	scopes   []*clients.Scope
	projects []string

	// userDoc and userConfig are mcpmux's user config. If userErr says why that cannot be read, it has no servers.
	userDoc    *edit.File
	userConfig *config.File
	userErr    error

	exposure      func(path string) configfile.Exposure
	irreplaceable func(path string) string
	// realPath tells which files are one, as two clients may share a file through a link.
	realPath     func(path string) string
	commandRules func(*clients.Client) clients.CommandRules
	changes      map[string]*journal.Change
	// edited holds the entries that have been given a new value, and noted the notes.
	edited map[place]bool
	noted  map[string]bool
}

// A place is an entry's real file and its path in that.
type place struct{ file, path string }

func newPlanner(ctx context.Context, options Options) *planner {
	scopes := options.Machine.Scopes()
	p := &planner{
		Options: options, scopes: scopes, projects: options.Machine.Projects(scopes),
		exposure: remember(func(path string) configfile.Exposure { return configfile.InGit(ctx, path) }), realPath: remember(edit.Resolve),
		irreplaceable: remember(edit.Irreplaceable), changes: map[string]*journal.Change{}, edited: map[place]bool{}, noted: map[string]bool{},
	}
	p.commandRules = remember(func(client *clients.Client) clients.CommandRules { return p.Machine.CommandRules(client, p.projects) })
	if p.userDoc, p.userErr = edit.Open(p.ConfigFile); p.userErr == nil {
		p.userConfig, p.userErr = configfile.Read(p.userDoc)
	}
	if p.userErr != nil {
		p.userConfig = &config.File{}
	}
	return p
}

func remember[K comparable, V any](find func(K) V) func(K) V {
	found := map[K]V{}
	return func(key K) V {
		if _, known := found[key]; !known {
			found[key] = find(key)
		}
		return found[key]
	}
}

func (p *planner) chosen(scope *clients.Scope) bool { return slices.Contains(p.Clients, scope.Client) }

func (p *planner) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !p.noted[text] {
		p.noted[text], p.Notes = true, append(p.Notes, text)
	}
}

// locked says why a file cannot be changed.
func (p *planner) locked(doc *edit.File) string {
	switch {
	case doc.Original.ReadOnly():
		return ui.Path(doc.Path) + " is read-only"
	case p.irreplaceable(doc.Path) != "":
		return ui.Path(doc.Path) + " " + p.irreplaceable(doc.Path)
	case !p.Tracked && p.exposure(doc.Path) == configfile.Tracked:
		return fmt.Sprintf("git tracks %s; --tracked allows changing it", ui.Path(doc.Path))
	}
	return ""
}

// refusal says why an entry of a client cannot be given that value.
func (p *planner) refusal(scope *clients.Scope, name string, value jsontext.Value) string {
	if scope.Err != nil {
		return scope.Err.Error()
	}
	if p.realPath(scope.File) == p.realPath(p.ConfigFile) {
		return "its file is mcpmux's own config, through a link"
	}
	if err := scope.Doc.Check(scope.At(name), value); err != nil {
		return ui.Path(scope.File) + ": " + err.Error()
	}
	return p.locked(scope.Doc)
}

func (p *planner) placeOf(file string, path []string) place {
	return place{p.realPath(file), strings.Join(path, "\x00")}
}

// set plans an edit, unless the entry has that value or has been given another.
func (p *planner) set(doc *edit.File, path []string, value jsontext.Value) {
	at, before := p.placeOf(doc.Path, path), doc.Get(path...)
	if p.edited[at] || edit.Equal(before, value) {
		return
	}
	if p.edited[at] = true; p.changes[at.file] == nil {
		p.changes[at.file] = &journal.Change{File: doc.Path}
		p.Changes = append(p.Changes, p.changes[at.file])
	}
	p.changes[at.file].Edits = append(p.changes[at.file].Edits, journal.Edit{Path: path, Before: before, After: value})
}

// rehearse makes the changes in memory, which shows that they can be made.
func (p *planner) rehearse() (*Plan, error) {
	plan := p.Plan
	for _, change := range plan.Changes {
		if err := change.Prepare(); err != nil {
			return nil, err
		}
	}
	return &plan, nil
}
