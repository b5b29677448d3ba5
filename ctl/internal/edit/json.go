package edit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/mcpmux/mcpmux/internal/config"
)

// jsonDocument changes a tree that holds every byte of the text. hujson's own Patch
// and Format would lay the file out anew and add trailing commas, which clients reject.
type jsonDocument struct {
	head, tail []byte
	root       *node
	newline    string
	// unit is one step of indentation.
	unit    string
	lenient bool
}

var (
	onlyComments  = regexp.MustCompile(`^(?:\s|//[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/)*$`)
	faultPosition = regexp.MustCompile(`line (\d+), column (\d+): (.*)`)
)

// standardize returns text with blanks in place of comments and trailing commas, and whether it had any.
func standardize(text []byte) (plain []byte, lenient bool, err error) {
	if jsontext.Value(text).IsValid(asWritten) {
		return text, false, nil
	}
	// The line end closes a comment on the last line.
	if plain, err = hujson.Standardize(append(slices.Clip(text), '\n')); err != nil {
		return nil, true, err
	}
	if !jsontext.Value(plain).IsValid(asWritten) {
		return nil, true, errors.New("it is nested too deeply")
	}
	return plain[:len(text)], true, nil
}

func parseJSON(path string, text []byte) (*jsonDocument, error) {
	d := &jsonDocument{newline: lineEnding(text), unit: "  "}
	if onlyComments.Match(text) {
		if text = slices.Clip(text); len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
			text = append(text, d.newline...)
		}
		text = append(text, "{}"+d.newline...)
	}
	plain, lenient, err := standardize(text)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%s:%d: the JSON ends too early; a bracket, quote or comment is not closed", path, bytes.Count(bytes.TrimRight(text, " \t\r\n"), []byte("\n"))+1)
	}
	if err != nil {
		// The parser's own words could quote a secret.
		if at := faultPosition.FindStringSubmatch(err.Error()); at != nil {
			return nil, fmt.Errorf("%s:%s: not valid JSON at column %s; %s", path, at[1], at[2],
				cmp.Or(config.ExplainSyntax(at[3]), "look for a missing comma or quote, or a single backslash"))
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if jsontext.Value(plain).Kind() != '{' {
		return nil, fmt.Errorf("%s:1: the file must hold a JSON object", path)
	}
	start, end := bytes.IndexByte(plain, '{'), bytes.LastIndexByte(plain, '}')+1
	d.head, d.tail, d.lenient = text[:start], text[end:], lenient
	d.root = &node{text: text[start:end], plain: plain[start:end]}
	d.root.split()
	if i := slices.IndexFunc(d.root.items, func(it *item) bool { return it.value.indent != "" }); i >= 0 {
		d.unit = d.root.items[i].value.indent
	}
	return d, nil
}

func (d *jsonDocument) values() *node { return d.root }

func (d *jsonDocument) bytes() []byte {
	room := len(d.head) + len(d.root.text) + len(d.root.text)/8 + len(d.tail)
	return append(d.root.appendTo(append(make([]byte, 0, room), d.head...)), d.tail...)
}

func (d *jsonDocument) source(path []string) string {
	if n := d.root.at(path); n != nil {
		return string(n.appendTo(nil))
	}
	return ""
}

func (d *jsonDocument) check(e Edit) error {
	for i := 1; i < len(e.Path); i++ {
		if parent := d.root.at(e.Path[:i]); parent != nil && parent.kind() != 'n' && !parent.isContainer() {
			return fmt.Errorf("%q must be an object", strings.Join(e.Path[:i], "."))
		}
	}
	return nil
}

func (d *jsonDocument) apply(edits []Edit) error {
	for _, e := range edits {
		if err := d.check(e); err != nil {
			return err
		}
		parent, rest := d.root, e.Path
		for ; len(rest) > 1 && parent.at(rest[:1]).isContainer(); rest = rest[1:] {
			parent = parent.at(rest[:1])
		}
		plain, _, err := standardize([]byte(e.Source))
		if e.Source == "" || err != nil {
			d.set(parent, rest[0], nest(rest[1:], e.Value))
			continue
		}
		if d.root.at(e.Path) == nil {
			d.set(parent, rest[0], nest(rest[1:], Object()))
		}
		placed := d.root.at(e.Path)
		*placed = node{text: []byte(e.Source), plain: plain, indent: placed.indent}
	}
	return nil
}

// set touches only the members and the elements that differ, which keeps the comments among the others.
func (d *jsonDocument) set(parent *node, name string, value jsontext.Value) {
	it := parent.find(name)
	switch {
	case value == nil:
		// An earlier item of the same name would come into force.
		for i, earlier := range slices.Backward(parent.items) {
			if earlier.name == name {
				parent.remove(i)
			}
		}
		delete(parent.byName, name)
	case it == nil:
		d.add(parent, name, value)
	case it.value.kind() == '{' && value.Kind() == '{':
		for _, member := range changedMembers(it.value.value(), value) {
			d.set(it.value, member.Name, member.Value)
		}
	case it.value.kind() == '[' && value.Kind() == '[' && !blank(string(bytes.Trim(it.value.appendTo(nil), "[]"))):
		d.setElements(it.value, value)
	default:
		it.value = d.render(value, it.value.indent)
	}
}

// setElements leaves those that stay where they are, and puts the new ones before the end that is common to both.
func (d *jsonDocument) setElements(array *node, value jsontext.Value) {
	old, added, common := SplitCommonEnd(array.value(), value)
	var dropped []int
	for i, element := range old {
		if len(added) > 0 && Equal(element, added[0]) {
			added = added[1:]
		} else {
			dropped = append(dropped, i)
		}
	}
	array.split()
	for n, element := range added {
		if common == 0 {
			d.append(array, &item{}, element)
		} else {
			d.insert(array, len(old)+n, element)
		}
	}
	for _, i := range slices.Backward(dropped) {
		array.remove(i)
	}
}

// add gives an object a new member, or an array a new object of that name.
func (d *jsonDocument) add(parent *node, name string, value jsontext.Value) {
	added := &item{name: name, key: string(Marshal(name)) + ": "}
	if parent.kind() == '[' {
		added.key, value = "", Object(append([]Member{{"name", Marshal(name)}}, Members(With(value, "name", nil))...)...)
	}
	d.append(parent, added, value)
	parent.byName[name] = added
}

// append puts an item at the end of a container, behind any comments there.
func (d *jsonDocument) append(parent *node, added *item, value jsontext.Value) {
	indent := parent.indent + d.unit
	if len(parent.items) > 0 {
		last := parent.items[len(parent.items)-1]
		if added.comma, last.comma = last.comma, true; strings.Contains(last.lead, "\n") {
			indent = last.value.indent
		}
	}
	comments := strings.TrimRight(parent.tail, " \t\r\n")
	added.value, added.lead, parent.tail = d.render(value, indent), comments+d.newline+indent, parent.tail[len(comments):]
	switch {
	case strings.Contains(parent.tail, "\n"):
	case len(parent.items) > 0 && len(Members(value)) == 0:
		added.lead = comments + " "
	default:
		parent.tail = d.newline + parent.indent
	}
	parent.items = append(parent.items, added)
}

// insert puts an element before another one of an array, on a line of its own if that has one.
func (d *jsonDocument) insert(array *node, at int, value jsontext.Value) {
	next := array.items[at]
	added := &item{value: d.render(value, next.value.indent), comma: true}
	if end := strings.IndexAny(next.lead, "\r\n"); end >= 0 && !strings.Contains(next.lead[:end], "/*") {
		// A comment on the line before stays there.
		added.lead, next.lead = next.lead[:end]+d.newline+next.value.indent, next.lead[end:]
	} else {
		added.lead, next.lead = next.lead, " "
	}
	array.items = slices.Insert(array.items, at, added)
}

// remove takes an item out, with its line if nothing else is on it. The comments around it stay.
func (n *node) remove(i int) {
	gone, following := n.items[i], &n.tail
	if i+1 < len(n.items) {
		following = &n.items[i+1].lead
	} else if i > 0 && !gone.comma {
		n.items[i-1].comma = false
	}
	before, after := gone.lead, gone.trail+*following
	from, to := lineStart(before, len(before)), lineEnd(after, 0)
	switch startsLine := from > 0 && blank(before[from:]); {
	case startsLine && strings.Contains(after, "\n") && blank(after[:to]):
		before, after = before[:from], after[to:]
	case startsLine || i == 0:
		after = strings.TrimLeft(after, " \t")
	default:
		before = strings.TrimRight(before, " \t")
	}
	*following = before + after
	if n.items = slices.Delete(n.items, i, i+1); len(n.items) == 0 && blank(n.tail) {
		n.tail = ""
	}
}

// render gives an object a line for each member, and keeps anything else on one line.
func (d *jsonDocument) render(value jsontext.Value, indent string) *node {
	text := oneLine(value)
	if members := Members(value); len(members) > 0 {
		lines := make([]string, len(members))
		for i, member := range members {
			lines[i] = indent + d.unit + string(Marshal(member.Name)) + ": " + string(d.render(member.Value, indent+d.unit).text)
		}
		text = "{" + d.newline + strings.Join(lines, ","+d.newline) + d.newline + indent + "}"
	}
	return &node{text: []byte(text), plain: []byte(text), indent: indent}
}
