package router

import (
	"fmt"
	"hash/maphash"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
)

// source is what one server adds to a session's lists: its catalog, less what filters and pins withhold.
type source struct {
	server plan.Server
	uris   uriMap
	// catalog is nil if none is known.
	catalog *catalog.Catalog
	// unapproved holds the tools that differ from their pins, and "" if the instructions do.
	unapproved map[string]bool
	pinFault   error
	// marks differ whenever what it adds to a list does, and are 0 if it adds nothing.
	marks [len(catalog.Kinds)]uint64
}

var markSeed = maphash.MakeSeed()

func (s *Shared) newSource(server plan.Server, offered *catalog.Catalog, uris uriMap) source {
	src := source{server: server, uris: uris, catalog: offered}
	if offered == nil {
		return src
	}
	var selection string
	if server.Pin {
		var changes []pins.Change
		changes, selection, src.pinFault = s.Pins.Check(PinsOf(server, offered))
		src.unapproved = map[string]bool{}
		for _, change := range changes {
			src.unapproved[change.Tool] = true
		}
		selection += fmt.Sprint(len(changes))
		if len(changes) == 0 {
			selection = ""
		}
	}
	if filter := server.Tools; filter.Include != nil || filter.Exclude != nil {
		selection += fmt.Sprintf("%t%q%q", filter.Include == nil, filter.Include, filter.Exclude)
	}
	type mark struct {
		server, scheme, digest, selection string
		maxNameLength                     int
		tasks                             call.TaskForm
	}
	for kind, list := range offered.Lists {
		m := mark{server: server.Name, scheme: uris.scheme, digest: list.Digest, maxNameLength: server.MaxNameLength}
		if catalog.Kind(kind) == catalog.Tools {
			m.selection, m.tasks = selection, offered.Tasks
		}
		if list.Digest != "" {
			src.marks[kind] = maphash.Comparable(markSeed, m)
		}
	}
	return src
}

// PinsOf returns what the pins of a server are kept under, and what they are compared with.
func PinsOf(server plan.Server, offered *catalog.Catalog) (pins.Key, pins.Offer) {
	offer := pins.Offer{Instructions: offered.Instructions, Project: server.Launch.Root}
	for _, tool := range offered.Lists[catalog.Tools].Items {
		offer.Tools = append(offer.Tools, pins.Definition{Name: tool.Key, JSON: tool.JSON})
	}
	return pins.Key{File: server.File, Server: server.Name}, offer
}

func (s source) items(kind catalog.Kind) []catalog.Item {
	if s.catalog == nil {
		return nil
	}
	return s.catalog.Lists[kind].Items
}

func (s source) instructions() string {
	if s.catalog == nil || s.unapproved[""] {
		return ""
	}
	return s.catalog.Instructions
}

// hides says why no client gets a tool, or "".
func (s source) hides(tool string) string {
	switch {
	case !s.server.Tools.Allows(tool):
		return "includeTools or excludeTools hides it"
	case s.unapproved[tool]:
		return "it is new or has changed since it was pinned; run mcpctl approve " + s.server.Name
	}
	return ""
}

// withholds says why this client does not get a listed tool, or "".
func (s source) withholds(tool catalog.Item, tasks call.TaskForm) string {
	if reason := s.hides(tool.Key); reason != "" {
		return reason
	}
	if (tasks != call.CoreTasks || s.catalog.Tasks != call.CoreTasks) && s.catalog.Tasks != call.ExtensionTasks && tool.NeedsTask {
		return "it runs only as a task of revision 2025-11-25, which client and server must both speak"
	}
	return ""
}

// refuses says why this client may not call a tool, listed or not, or "".
func (s source) refuses(tool string, client *call.Client) string {
	if s.catalog == nil {
		return s.hides(tool)
	}
	if item, listed := s.catalog.Lists[catalog.Tools].Find(tool); listed {
		return s.withholds(item, client.Tasks)
	}
	if s.server.Pin {
		return "the server is pinned, and does not list it"
	}
	return s.hides(tool)
}
