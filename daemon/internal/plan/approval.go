package plan

import (
	"fmt"
	"maps"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// expandApproved expands an entry, and keeps one of a found file to what its approval covers.
func (p *planner) expandApproved(source Source, entry *config.Entry) (config.Expanded, error) {
	sources := p.sources(source)
	if source.Outside && p.nested(source).NamesCode(entry) {
		sources.Root, sources.Variables = source.Dir, maps.Clone(sources.Variables)
		sources.Variables["PWD"], sources.Variables["CLAUDE_PROJECT_DIR"] = source.Dir, source.Dir
	}
	expanded, err := entry.Expand(sources)
	if err != nil || source.Origin != Found {
		return expanded, err
	}
	return expanded, p.checkVariables(source, entry, expanded)
}

func (p *planner) nested(source Source) trust.Nested {
	return trust.Nested{Dir: source.Dir, Root: p.root, IsFile: p.host.IsFile}
}

func (p *planner) checkVariables(source Source, entry *config.Entry, expanded config.Expanded) error {
	approvals, variables := source.Approvals, trust.Variables(entry, expanded.FromFile)
	if approvals.NeedsMigration(entry) {
		var err error
		if approvals, err = p.host.MigrateApproval(source.Dir, entry, expanded.EnvFile, variables); err != nil {
			return fmt.Errorf("the variables of its envFile cannot be recorded with its approval: %w", err)
		}
	}
	var names []string
	for _, v := range approvals.Unapproved(entry, variables) {
		names = append(names, config.ShellWord(v.Name))
	}
	const mostNamed = 5
	if len(names) > mostNamed {
		names = append(names[:mostNamed], "more")
	}
	if len(names) > 0 {
		return fmt.Errorf("its envFile has changed since it was approved (%s); review it with `mcpctl trust %s`",
			strings.Join(names, ", "), config.ShellWord(p.root))
	}
	return nil
}
