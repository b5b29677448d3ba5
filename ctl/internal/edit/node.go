package edit

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A node is a JSON value with its layout. It is split into its items only when one is asked for,
// since Claude Code's file holds megabytes of history that no edit concerns. A nil node is no value.
type node struct {
	// text is the value as it was read, and plain the same with blanks for comments and trailing commas.
	text, plain []byte
	// indent is that of the line on which the value starts.
	indent string

	// byName is nil until the node is split. From then on items and tail count, and not text.
	byName map[string]*item
	items  []*item
	// tail stands before the closing bracket.
	tail string
}

// An item is a member of an object or an element of an array. It is written as lead, key, value, trail and comma.
type item struct {
	name             string
	lead, key, trail string
	value            *node
	comma            bool
}

func (n *node) kind() jsontext.Kind {
	if n == nil {
		return 0
	}
	return jsontext.Value(n.plain).Kind()
}

func (n *node) isContainer() bool { return n.kind() == '{' || n.kind() == '[' }

var upToComma = regexp.MustCompile(`^(?:\s|//[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*,`)

// split finds the items of a container, whose plain text is known to be valid.
func (n *node) split() {
	if n.byName != nil {
		return
	}
	n.byName = map[string]*item{}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(n.plain), asWritten)
	next := func() (start, end int) {
		value, _ := decoder.ReadValue()
		return int(decoder.InputOffset()) - len(value), int(decoder.InputOffset())
	}
	// gap takes the text between two items, and returns what follows the first one's comma.
	gap := func(text []byte) string {
		if upTo := upToComma.Find(text); upTo != nil {
			last := n.items[len(n.items)-1]
			last.trail, last.comma, text = string(upTo[:len(upTo)-1]), true, text[len(upTo):]
		}
		return string(text)
	}
	_, _ = decoder.ReadToken()
	done, indent := 1, n.indent
	for kind := decoder.PeekKind(); kind != '}' && kind != ']' && kind != 0; kind = decoder.PeekKind() {
		first, end := next()
		it, start := &item{lead: gap(n.text[done:first])}, first
		name := jsontext.Value(n.plain[first:end])
		if n.kind() == '{' {
			start, end = next()
		} else {
			name = Lookup(name, "name")
		}
		unquoted, _ := jsontext.AppendUnquote(nil, name)
		indent = indentAfter(it.lead, indent)
		it.name, it.key = string(unquoted), string(n.text[first:start])
		it.value = &node{text: n.text[start:end], plain: n.plain[start:end], indent: indent}
		n.items, n.byName[it.name], done = append(n.items, it), it, end
	}
	n.tail = gap(n.text[done : len(n.text)-1])
}

// indentAfter returns the indent of the line in which gap ends, given that of the line in which it starts.
func indentAfter(gap, indent string) string {
	if !strings.Contains(gap, "\n") {
		return indent
	}
	line := gap[lineStart(gap, len(gap)):]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// find returns the last item of that name, which is the one that counts, or nil.
func (n *node) find(name string) *item {
	if !n.isContainer() {
		return nil
	}
	n.split()
	return n.byName[name]
}

func (n *node) at(path []string) *node {
	for _, name := range path {
		it := n.find(name)
		if it == nil {
			return nil
		}
		n = it.value
	}
	return n
}

func (n *node) names() (names []string) {
	if n.kind() != '{' {
		return nil
	}
	n.split()
	for _, it := range n.items {
		if n.byName[it.name] == it {
			names = append(names, it.name)
		}
	}
	return names
}

// value returns the node as compact, plain JSON.
func (n *node) value() jsontext.Value {
	if n == nil {
		return nil
	}
	plain := jsontext.Value(bytes.Clone(n.plain))
	if n.byName != nil {
		plain, _, _ = standardize(n.appendTo(nil))
	}
	_ = plain.Compact(asWritten)
	return plain
}

func (n *node) appendTo(out []byte) []byte {
	if n.byName == nil {
		return append(out, n.text...)
	}
	out = append(out, n.text[0])
	for _, it := range n.items {
		out = append(it.value.appendTo(append(append(out, it.lead...), it.key...)), it.trail...)
		if it.comma {
			out = append(out, ',')
		}
	}
	return append(append(out, n.tail...), n.text[len(n.text)-1])
}
