package ajv

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog/shape"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// node is a value in a schema. Its children are located when first asked for.
type node struct {
	parent *node
	name   string
	// raw is the text before any edit of the children. It is empty once the node is removed.
	raw    jsonrpc.Raw
	edited bool

	inOrder []*node
	byName  map[string]*node

	// id is set if the node is a schema with an $id.
	id *location
}

func (n *node) children() []*node {
	if n == nil {
		return nil
	}
	if n.byName == nil && (n.raw.IsObject() || n.raw.IsArray()) {
		n.byName = map[string]*node{}
		for name, value := range n.raw.Object().All() {
			n.put(name, value)
		}
		for i, value := range n.raw.Elements() {
			n.put(strconv.Itoa(i), value)
		}
	}
	return n.inOrder
}

func (n *node) put(name string, value jsonrpc.Raw) {
	child := n.byName[name]
	if child == nil {
		child = new(node)
		n.inOrder, n.byName[name] = append(n.inOrder, child), child
	}
	*child = node{parent: n, name: name, raw: value}
}

// child returns nil if there is none.
func (n *node) child(name string) *node {
	if len(n.children()) == 0 || n.byName[name] == nil || n.byName[name].raw == "" {
		return nil
	}
	return n.byName[name]
}

// get returns a child's text.
func (n *node) get(name string) jsonrpc.Raw {
	if child := n.child(name); child != nil {
		return child.raw
	}
	return ""
}

// set replaces or adds a child. An absent value removes it.
func (n *node) set(name string, value jsonrpc.Raw) {
	if n.get(name) == value {
		return
	}
	n.put(name, value)
	n.markEdited()
}

func (n *node) rename(child *node, name string) {
	delete(n.byName, child.name)
	child.name, n.byName[name] = name, child
	n.markEdited()
}

func (n *node) markEdited() {
	for ; n != nil && !n.edited; n = n.parent {
		n.edited = true
	}
}

// text is the value with all edits.
func (n *node) text() jsonrpc.Raw {
	if !n.edited {
		return n.raw
	}
	var parts []string
	for _, child := range n.inOrder {
		switch {
		case n.raw.IsArray():
			parts = append(parts, string(child.text()))
		case child.raw != "":
			parts = append(parts, string(jsonrpc.String(child.name)+":"+child.text()))
		}
	}
	return n.raw[:1] + jsonrpc.Raw(strings.Join(parts, ",")) + n.raw[len(n.raw)-1:]
}

func (n *node) path() []string {
	var names []string
	for ; n.parent != nil; n = n.parent {
		names = append(names, n.name)
	}
	slices.Reverse(names)
	return names
}

func (n *node) faultf(format string, args ...any) *shape.Fault {
	return shape.Faultf(format, args...).In(n.path()...)
}

var (
	escapeName   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapeName = strings.NewReplacer("~1", "/", "~0", "~")
)

// pointer is the $ref that leads from the root to n.
func (n *node) pointer() string {
	parts := []string{"#"}
	for _, name := range n.path() {
		parts = append(parts, url.PathEscape(escapeName.Replace(name)))
	}
	return strings.Join(parts, "/")
}

// at follows a JSON pointer, as a URI's fragment spells it. It returns nil if that leads nowhere.
func (n *node) at(pointer string) *node {
	for _, part := range strings.Split(pointer, "/")[1:] {
		name, err := url.PathUnescape(part)
		if err != nil {
			return nil
		}
		n = n.child(unescapeName.Replace(name))
	}
	return n
}
