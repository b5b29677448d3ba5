package clients

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tidwall/match"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

// applySettings adds what a client keeps outside the entry: approvals, switches and rules for tools.
// The error is a reason for the entry to stay.
func (m Machine) applySettings(e *Entry, scopes []*Scope) error {
	user := e.user
	if user.Err != nil {
		return user.Err
	}
	switch e.Client {
	case ClaudeCode:
		return m.applyClaude(e)
	case Gemini:
		return m.applyGemini(e, user.Doc, scopes)
	case Codex:
		return checkCodexProject(e)
	}
	return nil
}

// nearest returns the value of the deepest folder at or above dir.
func nearest[T any](byFolder map[string]T, dir string) (value T, found bool) {
	deepest := ""
	for written, candidate := range byFolder {
		if folder := edit.Resolve(filepath.Clean(written)); Within(dir, folder) && len(folder) > len(deepest) {
			deepest, value, found = folder, candidate, true
		}
	}
	return value, found
}

// Within reports whether dir is folder or lies below it.
func Within(dir, folder string) bool {
	relative, err := filepath.Rel(folder, dir)
	return err == nil && filepath.IsLocal(relative)
}

func readSettings(path string, into any) error {
	doc, err := edit.Open(path)
	if err != nil {
		return err
	}
	return doc.Decode(into)
}

// ruledTools returns the tools that rules name behind a server's prefix, and whether one covers the whole server.
func ruledTools(rules []string, server, prefix string) (tools []string, all bool) {
	for _, rule := range rules {
		switch tool, ok := strings.CutPrefix(rule, prefix); {
		case rule == server || match.Match(prefix, rule):
			all = true
		case ok:
			tools = append(tools, tool)
		}
	}
	return tools, all
}

// restrict carries over what is switched off, if that holds wherever the entry does.
func (e *Entry) restrict(project string, tools []string, off bool) {
	switch {
	case project == "" || project == e.Project:
		e.Spec.ExcludeTools, e.Spec.Disabled = append(e.Spec.ExcludeTools, tools...), e.Spec.Disabled || off
	case off:
		e.NameBound = fmt.Sprintf("it is switched off in %s alone", ui.Path(project))
	case tools != nil:
		e.NameBound = fmt.Sprintf("some of its tools are switched off in %s alone", ui.Path(project))
	}
}
