//go:build unix

package importer_test

import (
	"context"
	"slices"
	"testing"

	"github.com/mcpmux/mcpmux/ctl/internal/importer"
	"github.com/mcpmux/mcpmux/ctl/internal/journal"
)

func (s *scratch) apply(command func(context.Context, importer.Options) (*importer.Plan, error)) (changed int) {
	s.Helper()
	plan, err := command(s.Context(), s.options)
	s.must(err)
	_, err = journal.Apply(s.layout, "connect", plan.Changes)
	s.must(err)
	return len(plan.Changes)
}

func TestEachClientCanBeConnected(t *testing.T) {
	const goose, opencode = ".config/goose/config.yaml", ".config/opencode/opencode.json"
	s := newScratch(t, files{
		user:  `{"servers": {"db": {"command": "db"}, "docs": {"command": "docs"}}}`,
		goose: "extensions:\n  mine:\n    cmd: db\n", opencode: `{"mcp": {"servers": {}}}`,
	})
	s.run()
	if changed, again := s.apply(importer.Connect), s.apply(importer.Connect); changed != len(s.options.Clients) || again != 0 {
		t.Errorf("%d files changed, and then %d", changed, again)
	}
	for at, want := range map[string]string{
		goose + " extensions/mcpmux":                       `{"args":["--only","!db"],"cmd":"@SHIM","description":"","enabled":true,"name":"mcpmux","type":"stdio"}`,
		opencode + " mcp/servers/mcpmux":                   `{"type":"local","command":["@SHIM"]}`,
		".copilot/mcp-config.json mcpServers/mcpmux":       `{"type":"local","command":"@SHIM","args":[],"tools":["*"]}`,
		".config/zed/settings.json context_servers/mcpmux": `{"command":"@SHIM","args":[]}`,
	} {
		if got := s.value(at); got != want {
			t.Errorf("%s\n got %s\nwant %s", at, got, want)
		}
	}

	s.options.Only = []string{"docs"}
	s.apply(importer.Connect)
	if got := s.reach()["goose"]; !slices.Equal(got, []string{"db", "docs"}) || !slices.Equal(s.reach()["zed"], []string{"docs"}) {
		t.Errorf("with --only the clients get %v", s.reach())
	}
	s.apply(importer.Disconnect)
	if got := s.reach(); len(got) != 1 || !slices.Equal(got["goose"], []string{"db"}) {
		t.Errorf("once disconnected the clients get %v", got)
	}
}
