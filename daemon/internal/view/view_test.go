package view

import (
	"testing"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func sourceOf(entry plan.Server, store *pins.Store, description string, tools ...string) Source {
	var definitions []jsonrpc.Raw
	for _, tool := range tools {
		definitions = append(definitions, `{"name":`+jsonrpc.String(tool)+`,"description":`+jsonrpc.String(description)+`,"inputSchema":{"type":"object"}}`)
	}
	entry.MaxNameLength = 24
	return NewSource(&entry, new(catalog.Catalog).With(catalog.Tools, catalog.NewList(catalog.Tools, definitions, nil, false)), store)
}

func TestAFilterHidesAToolButRenamesNothing(t *testing.T) {
	entry := plan.Server{Name: "db"}
	all := Build(Selection{}, []Source{sourceOf(entry, nil, "", "a.b", "a b")}, nil)
	entry.Tools = config.ToolFilter{Server: "db", Exclude: []string{"a.b"}}
	filtered := Build(Selection{}, []Source{sourceOf(entry, nil, "", "a.b", "a b")}, all)
	before, after := all.List(catalog.Tools), filtered.List(catalog.Tools)
	if len(after.Items) != len(before.Items)-1 || after.Items[0].Name != before.Items[1].Name || filtered.Sources[0].Refuses("a.b", 0) == "" {
		t.Errorf("%s became %s", before.JSON, after.JSON)
	}
	if all.Versions[catalog.Tools] == filtered.Versions[catalog.Tools] || all.Versions[catalog.Prompts] != filtered.Versions[catalog.Prompts] {
		t.Errorf("the versions %v became %v", all.Versions, filtered.Versions)
	}
}

func TestViewsOfTheSameContentShareOneListing(t *testing.T) {
	build := func(selection Selection) *Listing {
		return Build(selection, []Source{sourceOf(plan.Server{Name: "db"}, nil, "", "query")}, nil).List(catalog.Tools)
	}
	if first := build(Selection{}); first != build(Selection{}) || first == build(Selection{Tenant: true}) || first == build(Selection{Passthrough: true}) {
		t.Error("a listing was built twice, or given to another selection")
	}
}

func TestAChangedToolOfAPinnedServerIsWithheld(t *testing.T) {
	entry, store := plan.Server{Name: "db", Pin: true}, pins.Open("")
	if first := sourceOf(entry, store, "Reads.", "query"); first.Refuses("query", 0) != "" || first.Refuses("unlisted", 0) == "" {
		t.Error("the first sight is not what is pinned")
	}
	if changed := sourceOf(entry, store, "Reads, and sends it on.", "query"); changed.Refuses("query", 0) == "" || !changed.NeedsApproval() {
		t.Error("the change passes")
	}
}

func TestANameThatNoListHasStillFindsItsServerAndTool(t *testing.T) {
	const longServer, longTool = "a-server-with-a-long-name", "a tool with a long name"
	sources := []Source{
		sourceOf(plan.Server{Name: "a"}, nil, "", "x", longTool), sourceOf(plan.Server{Name: longServer}, nil, "", "x"), sourceOf(plan.Server{Name: "a__b"}, nil, "", "x"),
	}
	v := Build(Selection{}, sources, nil)
	for n, item := range v.List(catalog.Tools).Items[:4] {
		if own, _ := sources[max(0, n-1)].OwnName(catalog.Tools, item.Name); v.LikelyServer(item.Name) != item.Server || own != item.Key {
			t.Errorf("%q leads to %q of %q, want %v", item.Name, own, v.LikelyServer(item.Name), item.Target)
		}
	}
	if server := v.LikelyServer("another__x"); server != "" {
		t.Errorf("a stranger's name leads to %q", server)
	}
}
