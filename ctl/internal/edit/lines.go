package edit

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/internal/config"
)

// A lineDocument is TOML or YAML. All edits become splices of the same text, which is then parsed once to check them.
type lineDocument struct {
	lineText
	path   string
	parse  lineParser
	root   *node
	layout lineLayout
}

type lineText struct{ text, newline string }

// A lineParser returns what a text means, as JSON, and where its parts are.
type lineParser func(path string, text lineText) (jsontext.Value, lineLayout, error)

type lineLayout interface {
	source(path []string) string
	// splices returns what turns old into the edit's value.
	splices(e Edit, old jsontext.Value) ([]splice, error)
}

// A splice replaces the bytes from start to end.
type splice struct {
	start, end int
	text       string
	// section says that the text goes to the very end instead, after an empty line.
	section bool
}

var errLayout = errors.New("it cannot be changed as it is laid out; edit it by hand")

func parseLines(path, text string, parse lineParser) (*lineDocument, error) {
	d := &lineDocument{lineText: lineText{text, lineEnding([]byte(text))}, path: path, parse: parse}
	plain, layout, err := parse(path, d.lineText)
	d.root, d.layout = &node{text: plain, plain: plain}, layout
	return d, err
}

// remedy names what a copy from a web page has left in a faulty line, if anything.
func (t lineText) remedy(line int, usual string) string {
	lines := strings.Split(t.text, "\n")
	switch faulty := lines[min(max(line, 1), len(lines))-1]; {
	case strings.HasPrefix(faulty, "```"):
		return config.ExplainSyntax("invalid character '`'")
	case strings.ContainsRune(faulty, '\u00a0'):
		return config.ExplainSyntax(`invalid character '\u00a0'`)
	}
	return usual
}

func (d *lineDocument) values() *node { return d.root }

func (d *lineDocument) bytes() []byte { return []byte(d.text) }

func (d *lineDocument) source(path []string) string { return d.layout.source(path) }

func (d *lineDocument) check(e Edit) error {
	_, err := d.layout.splices(e, d.root.at(e.Path).value())
	return err
}

func (d *lineDocument) apply(edits []Edit) error {
	var splices []splice
	for _, e := range edits {
		more, err := d.layout.splices(e, d.root.at(e.Path).value())
		if err != nil {
			return err
		}
		splices = append(splices, more...)
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return a.start - b.start })
	var out strings.Builder
	var sections []string
	copied := 0
	for _, s := range splices {
		switch {
		case s.section:
			sections = append(sections, s.text)
		case s.start < copied:
			return errLayout
		default:
			out.WriteString(d.text[copied:s.start] + s.text)
			copied = s.end
		}
	}
	out.WriteString(d.text[copied:])
	for _, section := range sections {
		for out.Len() > 0 && !strings.HasSuffix(out.String(), "\n"+d.newline) {
			out.WriteString(d.newline)
		}
		out.WriteString(section)
	}
	changed, err := parseLines(d.path, out.String(), d.parse)
	if err != nil || slices.ContainsFunc(edits, func(e Edit) bool { return !Equal(changed.root.at(e.Path).value(), e.Value) }) {
		return errLayout
	}
	*d = *changed
	return nil
}
