package edit

import (
	"slices"

	"github.com/tailscale/hujson"
)

// A splice says that the bytes from start to end were replaced, which made text longer by growth.
type splice struct {
	text               string
	start, end, growth int
}

// reparse reads an edited text by parsing only the innermost container around the edit, since
// Claude Code's file holds megabytes of history. It returns nil if all has to be parsed.
func (d *jsonDocument) reparse(text string) *jsonDocument {
	s := splice{text: text, end: len(d.text), growth: len(text) - len(d.text)}
	for s.start < min(len(text), len(d.text)) && text[s.start] == d.text[s.start] {
		s.start++
	}
	for min(s.end, s.end+s.growth) > s.start && text[s.end+s.growth-1] == d.text[s.end-1] {
		s.end--
	}
	root := d.root
	if !s.apply(&root) {
		return nil
	}
	return &jsonDocument{text: text, root: root}
}

// apply updates value if the splice lies between its brackets.
func (s splice) apply(value *hujson.Value) bool {
	kind := value.Value.Kind()
	if kind != '{' && kind != '[' || s.start <= value.StartOffset || s.end >= value.EndOffset {
		return false
	}
	value.EndOffset += s.growth
	applied := false
	eachChild(value, func(child *hujson.Value) {
		if applied {
			shift(child, s.growth)
		} else {
			applied = s.apply(child)
		}
	})
	if applied {
		return true
	}
	source := s.text[value.StartOffset:value.EndOffset]
	fresh, err := hujson.Parse([]byte(source))
	if err != nil || fresh.EndOffset != len(source) {
		value.EndOffset -= s.growth
		return false
	}
	shift(&fresh, value.StartOffset)
	value.Value = fresh.Value
	return true
}

func shift(value *hujson.Value, by int) {
	value.StartOffset, value.EndOffset = value.StartOffset+by, value.EndOffset+by
	eachChild(value, func(child *hujson.Value) { shift(child, by) })
}

// eachChild visits copies, which it puts into value, so the earlier document stays as it is.
func eachChild(value *hujson.Value, visit func(*hujson.Value)) {
	switch c := value.Value.(type) {
	case *hujson.Object:
		members := slices.Clone(c.Members)
		for i := range members {
			visit(&members[i].Name)
			visit(&members[i].Value)
		}
		value.Value = &hujson.Object{Members: members, AfterExtra: c.AfterExtra}
	case *hujson.Array:
		elements := slices.Clone(c.Elements)
		for i := range elements {
			visit(&elements[i])
		}
		value.Value = &hujson.Array{Elements: elements, AfterExtra: c.AfterExtra}
	}
}
