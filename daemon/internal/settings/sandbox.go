package settings

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/daemon/internal/process/sandbox"
	"github.com/mcpmux/mcpmux/internal/paths"
)

func (s *Settings) newSandbox(cache string) (*command.Sandbox, error) {
	return &command.Sandbox{
		// The config may be a link into a folder of dotfiles.
		Own:  []string{filepath.Dir(s.layout.ConfigFile), s.layout.ConfigFile, s.layout.StateDir},
		Lent: []string{s.layout.State("sandbox", paths.FileName(cache))}, Helper: s.layout.State("npx-shell"),
	}, sandbox.Available()
}

func (s *Settings) clientVariables(session *plan.Session) []string {
	_, entry := s.Inventory(*session).Identify(Shim(session))
	if entry == nil {
		return nil
	}
	return slices.Collect(maps.Keys(entry.Line.Env))
}
