package view

import (
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
)

// Source is what one server adds to a view: its catalog, less what filters and pins withhold. It is immutable.
type Source struct {
	// Entry is a pointer, since each session holds several sources for each of its servers.
	Entry *plan.Server
	// Catalog is nil if none is known.
	Catalog *catalog.Catalog

	// unapproved holds the tools and skills that differ from their pins, and "" if the instructions do.
	unapproved map[string]bool
	pinFault   error
	// ownNames gives the tools and prompts by the names that they would have in a list of their own.
	ownNames func() map[mergedName]string
	// versions differ whenever what it adds to a list does, and are 0 if it adds nothing.
	versions [len(catalog.Kinds)]uint64
}

type mergedName struct {
	kind catalog.Kind
	name string
}

var versionSeed = maphash.MakeSeed()

// NewSource compares a pinned server's catalog with its pins.
func NewSource(entry *plan.Server, listed *catalog.Catalog, store *pins.Store) Source {
	src := Source{Entry: entry, Catalog: listed}
	if listed == nil {
		return src
	}
	src.ownNames = sync.OnceValue(src.nameAll)
	var selection string
	if entry.Pin {
		changes, digest, err := store.Check(src.Pins())
		src.unapproved, src.pinFault = map[string]bool{}, err
		for _, change := range changes {
			src.unapproved[change.Tool], selection = true, digest
		}
	}
	if filter := entry.Tools; filter.Include != nil || filter.Exclude != nil {
		selection += fmt.Sprintf("%t%q%q", filter.Include == nil, filter.Include, filter.Exclude)
	}
	type version struct {
		server, digest, selection string
		maxNameLength             int
		tasks                     call.TaskForm
	}
	for kind, list := range listed.Lists {
		v := version{server: entry.Name, digest: list.Digest, maxNameLength: entry.MaxNameLength}
		if kind == int(catalog.Tools) || kind == int(catalog.Skills) {
			v.selection, v.tasks = selection, listed.Tasks
		}
		if list.Digest != "" {
			src.versions[kind] = maphash.Comparable(versionSeed, v)
		}
	}
	return src
}

// Pins returns what the server's pins are kept under, and what they are compared with. It needs a catalog.
func (s Source) Pins() (pins.Key, pins.Listing) {
	listing := pins.Listing{Instructions: s.Catalog.Instructions}
	if s.Entry.Launch != nil {
		listing.Project = s.Entry.Launch.Root
	}
	for _, tool := range s.Items(catalog.Tools) {
		listing.Tools = append(listing.Tools, pins.Definition{Name: tool.Key, JSON: tool.JSON})
	}
	for _, skill := range s.Items(catalog.Skills) {
		listing.Tools = append(listing.Tools, pins.Definition{Name: skillPin + skill.Key, JSON: skill.JSON})
	}
	return pins.Key{File: s.Entry.File, Server: s.Entry.Name}, listing
}

// Items returns one of the server's lists, with what is withheld.
func (s Source) Items(kind catalog.Kind) []catalog.Item {
	if s.Catalog == nil {
		return nil
	}
	return s.Catalog.Lists[kind].Items
}

// Instructions are the server's, unless they have changed since they were pinned.
func (s Source) Instructions() string {
	if s.Catalog == nil || s.unapproved[""] {
		return ""
	}
	return s.Catalog.Instructions
}

// NeedsApproval reports whether anything differs from its pin.
func (s Source) NeedsApproval() bool { return len(s.unapproved) > 0 }

// ApproveCommand is what approves that.
func (s Source) ApproveCommand() string { return "mcpctl approve " + s.Entry.ShellName() }

// hides says why no client gets a tool, or "".
func (s Source) hides(tool string) string {
	switch {
	case !s.Entry.Tools.Allows(tool):
		return "includeTools or excludeTools hides it"
	case s.unapproved[tool]:
		return s.unapprovedReason()
	}
	return ""
}

func (s Source) unapprovedReason() string {
	return "it is new or has changed since it was pinned; run " + s.ApproveCommand()
}

// Withholds says why a client with that form of tasks does not get a listed tool, or "".
func (s Source) Withholds(tool catalog.Item, tasks call.TaskForm) string {
	if reason := s.hides(tool.Key); reason != "" {
		return reason
	}
	if tool.NeedsTask && (tasks != call.CoreTasks || s.Catalog.Tasks != call.CoreTasks) && s.Catalog.Tasks != call.ExtensionTasks {
		return "it runs only as a task of revision 2025-11-25, which client and server must both speak"
	}
	return ""
}

// Refuses says why such a client may not call a tool, listed or not, or "".
func (s Source) Refuses(tool string, tasks call.TaskForm) string {
	if s.Catalog == nil {
		return s.hides(tool)
	}
	if item, listed := s.Catalog.Lists[catalog.Tools].Find(tool); listed {
		return s.Withholds(item, tasks)
	}
	if s.Entry.Pin {
		return "the server is pinned, and does not list it"
	}
	return s.hides(tool)
}

// OwnName returns the server's name for the tool, prompt or event that a merged list would call so.
func (s Source) OwnName(kind catalog.Kind, merged string) (own string, found bool) {
	if s.ownNames != nil {
		own, found = s.ownNames()[mergedName{kind, merged}]
	}
	return own, found
}

func (s Source) nameAll() map[mergedName]string {
	all := map[mergedName]string{}
	for _, kind := range []catalog.Kind{catalog.Tools, catalog.Prompts, catalog.Events} {
		for n, name := range assign(s.proposals(kind)) {
			all[mergedName{kind, name}] = s.Items(kind)[n].Key
		}
	}
	return all
}

func (s Source) proposals(kind catalog.Kind) (proposals []proposal) {
	for _, item := range s.Items(kind) {
		proposals = append(proposals, proposeName(s.Entry.Name, item.Key, s.Entry.MaxNameLength))
	}
	return proposals
}

// Check returns the number of tools that such a client gets, and all about the lists that deserves a look.
func (s Source) Check(tasks call.TaskForm) (tools int, warnings []string) {
	if s.Catalog == nil {
		return 0, nil
	}
	var names []string
	for _, tool := range s.Items(catalog.Tools) {
		names = append(names, tool.Key)
		if reason := s.Withholds(tool, tasks); reason == "" {
			tools++
		} else if s.Entry.Tools.Allows(tool.Key) {
			warnings = append(warnings, fmt.Sprintf("tool %q is withheld: %s", tool.Key, reason))
		}
	}
	for _, pattern := range s.Entry.Tools.Unmatched(names) {
		warnings = append(warnings, fmt.Sprintf("the tool pattern %q matches nothing", pattern))
	}
	if s.unapproved[""] {
		warnings = append(warnings, "its instructions have changed since they were pinned; run "+s.ApproveCommand())
	}
	for _, skill := range s.Items(catalog.Skills) {
		if s.unapproved[skillPin+skill.Key] {
			warnings = append(warnings, fmt.Sprintf("skill %q is withheld: %s", skill.Key, s.unapprovedReason()))
		}
	}
	warnings = append(warnings, s.extensionWarnings()...)
	if s.pinFault != nil {
		warnings = append(warnings, s.pinFault.Error())
	}
	return tools, warnings
}
