// Package catalog holds what servers offer, under their own names: it fetches
// their lists, checks them, and stores them for the next cold start.
package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Kind is one of a server's four lists.
type Kind int

// The lists.
const (
	Tools Kind = iota
	Prompts
	Resources
	Templates
	kindCount
)

// Kinds are all the lists.
var Kinds = [kindCount]Kind{Tools, Prompts, Resources, Templates}

// Terms are the protocol's words for a list.
type Terms struct {
	// Method fetches the list, and Member holds it in the result.
	Method, Member string
	// Key is the member that identifies an item.
	Key        string
	Capability string
	// Changed is the notification of a change.
	Changed string
}

var terms = [kindCount]Terms{
	Tools:     {call.ListTools, "tools", "name", "tools", call.ToolsChanged},
	Prompts:   {call.ListPrompts, "prompts", "name", "prompts", call.PromptsChanged},
	Resources: {call.ListResources, "resources", "uri", "resources", call.ResourcesChanged},
	Templates: {call.ListTemplates, "resourceTemplates", "uriTemplate", "resources", call.ResourcesChanged},
}

// Terms returns the protocol's words for the list.
func (k Kind) Terms() Terms { return terms[k] }

// Catalog is what one server offers. It is immutable.
type Catalog struct {
	backend.Greeting
	Lists [kindCount]List
}

// List is one list of a server, all pages of it.
type List struct {
	Items []Item
	// Faults say what was left out, and why.
	Faults []string
	// Digest changes when the items do, and is empty if there are none.
	Digest string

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

// Offers reports whether the server says that it has such a list.
func (c *Catalog) Offers(kind Kind) bool { return c.Capabilities.Get(kind.Terms().Capability) != "" }

// NewList keeps the definitions that clients accept. One bad item would make them reject a whole list.
func NewList(kind Kind, definitions []jsonrpc.Raw, faults []string) List {
	list, digest := List{Faults: faults, positions: make(map[string]int, len(definitions))}, sha256.New()
	for position, definition := range definitions {
		item, fault := check(kind, definition.Object())
		earlier, repeated := list.Find(item.Key)
		switch {
		case item.Key == "":
			list.Faults = append(list.Faults, fmt.Sprintf("item %d of %s is withheld: it has no %s",
				position+1, kind.Terms().Method, kind.Terms().Key))
		case fault != "":
			list.Faults = append(list.Faults, fmt.Sprintf("%s %q is withheld: %s", nouns[kind], item.Key, fault))
		case repeated && earlier.JSON != item.JSON:
			list.Faults = append(list.Faults, fmt.Sprintf("%s has %q twice; the first is used", kind.Terms().Method, item.Key))
		case !repeated:
			list.positions[item.Key] = len(list.Items)
			list.Items = append(list.Items, item)
			digest.Write(item.JSON.Bytes())
		}
	}
	if len(list.Items) > 0 {
		list.Digest = hex.EncodeToString(digest.Sum(nil)[:12])
	}
	return list
}
