package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/russross/blackfriday/v2"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestMain(m *testing.M) {
	// The pages show what users see, and their examples look for no race.
	harness.PlainBinaries = true
	m.Run()
}

type page struct {
	// name is the path within the repository.
	name    string
	links   []string
	anchors map[string]bool
	steps   []step
}

// A step is a code block with the directives above it, or a setup or client directive, which has no block.
type step struct {
	directives     map[string]string
	language, code string
}

func (s step) has(directive string) bool {
	_, found := s.directives[directive]
	return found
}

var (
	directivePattern = regexp.MustCompile(`(?s)<!--\s*example:\s*(tested by|not run|\w+),?\s*(.*?)\s*-->`)
	notInAnchor      = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func readPages(t *testing.T) []page {
	t.Helper()
	docs, _ := filepath.Glob(harness.Repo("docs", "*.md")) // The pattern is valid.
	pages := []page{readPage(t, "README.md"), readPage(t, "CHANGELOG.md")}
	for _, path := range docs {
		pages = append(pages, readPage(t, "docs/"+filepath.Base(path)))
	}
	return pages
}

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(harness.Repo(name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	p, pending := page{name: name, anchors: map[string]bool{}}, map[string]string{}
	parser := blackfriday.New(blackfriday.WithExtensions(blackfriday.Tables | blackfriday.FencedCode | blackfriday.SpaceHeadings | blackfriday.NoIntraEmphasis))
	parser.Parse([]byte(read(t, name))).Walk(func(node *blackfriday.Node, entering bool) blackfriday.WalkStatus {
		if !entering {
			return blackfriday.GoToNext
		}
		switch node.Type {
		case blackfriday.Link, blackfriday.Image:
			p.links = append(p.links, string(node.Destination))
		case blackfriday.Heading:
			p.anchors[anchorOf(node)] = true
		case blackfriday.CodeBlock:
			p.steps = append(p.steps, step{pending, string(node.Info), string(node.Literal)})
			pending = map[string]string{}
		case blackfriday.HTMLBlock, blackfriday.HTMLSpan:
			for _, found := range directivePattern.FindAllStringSubmatch(string(node.Literal), -1) {
				switch word, rest := found[1], found[2]; word {
				case "setup", "client":
					p.steps = append(p.steps, step{directives: map[string]string{word: rest}})
				case "file", "fails", "background", "answer", "tested by", "not run":
					pending[word] = rest
				default:
					t.Errorf("%s: unknown directive %s", name, found[0])
				}
			}
		}
		return blackfriday.GoToNext
	})
	if len(pending) > 0 {
		t.Errorf("%s: no block follows %v", name, pending)
	}
	return p
}

// anchorOf follows GitHub's rule.
func anchorOf(heading *blackfriday.Node) string {
	var text strings.Builder
	heading.Walk(func(node *blackfriday.Node, _ bool) blackfriday.WalkStatus {
		text.Write(node.Literal)
		return blackfriday.GoToNext
	})
	return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(text.String()), ""), " ", "-")
}
