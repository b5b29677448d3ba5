package view

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// awkwardName draws from few characters, so that names often collide.
var awkwardName = rapid.OneOf(
	rapid.StringMatching(`[aA1_.é -]{1,4}`), rapid.StringMatching(`a{60,90}[bc]`), rapid.SampledFrom([]string{"ui", "https", "a__a", "a"}),
)

func distinctNames(t *rapid.T, label string) []string {
	return rapid.SliceOfNDistinct(awkwardName, 1, 6, rapid.ID).Draw(t, label)
}

func TestNamesMapThereAndBack(t *testing.T) {
	valid := regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	rapid.Check(t, func(t *rapid.T) {
		maxLength := rapid.SampledFrom([]int{16, 64}).Draw(t, "maxLength")
		var sources []Source
		var want []Target
		for _, server := range distinctNames(t, "servers") {
			var tools []jsonrpc.Raw
			for _, tool := range distinctNames(t, "tools") {
				tools, want = append(tools, `{"name":`+jsonrpc.String(tool)+`,"inputSchema":{"type":"object"}}`), append(want, Target{server, tool})
			}
			sources = append(sources, Source{
				Entry:   &plan.Server{Name: server, MaxNameLength: maxLength},
				Catalog: new(catalog.Catalog).With(catalog.Tools, catalog.NewList(catalog.Tools, tools, nil, false)),
			})
		}
		l := newListing(Build(Selection{}, sources, nil), catalog.Tools)
		slices.Reverse(sources)
		reversed := newListing(Build(Selection{}, sources, nil), catalog.Tools)
		for n, definition := range l.JSON.Elements()[:len(want)] {
			name := definition.Get("name").Text()
			if !valid.MatchString(name) || len(name) > maxLength || l.Targets[name] != want[n] || reversed.Targets[name] != want[n] {
				t.Fatalf("%v is listed as %q, which leads to %v, or in another order to %v", want[n], name, l.Targets[name], reversed.Targets[name])
			}
		}
	})
}

func TestURIsMapThereAndBack(t *testing.T) {
	valid := regexp.MustCompile(`^[a-z][a-z0-9+.-]*$`)
	uris := rapid.StringMatching(`(ui://|file:///|https://|urn:|a://a://|/)[a/{}%.:?#é ]{0,12}`)
	rapid.Check(t, func(t *rapid.T) {
		var sources []Source
		for _, name := range distinctNames(t, "servers") {
			sources = append(sources, Source{Entry: &plan.Server{Name: name}})
		}
		all := uriMaps(sources)
		for n, uriMap := range all {
			scheme := uriMap.scheme
			own := uris.Draw(t, "uri")
			exposed := uriMap.expose(own)
			if gotScheme, got := splitURI(exposed); got != own || slices.Index(all, URIMap{gotScheme}) != n {
				t.Fatalf("%q of %q became %q, and came back as %q of %q", own, scheme, exposed, got, gotScheme)
			}
			if !valid.MatchString(scheme) || IsWebLink(exposed) || strings.HasPrefix(exposed, appScheme) != strings.HasPrefix(own, appScheme) {
				t.Fatalf("%q became %q", own, exposed)
			}
		}
	})
}

func TestURIAsJavaScriptSpellsIt(t *testing.T) {
	if scheme, own := splitURI("docs://file///a.txt"); scheme != "docs" || own != "file:///a.txt" {
		t.Errorf("got %q of %q", own, scheme)
	}
}

func TestInstructionsFitAndShortOnesStayWhole(t *testing.T) {
	instructed := func(name, text string) Source {
		return Source{Entry: &plan.Server{Name: name}, Catalog: &catalog.Catalog{Handshake: backend.Handshake{Instructions: text}}}
	}
	got := mergeInstructions("", []string{"db is unavailable"}, []Source{
		instructed("a", strings.Repeat("😀", 5000)), instructed("b", strings.Repeat("b", 5000)), instructed("c", "Be brief."),
	})
	if units(got) > instructionUnits || units(got) < instructionUnits-10 {
		t.Errorf("%d units", units(got))
	}
	for _, want := range []string{"db is unavailable", "## a\n😀", "## b\n" + strings.Repeat("b", 2000), "## c\nBe brief."} {
		if !strings.Contains(got, want) {
			t.Errorf("%.30q is missing", want)
		}
	}
}
