package view

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/mcpmux/mcpmux/daemon/internal/builtin"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/search"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Listing is one merged list, ready as bytes, and the table that routes its
// names. It is immutable, so sessions that see the same list share one.
type Listing struct {
	JSON  jsonrpc.Raw
	Items []Item
	// Targets has the withheld names too, which their server's queue refuses with the reason.
	Targets map[string]Target
	Index   func() *search.Index
}

// Target is a tool, prompt or resource under its server's own name for it.
type Target struct{ Server, Key string }

// Item is one that is listed.
type Item struct {
	Target
	// Name and JSON are as the client sees them.
	Name string
	JSON jsonrpc.Raw
}

// listingKey holds all that a listing depends on.
type listingKey struct {
	Selection
	kind    catalog.Kind
	version uint64
}

// listingCache finds a listing that another view holds. It keeps none alive.
type listingCache struct {
	mu    sync.Mutex
	known map[listingKey]weak.Pointer[Listing]
}

var listings = listingCache{known: map[listingKey]weak.Pointer[Listing]{}}

func (c *listingCache) get(v *View, kind catalog.Kind) *Listing {
	key := listingKey{Selection{Passthrough: v.Passthrough}, kind, v.Versions[kind]}
	if kind == catalog.Tools {
		key.Selection = v.Selection
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.known[key].Value(); l != nil {
		return l
	}
	l := newListing(v, kind)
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

func newListing(v *View, kind catalog.Kind) *Listing {
	l := &Listing{Targets: map[string]Target{}}
	names := v.names(kind)
	for n, src := range v.Sources {
		for _, item := range src.Items(kind) {
			listed := Item{Target: Target{src.Entry.Name, item.Key}, Name: names[0]}
			l.Targets[listed.Name], names = listed.Target, names[1:]
			if withheld := kind == catalog.Tools && src.Withholds(item, v.Tasks) != "" || kind == catalog.Skills && src.unapproved[skillPin+item.Key]; !withheld {
				listed.JSON = v.expose(kind, n, item, listed.Name)
				l.Items = append(l.Items, listed)
			}
		}
	}
	if kind == catalog.Tools && !v.Passthrough {
		l.addAppNames()
		l.addBuiltin(builtin.Status)
		if v.Tenant {
			l.addBuiltin(builtin.Tenant)
		}
	}
	l.seal()
	return l
}

// names covers withheld items too, so that a filter or an approval renames nothing.
func (v *View) names(kind catalog.Kind) (names []string) {
	var proposals []proposal
	for n, src := range v.Sources {
		if !v.Passthrough && kind.IsNamed() {
			proposals = append(proposals, src.proposals(kind)...)
			continue
		}
		for _, item := range src.Items(kind) {
			names = append(names, v.URIs[n].expose(item.Key))
		}
	}
	return append(names, assign(proposals)...)
}

func (v *View) expose(kind catalog.Kind, source int, item catalog.Item, name string) jsonrpc.Raw {
	definition := item.JSON.Object()
	if schema := definition.Get("outputSchema"); v.ObjectOutputOnly && schema != "" && schema.Get("type").Text() != "object" {
		definition = definition.Without("outputSchema")
	}
	if v.Passthrough {
		return definition.Raw()
	}
	if kind == catalog.Skills {
		// Its frontmatter must stay that of its file.
		return v.URIs[source].exposeFiles(definition).Raw()
	}
	labelled := "description"
	if !kind.IsNamed() {
		labelled = "name"
	}
	label := jsonrpc.String("[" + v.Sources[source].Entry.Name + "] ")
	return definition.With(kind.Terms().Key, jsonrpc.String(name)).Edit(func(text jsonrpc.Raw) jsonrpc.Raw {
		if !text.IsString() {
			return ""
		}
		return label[:len(label)-1] + text[1:]
	}, labelled).Edit(v.URIs[source].exposeMeta, "_meta").Raw()
}

// addAppNames lets the page of an app call its server's tools by the names
// written into it, where only one server with an app has that name.
func (l *Listing) addAppNames() {
	hasApp := map[string]bool{}
	for _, item := range l.Items {
		if strings.Contains(string(item.JSON), appScheme) && strings.Contains(string(item.JSON.Get("_meta")), appScheme) {
			hasApp[item.Server] = true
		}
	}
	owners := map[string][]Target{}
	for _, item := range l.Items {
		if hasApp[item.Server] {
			owners[item.Key] = append(owners[item.Key], item.Target)
		}
	}
	for name, targets := range owners {
		if _, taken := l.Targets[name]; !taken && len(targets) == 1 {
			l.Targets[name] = targets[0]
		}
	}
}

func (l *Listing) addBuiltin(name string) {
	l.Items = append(l.Items, Item{Name: name, JSON: builtin.Definitions[name]})
}

// seal joins the items, and makes each a part of the whole so that the bytes are held once.
func (l *Listing) seal() {
	items, definitions := slices.Clip(l.Items), make([]jsonrpc.Raw, len(l.Items))
	for n, item := range items {
		definitions[n] = item.JSON
	}
	l.JSON = jsonrpc.Array(definitions)
	for n, at := 0, 1; n < len(items); n++ {
		items[n].JSON = l.JSON[at : at+len(definitions[n])]
		at += len(definitions[n]) + 1
	}
	l.Index = sync.OnceValue(func() *search.Index {
		documents := make([]search.Document, len(items))
		for n, item := range items {
			documents[n] = search.Document{Server: item.Server, Name: item.Name, Definition: item.JSON}
		}
		return search.New(documents)
	})
}
