// Package view is what one session sees of its servers: their names, filters and
// merged lists. A View is immutable, and is built again when a server changes.
package view

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/internal/toolname"
)

// Selection is all that a view depends on, besides its sources.
type Selection struct {
	// Passthrough serves one server under its own names.
	Passthrough bool
	// Search hides the tools behind search_tools and call_tool.
	Search bool
	Tenant bool
	// Tasks is the form that the client could use.
	Tasks call.TaskForm
	// ObjectOutputOnly says that the client rejects a tool whose output is not an object.
	ObjectOutputOnly bool
}

// View is a selection of sources.
type View struct {
	Selection
	// Sources are sorted by name, and URIs are in their order.
	Sources []Source
	URIs    []URIMap
	// Versions differ whenever the content of a list does.
	Versions [len(catalog.Kinds)]uint64

	listings [len(catalog.Kinds)]func() *Listing
}

// Build is cheap: each list is merged on its first use, and only if no other view has the same.
// The session's previous view, if it has one, passes on the lists that have not changed.
func Build(selection Selection, sources []Source, previous *View) *View {
	v := &View{Selection: selection, Sources: sources, URIs: make([]URIMap, len(sources))}
	if !selection.Passthrough {
		v.URIs = uriMaps(sources)
	}
	type part struct {
		version uint64
		uris    URIMap
	}
	if selection.Tenant {
		v.Versions[catalog.Tools] = 1
	}
	for _, kind := range catalog.Kinds {
		for n, src := range sources {
			if src.versions[kind] != 0 {
				v.Versions[kind] ^= maphash.Comparable(versionSeed, part{src.versions[kind], v.URIs[n]})
			}
		}
		if previous != nil && previous.Selection == selection && previous.Versions[kind] == v.Versions[kind] {
			v.listings[kind] = previous.listings[kind]
		} else {
			v.listings[kind] = sync.OnceValue(func() *Listing { return listings.get(v, kind) })
		}
	}
	return v
}

// List returns one merged list.
func (v *View) List(kind catalog.Kind) *Listing { return v.listings[kind]() }

// FindURI returns the server of a URI that is not a web link, and that server's own URI.
func (v *View) FindURI(uri string) (Target, bool) {
	if v.Passthrough && len(v.Sources) > 0 {
		return Target{v.Sources[0].Entry.Name, uri}, true
	}
	scheme, own := splitURI(uri)
	at := slices.Index(v.URIs, URIMap{scheme})
	if at < 0 || strings.HasPrefix(uri, skillScheme) && !v.Sources[at].hasSkillFile(own) {
		if servers, _ := v.SkillSources(uri); len(servers) == 1 {
			return Target{servers[0], uri}, true
		}
	}
	if at >= 0 {
		return Target{v.Sources[at].Entry.Name, own}, true
	}
	return Target{}, false
}

// LikelyServer returns the server that a name which no list has would belong to, by its prefix, or "".
func (v *View) LikelyServer(name string) (server string) {
	for _, src := range v.Sources {
		prefix := toolname.Safe(src.Entry.Name) + toolname.Separator
		// A name of the greatest length may have lost the end of its prefix to a hash.
		if len(name) == src.Entry.MaxNameLength {
			prefix = prefix[:min(len(prefix), len(name)-hashSuffixLength)]
		}
		if strings.HasPrefix(name, prefix) && len(src.Entry.Name) > len(server) {
			server = src.Entry.Name
		}
	}
	return server
}
