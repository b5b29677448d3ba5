package manual

import (
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestLinksLeadSomewhere(t *testing.T) {
	pages, anchors := readPages(t), map[string]map[string]bool{}
	for _, p := range pages {
		anchors[p.name] = p.anchors
	}
	for _, p := range pages {
		for _, link := range p.links {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := p.name
			if file != "" {
				target = path.Join(path.Dir(p.name), file)
			}
			if _, err := os.Stat(harness.Repo(target)); err != nil || anchor != "" && !anchors[target][anchor] {
				t.Errorf("%s: %s leads nowhere", p.name, link)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	pages := readPages(t)
	for _, p := range pages[1:] {
		if !slices.Contains(pages[0].links, p.name) {
			t.Errorf("README.md has no link to %s", p.name)
		}
	}
}
