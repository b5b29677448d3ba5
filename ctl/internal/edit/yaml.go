package edit

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// yamlLayout replaces the lines of a block mapping's members. Lines of comment always stay.
type yamlLayout struct {
	lineText
	root *yamlMember
}

// A yamlMember is a key with its value, on whole lines.
type yamlMember struct {
	start, end int
	indent     string
	// comment is the one behind its first line.
	comment string
	// anchored says that the value may be used elsewhere too.
	anchored bool
	// members is nil unless the value is a block mapping, and last is the last of them.
	members map[string]*yamlMember
	last    *yamlMember
	// elements are where those of a block sequence start, if each does so on the line of its dash.
	elements []int
}

var (
	yamlFaultLine = regexp.MustCompile(`line (\d+)`)
	yamlBareKey   = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)
)

func parseYAML(path string, t lineText) (jsontext.Value, lineLayout, error) {
	return parseReshaped(path, t, func(*yaml.Node) {})
}

// parseFrontMatter reads a subagent's list of servers, whose elements are names or mappings, as one mapping.
func parseFrontMatter(path string, t lineText) (jsontext.Value, lineLayout, error) {
	end := strings.Index(t.text, "\n---")
	if !strings.HasPrefix(t.text, "---") || end < 0 {
		return nil, nil, fmt.Errorf("%s has no front matter", path)
	}
	return parseReshaped(path, lineText{t.text[:end+1], t.newline}, func(root *yaml.Node) {
		for i := 0; i+1 < len(root.Content); i += 2 {
			if list := root.Content[i+1]; root.Content[i].Value == "mcpServers" && list.Kind == yaml.SequenceNode {
				var members []*yaml.Node
				for _, element := range list.Content {
					if members = append(members, element.Content...); element.Kind == yaml.ScalarNode {
						members = append(members, element, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"})
					}
				}
				list.Kind, list.Tag, list.Content = yaml.MappingNode, "!!map", members
			}
		}
	})
}

func parseReshaped(path string, t lineText, reshape func(root *yaml.Node)) (jsontext.Value, lineLayout, error) {
	var document yaml.Node
	var tree map[string]any
	err := yaml.Unmarshal([]byte(t.text), &document)
	if err == nil && len(document.Content) > 0 {
		reshape(document.Content[0])
		keepSpelling(&document)
		err = document.Decode(&tree)
	}
	if err != nil {
		// The parser's own words could quote a secret.
		line := 1
		if at := yamlFaultLine.FindStringSubmatch(err.Error()); at != nil {
			line, _ = strconv.Atoi(at[1])
		}
		return nil, nil, fmt.Errorf("%s:%d: not a valid YAML mapping; %s", path, line, t.remedy(line, "look for a tab, a missing quote or a repeated key"))
	}
	plain, err := json.Marshal(tree, json.Deterministic(true))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	lineStarts := []int{0}
	for line := range strings.Lines(t.text) {
		lineStarts = append(lineStarts, lineStarts[len(lineStarts)-1]+len(line))
	}
	layout := &yamlLayout{lineText: t, root: &yamlMember{members: map[string]*yamlMember{}}}
	if len(tree) > 0 {
		layout.root = &yamlMember{end: len(t.text)}
		layout.read(layout.root, document.Content[0], lineStarts)
	}
	return plain, layout, nil
}

// keepSpelling makes strings of the values that decoding would spell differently, such as 2024-01-01, 0755 and 1.10.
func keepSpelling(n *yaml.Node) {
	var value any
	if n.Kind == yaml.ScalarNode && slices.Contains([]string{"!!timestamp", "!!int", "!!float"}, n.Tag) && n.Decode(&value) == nil {
		if spelt, _ := json.Marshal(value); string(spelt) != n.Value {
			n.Tag = "!!str"
		}
	}
	for _, inner := range n.Content {
		keepSpelling(inner)
	}
}

// read finds the members of parent's value. The parser tells only where each starts, so it ends where the next does.
func (l *yamlLayout) read(parent *yamlMember, value *yaml.Node, lineStarts []int) {
	parent.anchored = value.Anchor != ""
	if value.Kind == yaml.SequenceNode && value.Style&yaml.FlowStyle == 0 {
		for _, element := range value.Content {
			start := lineStarts[min(element.Line, len(lineStarts))-1]
			if !strings.HasPrefix(strings.TrimLeft(l.text[start:], " "), "- ") {
				parent.elements = nil
				break
			}
			parent.elements = append(parent.elements, start)
		}
	}
	if value.Kind != yaml.MappingNode || value.Style&yaml.FlowStyle != 0 {
		return
	}
	parent.members = map[string]*yamlMember{}
	end := parent.end
	for i := len(value.Content) - 2; i >= 0; i -= 2 {
		key, inner := value.Content[i], value.Content[i+1]
		m := &yamlMember{start: lineStarts[min(key.Line, len(lineStarts))-1], indent: strings.Repeat(" ", key.Column-1), comment: key.LineComment + inner.LineComment}
		for m.end = end; m.end > lineEnd(l.text, m.start) && !hasYAMLContent(l.text[lineStart(l.text, m.end-1):m.end]); {
			m.end = lineStart(l.text, m.end-1)
		}
		l.read(m, inner, lineStarts)
		if parent.members[key.Value], end = m, m.start; parent.last == nil {
			parent.last = m
		}
	}
}

func hasYAMLContent(line string) bool {
	return !blank(line) && !strings.HasPrefix(strings.TrimSpace(line), "#")
}

func (*yamlLayout) source([]string) string { return "" }

func (l *yamlLayout) splices(e Edit, old jsontext.Value) ([]splice, error) {
	parent, rest := l.root, e.Path
	for ; len(rest) > 1 && parent.members[rest[0]] != nil && parent.members[rest[0]].members != nil; rest = rest[1:] {
		parent = parent.members[rest[0]]
	}
	if len(rest) == 1 {
		return l.change(parent, rest[0], old, e.Value)
	}
	// A parent that is written on one line can give way only if it is empty.
	if m := parent.members[rest[0]]; e.Value == nil || m != nil && !yamlEmptyMember.MatchString(l.text[m.start:m.end]) {
		return nil, errLayout
	}
	return l.change(parent, rest[0], nil, nest(rest[1:], e.Value))
}

var yamlEmptyMember = regexp.MustCompile(`^[^:]+:\s*(?:\{\s*\}|null|~)?\s*(?:#.*\s*)?$`)

func (l *yamlLayout) change(parent *yamlMember, name string, old, value jsontext.Value) (splices []splice, err error) {
	m := parent.members[name]
	switch {
	case parent.members == nil || parent.anchored || m != nil && m.anchored || m == nil && value == nil:
		return nil, errLayout
	case m == nil && parent.last == nil:
		return []splice{{section: true, text: strings.Join(yamlLines("", name, value), l.newline) + l.newline}}, nil
	case m == nil:
		return []splice{l.addAfter(parent.last, yamlLines(parent.last.indent, name, value))}, nil
	case m.members != nil && len(Members(value)) > 0:
		for _, member := range changedMembers(old, value) {
			more, err := l.change(m, member.Name, Lookup(old, member.Name), member.Value)
			if err != nil {
				return nil, err
			}
			splices = append(splices, more...)
		}
		return splices, nil
	}
	if strings.HasPrefix(strings.TrimSpace(l.text[m.start:m.end]), "- ") {
		// A new first line would lack the dash of its list.
		return nil, errLayout
	}
	var lines []string
	if dropped, added, common := SplitCommonEnd(old, value); common > 0 && m.elements != nil {
		// The elements that stay keep their lines.
		first := m.elements[0]
		for _, element := range added {
			lines = append(lines, indentAfter("\n"+l.text[first:lineEnd(l.text, first)-1], "")+"- "+oneLine(element))
		}
		return l.replace(first, m.elements[len(dropped)], lines), nil
	}
	if value != nil {
		if lines = yamlLines(m.indent, name, value); m.comment != "" {
			lines[0] += " " + m.comment
		}
	}
	return l.replace(m.start, m.end, lines), nil
}

// replace puts the lines of comment behind the new ones.
func (l *yamlLayout) replace(start, end int, lines []string) []splice {
	for line := range strings.Lines(l.text[start:end]) {
		if !blank(line) && !hasYAMLContent(line) {
			lines = append(lines, strings.TrimRight(line, "\r\n"))
		}
	}
	return []splice{{start: start, end: end, text: strings.Join(append(lines, ""), l.newline)}}
}

// addAfter leaves every byte of m alone, since m may be replaced in the same step.
func (l *yamlLayout) addAfter(m *yamlMember, lines []string) splice {
	if !strings.HasSuffix(l.text[:m.end], "\n") {
		lines = slices.Insert(lines, 0, "")
	}
	return splice{start: m.end, end: m.end, text: strings.Join(lines, l.newline) + l.newline}
}

// yamlLines writes an object as a block, and anything else as JSON, which is YAML too.
func yamlLines(indent, name string, value jsontext.Value) []string {
	if !yamlBareKey.MatchString(name) {
		name = string(Marshal(name))
	}
	members := Members(value)
	if len(members) == 0 {
		return []string{indent + name + ": " + oneLine(value)}
	}
	lines := []string{indent + name + ":"}
	for _, member := range members {
		lines = append(lines, yamlLines(indent+"  ", member.Name, member.Value)...)
	}
	return lines
}
