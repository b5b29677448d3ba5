package edit

import (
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

// tomlDocument edits whole lines. Lines of comment always stay.
type tomlDocument struct {
	text        string
	plain       jsontext.Value
	expressions []expression
}

// An expression is a table's header or a key with its value, on whole lines.
type expression struct {
	key        []string // from the top of the document
	header     bool
	tableDepth int // how much of key comes from the header above
	start, end int
}

func parseTOML(path, text string) (*tomlDocument, error) {
	var tree map[string]any
	if err := toml.Unmarshal([]byte(text), &tree); err != nil {
		line, column := 1, 1
		if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column = fault.Position()
		}
		// The parser's own words could quote a secret.
		return nil, fmt.Errorf("%s:%d: not valid TOML at column %d; look for a missing quote, a single backslash or a repeated key", path, line, column)
	}
	plain, err := json.Marshal(tree, json.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	d := &tomlDocument{text: text, plain: plain}

	var parser unstable.Parser
	var table []string
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		node := parser.Expression()
		e, span := expression{header: node.Kind != unstable.KeyValue}, node.Raw
		if e.header {
			span = node.Child().Raw
		} else {
			e.key, e.tableDepth = slices.Clone(table), len(table)
		}
		for parts := node.Key(); parts.Next(); {
			e.key = append(e.key, string(parts.Node().Data))
		}
		if e.header {
			table = e.key
		}
		e.start, e.end = lineStart(text, int(span.Offset)), lineEnd(text, int(span.Offset+span.Length))
		d.expressions = append(d.expressions, e)
	}
	return d, parser.Error()
}

func under(key, path []string) bool {
	return len(key) >= len(path) && slices.Equal(key[:len(path)], path)
}

func (d *tomlDocument) get(path []string) jsontext.Value {
	value := d.plain
	for _, name := range path {
		value = Lookup(value, name)
	}
	return value
}

func (d *tomlDocument) source(path []string) string {
	var lines strings.Builder
	for _, e := range d.expressions {
		if !under(e.key, path) {
			continue
		}
		if !e.header && e.tableDepth < len(path) {
			return ""
		}
		lines.WriteString(strings.TrimRight(d.text[e.start:e.end], "\r\n") + lineEnding(d.text))
	}
	return lines.String()
}

func (d *tomlDocument) remove(path []string) (string, error) { return d.restore(path, "") }

// restore puts source where the table stood, or else at the end.
func (d *tomlDocument) restore(path []string, source string) (string, error) {
	var out strings.Builder
	copied := 0
	for _, e := range d.expressions {
		if !e.header && len(e.key) < len(path) && under(path, e.key) {
			return "", fmt.Errorf("%q is an inline table; write each of its entries as a [%s.NAME] table", tomlKey(e.key), tomlKey(e.key))
		}
		if !under(e.key, path) {
			continue
		}
		kept := d.text[copied:e.start]
		copied = e.end
		switch {
		case e.header && source != "":
			kept, source = kept+source, ""
		case blank(kept):
			kept = ""
		case e.header:
			// The empty line that set the table apart goes with it.
			if last := lineStart(kept, len(kept)-1); blank(kept[last:]) {
				kept = kept[:last]
			}
		}
		out.WriteString(kept)
	}
	text, newline := out.String()+d.text[copied:], lineEnding(d.text)
	if source == "" {
		return text, nil
	}
	for text != "" && !strings.HasSuffix(text, "\n"+newline) {
		text += newline
	}
	return text + source, nil
}

func (d *tomlDocument) set(path []string, value jsontext.Value) (string, error) {
	if Equal(d.get(path), value) {
		return d.text, nil
	}
	lines := append([]string{"[" + tomlKey(path) + "]"}, tomlPairs(value)...)
	return d.restore(path, strings.Join(append(lines, ""), lineEnding(d.text)))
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
	var elements []jsontext.Value
	if value.Kind() == '[' && json.Unmarshal(value, &elements) == nil {
		parts := make([]string, len(elements))
		for i, element := range elements {
			parts[i] = tomlValue(element)
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	// JSON's scalars are TOML's too, except that TOML forbids a bare DEL.
	return strings.ReplaceAll(string(value), "\x7f", `\u007f`)
}
