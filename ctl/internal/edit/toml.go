package edit

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// tomlLayout replaces values, and adds and removes whole lines. Lines of comment always stay.
type tomlLayout struct {
	lineText
	// under holds, by the spelling of a key, the expressions at and below it.
	under map[string][]*expression
}

// An expression is a table's header or a key with its value, on whole lines.
type expression struct {
	key        []string // from the top of the document
	header     bool
	tableDepth int // how much of key comes from the header above
	// gap is where the expression before it ends.
	gap, start, end      int
	valueStart, valueEnd int
}

func parseTOML(path string, t lineText) (jsontext.Value, lineLayout, error) {
	var tree map[string]any
	if err := toml.Unmarshal([]byte(t.text), &tree); err != nil {
		line, column := 1, 1
		if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column = fault.Position()
		}
		// The parser's own words could quote a secret.
		return nil, nil, fmt.Errorf("%s:%d: not valid TOML at column %d; %s", path, line, column, t.remedy(line, "look for a missing quote, a single backslash or a repeated key"))
	}
	plain, err := json.Marshal(tree, json.Deterministic(true))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	layout := &tomlLayout{lineText: t, under: map[string][]*expression{}}

	var parser unstable.Parser
	var table []string
	done := 0
	for parser.Reset([]byte(t.text)); parser.NextExpression(); {
		node := parser.Expression()
		e, span := &expression{header: node.Kind != unstable.KeyValue, gap: done}, node.Raw
		if e.header {
			span = node.Child().Raw
		} else {
			e.key, e.tableDepth = slices.Clone(table), len(table)
		}
		for parts := node.Key(); parts.Next(); {
			e.key = append(e.key, string(parts.Node().Data))
			e.valueStart = len(t.text) - len(strings.TrimLeft(t.text[parts.Node().Raw.Offset+parts.Node().Raw.Length:], " \t="))
		}
		if e.header {
			table = e.key
		}
		e.valueEnd = int(span.Offset + span.Length)
		e.start, e.end = lineStart(t.text, int(span.Offset)), lineEnd(t.text, e.valueEnd)
		done = e.end
		for i := range e.key {
			key := tomlKey(e.key[:i+1])
			layout.under[key] = append(layout.under[key], e)
		}
	}
	return plain, layout, parser.Error()
}

func (l *tomlLayout) source(path []string) string {
	var lines strings.Builder
	for _, e := range l.under[tomlKey(path)] {
		if !e.header && e.tableDepth < len(path) {
			return ""
		}
		lines.WriteString(strings.TrimRight(l.text[e.start:e.end], "\r\n") + l.newline)
	}
	return lines.String()
}

// pair returns the expression that gives path its whole value, or nil.
func (l *tomlLayout) pair(path []string) *expression {
	if found := l.under[tomlKey(path)]; len(found) == 1 && !found[0].header && len(found[0].key) == len(path) {
		return found[0]
	}
	return nil
}

func (l *tomlLayout) splices(e Edit, old jsontext.Value) ([]splice, error) {
	for i := 1; i < len(e.Path); i++ {
		if l.pair(e.Path[:i]) != nil {
			return nil, fmt.Errorf("%q is an inline table; write each of its entries as a [%[1]s.NAME] table", tomlKey(e.Path[:i]))
		}
	}
	// A table that has lost keys comes back as it was written. In any other, the lines of comment keep their places.
	lost := func(member Member) bool { return Lookup(old, member.Name) == nil }
	if under := l.under[tomlKey(e.Path)]; e.Source != "" && old != nil && under[0].header && slices.ContainsFunc(Members(e.Value), lost) {
		splices, _ := l.change(e.Path, old, nil)
		splices[0] = splice{start: under[0].start, end: under[0].end, text: e.Source}
		return splices, nil
	}
	if old != nil || e.Value == nil {
		return l.change(e.Path, old, e.Value)
	}
	lines := append([]string{"[" + tomlKey(e.Path) + "]"}, tomlPairs(e.Value)...)
	return []splice{{section: true, text: cmp.Or(e.Source, strings.Join(lines, l.newline)+l.newline)}}, nil
}

func (l *tomlLayout) change(path []string, old, value jsontext.Value) (splices []splice, err error) {
	switch pair := l.pair(path); {
	case value == nil:
		for _, e := range l.under[tomlKey(path)] {
			splices = append(splices, l.remove(e))
		}
		return splices, nil
	case pair != nil:
		return []splice{l.replace(pair, old, value)}, nil
	case old.Kind() != '{' || value.Kind() != '{':
		return nil, errLayout
	}
	// A new key goes behind the last line of the table that stays.
	var last *expression
	for _, e := range l.under[tomlKey(path)] {
		if e.header && len(e.key) == len(path) || !e.header && e.tableDepth <= len(path) && Lookup(value, e.key[len(path)]) != nil {
			last = e
		}
	}
	for _, member := range changedMembers(old, value) {
		key, had := append(slices.Clip(path), member.Name), Lookup(old, member.Name)
		var more []splice
		switch {
		case had != nil:
			more, err = l.change(key, had, member.Value)
		case last == nil:
			err = errLayout
		case last.header:
			more = []splice{l.addLines(last.end, tomlPairs(Object(member))...)}
		default:
			more = []splice{l.addLines(last.end, indentAfter("\n"+l.text[last.start:last.valueStart], "")+tomlKey(key[last.tableDepth:])+" = "+tomlValue(member.Value))}
		}
		if err != nil {
			return nil, err
		}
		splices = append(splices, more...)
	}
	return splices, nil
}

// addLines returns the splice that adds lines behind the one that ends at end, which may be the last and lack its line end.
func (l *tomlLayout) addLines(end int, lines ...string) splice {
	end = len(strings.TrimSuffix(strings.TrimSuffix(l.text[:end], "\n"), "\r"))
	return splice{start: end, end: end, text: l.newline + strings.Join(lines, l.newline)}
}

// remove takes along the empty lines that set the expression apart.
func (l *tomlLayout) remove(e *expression) splice {
	if blank(l.text[e.gap:e.start]) {
		return splice{start: e.gap, end: e.end}
	}
	if above := lineStart(l.text, e.start-1); e.header && blank(l.text[above:e.start]) {
		return splice{start: above, end: e.end}
	}
	return splice{start: e.start, end: e.end}
}

// replace leaves the text of an array's elements alone if others only come or go before them.
func (l *tomlLayout) replace(e *expression, old, value jsontext.Value) splice {
	dropped, added, common := SplitCommonEnd(old, value)
	inside := e.valueStart + len("[")
	// An array may hold nothing but arguments that are commented out.
	if written, separator := l.text[inside:e.valueEnd], ", "; common > 0 || old.Kind() == '[' && value.Kind() == '[' && strings.Contains(written, "#") {
		if rest, found := strings.CutPrefix(written, tomlList(dropped)+","); found && len(added) == 0 {
			return splice{start: inside, end: e.valueEnd - len(strings.TrimPrefix(rest, " "))}
		}
		if strings.HasPrefix(written, l.newline) {
			separator = ","
		}
		if len(dropped) == 0 && len(added) > 0 {
			return splice{start: inside, end: inside, text: tomlList(added) + separator}
		}
	}
	return splice{start: e.valueStart, end: e.valueEnd, text: tomlValue(value)}
}

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func tomlKey(path []string) string {
	parts := slices.Clone(path)
	for i, part := range parts {
		if !bareKey.MatchString(part) {
			parts[i] = tomlValue(Marshal(part))
		}
	}
	return strings.Join(parts, ".")
}

func tomlPairs(object jsontext.Value) []string {
	var pairs []string
	for _, member := range Members(object) {
		pairs = append(pairs, tomlKey([]string{member.Name})+" = "+tomlValue(member.Value))
	}
	return pairs
}

func tomlValue(value jsontext.Value) string {
	if value.Kind() == '{' {
		return "{ " + strings.Join(tomlPairs(value), ", ") + " }"
	}
	if value.Kind() == '[' {
		return "[" + tomlList(Elements(value)) + "]"
	}
	// JSON's scalars are TOML's too, except that TOML forbids a bare DEL.
	return strings.ReplaceAll(string(value), "\x7f", `\u007f`)
}

func tomlList(elements []jsontext.Value) string {
	parts := make([]string, len(elements))
	for i, element := range elements {
		parts[i] = tomlValue(element)
	}
	return strings.Join(parts, ", ")
}
