// Package catalog holds what servers list, under their own names: it fetches
// their lists, checks them, and stores them for the next cold start.
package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Kind is one of a server's lists.
type Kind int

// The lists.
const (
	Tools Kind = iota
	Prompts
	Resources
	Templates
	Skills
	Events
	kindCount
)

// Kinds are all the lists.
var Kinds = [kindCount]Kind{Tools, Prompts, Resources, Templates, Skills, Events}

// Terms are the protocol's words for a list.
type Terms struct {
	// Method fetches the list, and Member holds it in the result.
	Method, Member string
	// Key is the member that identifies an item.
	Key string
	// Capability is the path to its settings among the capabilities.
	Capability []string
	// Changed is the notification of a change.
	Changed string
}

var terms = [kindCount]Terms{
	Tools:     {call.ListTools, "tools", "name", []string{"tools"}, call.ToolsChanged},
	Prompts:   {call.ListPrompts, "prompts", "name", []string{"prompts"}, call.PromptsChanged},
	Resources: {call.ListResources, "resources", "uri", []string{"resources"}, call.ResourcesChanged},
	Templates: {call.ListTemplates, "resourceTemplates", "uriTemplate", []string{"resources"}, call.ResourcesChanged},
	Skills:    {call.ListSkills, "skills", "uri", []string{"extensions", call.SkillsExtension}, call.ResourcesChanged},
	Events:    {call.ListEvents, "events", "name", []string{"extensions", call.EventsExtension}, call.EventsChanged},
}

// IsNamed reports whether the list's items have names, and not URIs.
func (k Kind) IsNamed() bool { return k.Terms().Key == "name" }

// Terms returns the protocol's words for the list.
func (k Kind) Terms() Terms { return terms[k] }

// Catalog is what one server says about itself, and its lists. It is immutable.
type Catalog struct {
	backend.Handshake
	Lists [kindCount]List
	// Build is the plan.Launch.Build of the server that listed it.
	Build string
}

// List is one list of a server, all pages of it.
type List struct {
	Items []Item
	// Faults say what was left out, and why.
	Faults []string
	// Digest changes when the items do, and is empty if there are none.
	Digest string
	// Refusal is the error of a server that has no such method.
	Refusal jsonrpc.Raw
	// Rest holds the other members of a wrapped server's result.
	Rest jsonrpc.Raw
	// HasApps says that an item names an MCP App to show.
	HasApps bool

	positions map[string]int
}

// Find returns the item with that key.
func (l List) Find(key string) (Item, bool) {
	at, found := l.positions[key]
	if !found {
		return Item{}, false
	}
	return l.Items[at], true
}

// Item is a tool, prompt, resource or template.
type Item struct {
	// Key is its name or URI.
	Key  string
	JSON jsonrpc.Raw
	// NeedsTask marks a tool that can be called only as a task.
	NeedsTask bool
}

// With returns a copy that has another list.
func (c *Catalog) With(kind Kind, list List) *Catalog {
	changed := *c
	changed.Lists[kind] = list
	return &changed
}

// Equal reports whether two lists have the same content.
func (l List) Equal(other List) bool {
	return l.Digest == other.Digest && l.Refusal == other.Refusal && l.Rest == other.Rest && slices.Equal(l.Faults, other.Faults)
}

// Declares reports whether the server says that it has such a list.
func (c *Catalog) Declares(kind Kind) bool { return c.Settings(kind) != "" }

// Settings are what it says of that list among its capabilities.
func (c *Catalog) Settings(kind Kind) jsonrpc.Raw {
	return c.Capabilities.Get(kind.Terms().Capability...)
}

// NewList keeps the definitions that clients accept. One bad item would make them reject a whole list.
// A wrapped server's list is merged with no other, and is taken verbatim.
func NewList(kind Kind, definitions []jsonrpc.Raw, faults []string, verbatim bool) List {
	list, digest := List{Faults: faults, positions: make(map[string]int, len(definitions))}, sha256.New()
	for position, definition := range definitions {
		item, fault := Item{JSON: definition}, ""
		if verbatim {
			item.Key = definition.Get(kind.Terms().Key).Text()
		} else {
			item, fault = check(kind, definition.Object())
		}
		if item.Key != "" && fault != "" {
			list.Faults = append(list.Faults, fmt.Sprintf("%s %q %s", nouns[kind], item.Key, fault))
		}
		earlier, repeated := list.Find(item.Key)
		switch {
		case verbatim || item.Key != "" && item.JSON != "" && !repeated:
			list.positions[item.Key] = len(list.Items)
			list.Items = append(list.Items, item)
			list.HasApps = list.HasApps || strings.Contains(string(item.JSON), `"ui://`)
			digest.Write(item.JSON.Bytes())
		case item.Key == "":
			list.Faults = append(list.Faults, fmt.Sprintf("item %d of %s is withheld: it has no %s",
				position+1, kind.Terms().Method, kind.Terms().Key))
		case item.JSON != "" && earlier.JSON != item.JSON:
			list.Faults = append(list.Faults, fmt.Sprintf("%s has %q twice; the first is used", kind.Terms().Method, item.Key))
		}
	}
	if len(list.Items) > 0 {
		list.Digest = hex.EncodeToString(digest.Sum(nil)[:12])
	}
	return list
}

// KindOf returns the list that a method fetches.
func KindOf(method string) (kind Kind, isList bool) {
	at := slices.IndexFunc(terms[:], func(t Terms) bool { return t.Method == method })
	return Kind(at), at >= 0
}

// Noun names an item of the list.
func (k Kind) Noun() string { return nouns[k] }

// NotFound is the error code for a name that the list lacks.
func (k Kind) NotFound() int64 {
	if k == Events {
		return -32023
	}
	return jsonrpc.CodeInvalidParams
}
