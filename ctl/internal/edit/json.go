package edit

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// jsonDocument splices text at the offsets that hujson finds. Its own Patch and
// Format would lay the file out anew and add trailing commas, which clients reject.
type jsonDocument struct {
	text string
	root hujson.Value
	// appended is what text needs, after its comments if any, to be a document.
	appended string
}

var (
	onlyComments  = regexp.MustCompile(`^(?:\s|//[^\n]*|(?s:/\*.*?\*/))*$`)
	faultPosition = regexp.MustCompile(`line (\d+), column (\d+)`)
)

func parseJSON(path, text string) (*jsonDocument, error) {
	d := &jsonDocument{text: text}
	// The line end closes a comment on the last line.
	root, err := hujson.Parse([]byte(text + "\n"))
	if err != nil && onlyComments.MatchString(text) {
		if d.appended = "{}" + lineEnding(text); lineStart(text, len(text)) < len(text) {
			d.appended = lineEnding(text) + d.appended
		}
		root, err = hujson.Parse([]byte(text + d.appended))
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%s:%d: the JSON ends too early; a bracket, quote or comment is not closed", path, strings.Count(strings.TrimRight(text, " \t\r\n"), "\n")+1)
	}
	if err != nil {
		// The parser's own words could quote a secret.
		at := faultPosition.FindStringSubmatch(err.Error())
		return nil, fmt.Errorf("%s:%s: not valid JSON at column %s; look for a missing comma or quote, or a single backslash", path, at[1], at[2])
	}
	if root.Value.Kind() != '{' {
		return nil, fmt.Errorf("%s:1: the file must hold a JSON object", path)
	}
	d.text, d.root = text+d.appended, root
	return d, nil
}

// An item is a member of an object or an element of an array.
type item struct {
	name  string
	first *hujson.Value // the member's name, or else the value
	value *hujson.Value
}

func items(container *hujson.Value) []item {
	var found []item
	switch c := container.Value.(type) {
	case *hujson.Object:
		for i := range c.Members {
			member := &c.Members[i]
			found = append(found, item{literal(&member.Name), &member.Name, &member.Value})
		}
	case *hujson.Array:
		for i := range c.Elements {
			element := &c.Elements[i]
			found = append(found, item{literal(element.Find("/name")), element, element})
		}
	}
	return found
}

func literal(value *hujson.Value) string {
	if value == nil {
		return ""
	}
	text, _ := value.Value.(hujson.Literal)
	return text.String()
}

func lastNamed(list []item, name string) int {
	for i, candidate := range slices.Backward(list) {
		if candidate.name == name {
			return i
		}
	}
	return -1
}

// descend follows path as far as it exists, and returns the rest of it.
func (d *jsonDocument) descend(path []string) (*hujson.Value, []string) {
	value := &d.root
	for ; len(path) > 0; path = path[1:] {
		list := items(value)
		i := lastNamed(list, path[0])
		if i < 0 {
			break
		}
		value = list[i].value
	}
	return value, path
}

func (d *jsonDocument) get(path []string) jsontext.Value {
	value, rest := d.descend(path)
	if len(rest) > 0 {
		return nil
	}
	// Most files are plain JSON, which needs no copy of its tree.
	if plain := jsontext.Value(d.text[value.StartOffset:value.EndOffset]); plain.Compact() == nil {
		return plain
	}
	plain := value.Clone()
	plain.Minimize()
	return plain.Pack()
}

func (d *jsonDocument) source(path []string) string {
	value, rest := d.descend(path)
	if len(rest) > 0 {
		return ""
	}
	return d.text[value.StartOffset:value.EndOffset]
}

func (d *jsonDocument) set(path []string, value jsontext.Value) (string, error) {
	old := d.get(path)
	switch {
	case Equal(old, value):
		return d.text, nil
	case old.Kind() == '{' && value.Kind() == '{':
		return d.setMembers(path, Members(old), Members(value))
	}
	target, rest := d.descend(path)
	if len(rest) > 1 || len(rest) == 1 && literal(target) == "null" {
		return d.set(path[:len(path)-1], Object(Member{path[len(path)-1], value}))
	}
	if len(rest) == 1 && target.Value.Kind() == '[' {
		value = Object(append([]Member{{"name", Marshal(rest[0])}}, Members(value)...)...)
	}
	return d.put(path, func(indent string) string { return d.render(value, indent) })
}

// setMembers touches only the members that differ, which keeps the comments among them.
func (d *jsonDocument) setMembers(path []string, old, wanted []Member) (string, error) {
	for _, member := range old {
		if !slices.ContainsFunc(wanted, func(m Member) bool { return m.Name == member.Name }) {
			wanted = append(wanted, Member{Name: member.Name})
		}
	}
	f := &File{text: d.text, doc: d}
	for _, member := range wanted {
		if err := f.Set(append(slices.Clip(path), member.Name), member.Value); err != nil {
			return "", err
		}
	}
	return f.text, nil
}

func (d *jsonDocument) restore(path []string, source string) (string, error) {
	f := &File{text: d.text, doc: d}
	if d.get(path) == nil {
		if err := f.Set(path, Object()); err != nil {
			return "", err
		}
	}
	placed, err := parseJSON("", f.text)
	if err != nil {
		return "", err
	}
	return placed.put(path, func(string) string { return source })
}

// put replaces the value at path, or adds it to a parent that exists.
func (d *jsonDocument) put(path []string, render func(indent string) string) (string, error) {
	target, rest := d.descend(path)
	if len(rest) == 0 {
		return d.text[:target.StartOffset] + render(d.indentAt(target.StartOffset)) + d.text[target.EndOffset:], nil
	}
	switch target.Value.Kind() {
	case '{':
		return d.insert(target, func(indent string) string { return string(Marshal(rest[0])) + ": " + render(indent) }), nil
	case '[':
		return d.insert(target, render), nil
	}
	return "", fmt.Errorf("%q must be an object", strings.Join(path[:len(path)-1], "."))
}

// insert adds an item at the end of a container, behind any comments there.
func (d *jsonDocument) insert(container *hujson.Value, render func(indent string) string) string {
	list, closing := items(container), container.EndOffset-1
	end := len(strings.TrimRight(d.text[:closing], " \t\r\n"))
	outer, newline := d.indentAt(container.StartOffset), lineEnding(d.text)
	head, indent, comma, tail := d.text[:end], outer+d.indentUnit(), "", d.text[end:]
	if len(list) > 0 {
		last := list[len(list)-1]
		if last.value.AfterExtra != nil {
			comma = ","
		} else {
			head = d.text[:last.value.EndOffset] + "," + d.text[last.value.EndOffset:end]
		}
		if lineStart(d.text, last.first.StartOffset) > container.StartOffset {
			indent = d.indentAt(last.first.StartOffset)
		}
	}
	if !strings.Contains(d.text[end:closing], "\n") {
		if added := render(indent); len(list) > 0 && !strings.Contains(added, "\n") {
			return head + " " + added + comma + tail
		}
		tail = newline + outer + d.text[closing:]
	}
	return head + newline + indent + render(indent) + comma + tail
}

func (d *jsonDocument) remove(path []string) (string, error) {
	parent, rest := d.descend(path[:len(path)-1])
	list := items(parent)
	i := lastNamed(list, path[len(path)-1])
	if len(rest) > 0 || i < 0 {
		return strings.TrimSuffix(d.text, d.appended), nil
	}
	start, end := list[i].first.StartOffset, list[i].value.EndOffset
	before, after := d.text[:start], d.text[end:]
	// hujson marks a trailing comma by an AfterExtra that is not nil.
	if gap := len(list[i].value.AfterExtra); i < len(list)-1 || list[i].value.AfterExtra != nil {
		after = after[:gap] + after[gap+1:]
	} else if i > 0 {
		comma := list[i-1].value.EndOffset + len(list[i-1].value.AfterExtra)
		before = before[:comma] + before[comma+1:]
	}
	switch from, to := lineStart(before, len(before)), lineEnd(after, 0); {
	case blank(before[from:]) && blank(after[:to]):
		before, after = before[:from], after[to:]
	case blank(before[from:]) || i == 0:
		after = strings.TrimLeft(after, " \t")
	default:
		before = strings.TrimRight(before, " \t")
	}
	if inside := parent.EndOffset - 1 - (len(d.text) - len(after)); len(list) == 1 && blank(before[parent.StartOffset+1:]+after[:inside]) {
		before, after = before[:parent.StartOffset+1], after[inside:]
	}
	if lastNamed(list[:i], list[i].name) < 0 {
		return before + after, nil
	}
	// An earlier item of the same name would now come into force.
	rested, err := parseJSON("", before+after)
	if err != nil {
		return "", err
	}
	return rested.remove(path)
}

func (d *jsonDocument) indentAt(offset int) string {
	line := d.text[lineStart(d.text, offset):offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func (d *jsonDocument) indentUnit() string {
	for _, top := range items(&d.root) {
		if indent := d.indentAt(top.first.StartOffset); indent != "" {
			return indent
		}
	}
	return "  "
}

// render gives an object a line for each member, and keeps anything else on one line.
func (d *jsonDocument) render(value jsontext.Value, indent string) string {
	members := Members(value)
	if len(members) == 0 {
		value = value.Clone()
		_ = value.Format(jsontext.SpaceAfterComma(true), jsontext.SpaceAfterColon(true), jsontext.Multiline(false))
		return string(value)
	}
	newline, inner := lineEnding(d.text), indent+d.indentUnit()
	lines := make([]string, len(members))
	for i, member := range members {
		lines[i] = inner + string(Marshal(member.Name)) + ": " + d.render(member.Value, inner)
	}
	return "{" + newline + strings.Join(lines, ","+newline) + newline + indent + "}"
}
