package clients

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
)

var serversKey = regexp.MustCompile(`(?m)^[\[\s]*(mcpServers|mcp_servers)\b`)

// AgentScopes returns the lists of servers that stand inline in the files of subagents.
func (m Machine) AgentScopes(projects []string) (scopes []*Scope) {
	for _, kind := range []struct {
		client       *Client
		home, folder string
		patterns     []string
	}{
		{ClaudeCode, m.claudeHome(), ".claude", []string{"agents/*.md", "agents/*/*.md"}},
		{Codex, m.codexHome(), ".codex", []string{"agents/*.toml"}},
		{Gemini, m.geminiHome(), ".gemini", []string{"agents/*.md"}},
	} {
		for _, project := range append([]string{""}, projects...) {
			folder := kind.home
			if project != "" {
				folder = join(project, kind.folder)
			}
			for _, file := range glob(folder, kind.patterns...) {
				head, _, _ := bytes.Cut(smallFile(file), []byte("\n---"))
				key := serversKey.FindSubmatch(head)
				if key == nil || project != "" && edit.Resolve(folder) == edit.Resolve(kind.home) {
					continue
				}
				scope := Scope{Client: kind.client, File: file, Project: project, Agent: strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))}
				scope.Doc, scope.Err = edit.Open(file)
				list := scope.withList(string(key[1]))
				// A bare name refers to a server that is defined elsewhere.
				list.Entries = slices.DeleteFunc(list.Entries, func(e *Entry) bool { return e.Raw.Kind() != '{' })
				list.Current = slices.Contains(m.currentFolders(), project)
				scopes = append(scopes, list)
			}
		}
	}
	return scopes
}
