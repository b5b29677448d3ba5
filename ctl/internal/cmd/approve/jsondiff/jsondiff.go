// Package jsondiff says how two JSON values differ, in lines that a person can review.
package jsondiff

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Line is one line of a difference. Its text is not escaped for a terminal.
type Line struct {
	// Mark is '-' for what was, '+' for what is, and ' ' for context.
	Mark byte
	Text string
}

// Lines compares the values leaf by leaf; old may be absent. Order and spelling do not count.
func Lines(old, current jsonrpc.Raw) []Line {
	before, after := flatten(old), flatten(current)
	var lines []Line
	for _, path := range after.paths {
		lines = append(lines, compare(path, before.values[path], after.values[path])...)
	}
	for _, path := range before.paths {
		if after.values[path] == "" {
			lines = append(lines, compare(path, before.values[path], "")...)
		}
	}
	return lines
}

func compare(path string, old, current jsonrpc.Raw) []Line {
	if old.Key() == current.Key() {
		return nil
	}
	label := ""
	if path != "" {
		label = path + ": "
	}
	if !isProse(old, current) {
		var lines []Line
		if old != "" {
			lines = append(lines, Line{'-', label + string(old.Key())})
		}
		if current != "" {
			lines = append(lines, Line{'+', label + string(current.Key())})
		}
		return lines
	}
	var lines []Line
	if label != "" {
		lines = append(lines, Line{' ', path + ":"})
	}
	// The first hunk follows three lines that name the files.
	hunks := strings.Split(strings.TrimSuffix(string(diff.Diff("old", prose(old), "new", prose(current))), "\n"), "\n")[4:]
	for _, line := range hunks {
		if line[0] == '@' {
			line = " …"
		}
		lines = append(lines, Line{line[0], "  " + line[1:]})
	}
	return lines
}

// isProse reports whether both are text or absent, and one has several lines.
func isProse(old, current jsonrpc.Raw) bool {
	return (old == "" || old.IsString()) && (current == "" || current.IsString()) &&
		strings.Contains(old.Text()+current.Text(), "\n") && old.Text() != current.Text()
}

func prose(value jsonrpc.Raw) []byte {
	if value == "" {
		return nil
	}
	return []byte(value.Text() + "\n")
}

type leaves struct {
	paths  []string
	values map[string]jsonrpc.Raw
}

func flatten(value jsonrpc.Raw) *leaves {
	l := &leaves{values: map[string]jsonrpc.Raw{}}
	if value != "" {
		l.add("", value)
	}
	return l
}

var plainName = regexp.MustCompile(`^[\w$-]+$`)

func (l *leaves) add(path string, value jsonrpc.Raw) {
	members, elements := value.Object(), value.Elements()
	// Parsers disagree on which of two members of one name counts, so both are shown.
	seen := map[string]int{}
	for name, member := range members.All() {
		if !plainName.MatchString(name) {
			name = string(jsonrpc.String(name))
		}
		if seen[name]++; seen[name] > 1 {
			name += fmt.Sprintf("#%d", seen[name])
		}
		l.add(strings.TrimPrefix(path+"."+name, "."), member)
	}
	for i, element := range elements {
		l.add(fmt.Sprintf("%s[%d]", path, i), element)
	}
	if members.Len() == 0 && len(elements) == 0 {
		l.paths, l.values[path] = append(l.paths, path), value
	}
}
