package router

import (
	"runtime"
	"strings"
	"sync"
	"weak"

	"github.com/mcpmux/mcpmux/daemon/internal/builtin"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/search"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// listing is one merged list, ready as bytes, and the table that routes its
// names. It is immutable, so sessions that see the same list share one.
type listing struct {
	key     listingKey
	json    jsonrpc.Raw
	entries []entry
	targets map[string]target
	// withheld holds the reason for each name that is not listed.
	withheld map[string]string
	index    func() *search.Index
}

type entry struct {
	target
	exposed string
	json    jsonrpc.Raw
}

// listingKey holds all that a listing depends on.
type listingKey struct {
	kind                     catalog.Kind
	mark                     uint64
	merged, objectOutputOnly bool
	tenant                   bool
	tasks                    call.TaskForm
}

// listing returns a list as this client gets it. The lock is held.
func (r *Router) listing(kind catalog.Kind, client *call.Client) *listing {
	key := listingKey{kind: kind, mark: r.marks[kind], merged: r.merges()}
	if kind == catalog.Tools {
		key.tasks, key.objectOutputOnly, key.tenant = client.Tasks, client.ObjectOutputOnly, r.plan.Tenant != nil
	}
	if r.listings[kind] == nil || r.listings[kind].key != key {
		r.listings[kind] = r.shared.listings.get(key, r.sources())
	}
	return r.listings[kind]
}

// sources returns what each route adds. The lock is held.
func (r *Router) sources() []source {
	sources := make([]source, len(r.routes))
	for n, rt := range r.routes {
		sources[n] = rt.source
	}
	return sources
}

// listingCache finds a listing that another session holds. It keeps none alive.
type listingCache struct {
	mu    sync.Mutex
	known map[listingKey]weak.Pointer[listing]
}

func (c *listingCache) get(key listingKey, sources []source) *listing {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.known[key].Value(); l != nil {
		return l
	}
	if c.known == nil {
		c.known = map[listingKey]weak.Pointer[listing]{}
	}
	l := newListing(key, sources)
	c.known[key] = weak.Make(l)
	runtime.AddCleanup(l, c.forget, key)
	return l
}

func (c *listingCache) forget(key listingKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known[key].Value() == nil {
		delete(c.known, key)
	}
}

func newListing(key listingKey, sources []source) *listing {
	l := &listing{key: key, targets: map[string]target{}, withheld: map[string]string{}}
	names := exposedNames(key, sources)
	for _, src := range sources {
		for _, item := range src.items(key.kind) {
			e := entry{target: target{src.server.Name, item.Key}, exposed: names[0]}
			names = names[1:]
			if key.kind == catalog.Tools {
				if reason := src.withholds(item, key.tasks); reason != "" {
					l.withheld[e.exposed] = reason
					continue
				}
			}
			e.json = expose(key, src, item, e.exposed)
			l.entries, l.targets[e.exposed] = append(l.entries, e), e.target
		}
	}
	if key.kind == catalog.Tools && key.merged {
		l.addAppNames()
		l.addBuiltin(builtin.Status)
		if key.tenant {
			l.addBuiltin(builtin.Tenant)
		}
	}
	l.seal()
	return l
}

// exposedNames names withheld items too, so that a filter or an approval renames nothing.
func exposedNames(key listingKey, sources []source) (names []string) {
	var wishes []wish
	for _, src := range sources {
		for _, item := range src.items(key.kind) {
			switch {
			case !key.merged:
				names = append(names, item.Key)
			case key.kind == catalog.Resources || key.kind == catalog.Templates:
				names = append(names, src.uris.expose(item.Key))
			default:
				wishes = append(wishes, nameWish(src.server.Name, item.Key, src.server.MaxNameLength))
			}
		}
	}
	return append(names, grant(wishes)...)
}

func expose(key listingKey, src source, item catalog.Item, exposed string) jsonrpc.Raw {
	definition := item.JSON.Object()
	if schema := definition.Get("outputSchema"); key.objectOutputOnly && schema != "" && schema.Get("type").Text() != "object" {
		definition = definition.Without("outputSchema")
	}
	if !key.merged {
		return definition.Raw()
	}
	labelled := "description"
	if key.kind == catalog.Resources || key.kind == catalog.Templates {
		labelled = "name"
	}
	label := jsonrpc.String("[" + src.server.Name + "] ")
	return definition.With(key.kind.Terms().Key, jsonrpc.String(exposed)).Edit(func(text jsonrpc.Raw) jsonrpc.Raw {
		if !text.IsString() {
			return ""
		}
		return label[:len(label)-1] + text[1:]
	}, labelled).Edit(src.uris.exposeMeta, "_meta").Raw()
}

// addAppNames lets the page of an app call its server's tools by the names
// written into it, where only one server with an app has that name.
func (l *listing) addAppNames() {
	hasApp := map[string]bool{}
	for _, e := range l.entries {
		if strings.Contains(string(e.json), appScheme) && strings.Contains(string(e.json.Get("_meta")), appScheme) {
			hasApp[e.server] = true
		}
	}
	owners := map[string][]target{}
	for _, e := range l.entries {
		if hasApp[e.server] {
			owners[e.key] = append(owners[e.key], e.target)
		}
	}
	for name, targets := range owners {
		if _, taken := l.targets[name]; !taken && l.withheld[name] == "" && len(targets) == 1 {
			l.targets[name] = targets[0]
		}
	}
}

func (l *listing) addBuiltin(name string) {
	l.entries = append(l.entries, entry{exposed: name, json: builtin.Definitions[name]})
}

// seal joins the entries, and makes each a part of the whole so that the bytes are held once.
func (l *listing) seal() {
	entries := l.entries
	definitions := make([]jsonrpc.Raw, len(entries))
	for n, e := range entries {
		definitions[n] = e.json
	}
	l.json = jsonrpc.Array(definitions)
	for n, at := 0, 1; n < len(entries); n++ {
		entries[n].json = l.json[at : at+len(definitions[n])]
		at += len(definitions[n]) + 1
	}
	l.index = sync.OnceValue(func() *search.Index {
		documents := make([]search.Document, len(entries))
		for n, e := range entries {
			documents[n] = search.Document{Server: e.server, Name: e.exposed, Definition: e.json}
		}
		return search.New(documents)
	})
}
