package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// Scope is one list of servers in one of a client's files.
type Scope struct {
	Client *Client
	File   string
	// Path leads to the list within the file.
	Path []string
	// Project is the folder in which the list applies; empty means everywhere.
	Project string
	// Current says that the current folder is in Project.
	Current bool
	// Local marks Claude Code's list for one project, which lies in its user-level file.
	Local bool
	// Agent names the subagent whose file has the list, and Plugin the plugin.
	Agent  string
	Plugin *Plugin
	// Doc is the file's content. It is nil if Err says why that cannot be read.
	Doc     *edit.File
	Err     error
	Entries []*Entry
}

// InProjectFile reports whether the list is in the project's folder, so that it may have come with a clone.
func (s *Scope) InProjectFile() bool { return s.Project != "" && !s.Local }

// Origin says in a few words whose list it is.
func (s *Scope) Origin() string {
	origin := s.Client.ID
	if s.Plugin != nil {
		origin += " plugin " + s.Plugin.ID
	} else if s.Agent != "" {
		origin += " agent " + s.Agent
	}
	if s.Project != "" {
		origin += " in " + ui.Path(s.Project)
	}
	return origin
}

// At returns the path of the entry of that name.
func (s *Scope) At(name string) []string { return append(slices.Clip(s.Path), name) }

// Entry returns the entry of that name, or nil.
func (s *Scope) Entry(name string) *Entry {
	if s.Doc == nil || s.Doc.Kind(s.At(name)...) == 0 {
		return nil
	}
	return s.read(name, s.Doc.Get(s.At(name)...))
}

// Misplaced says so if the file has its servers where the client does not look for them.
func (s *Scope) Misplaced() string {
	if s.Doc == nil || s.Local || s.Agent != "" || s.Doc.Kind(s.Path...) != 0 {
		return ""
	}
	others := s.Doc.Names()
	if filepath.Base(s.File) == claudeProjectFile && others != nil || slices.Contains(others, "servers") || slices.Contains(others, "mcpServers") {
		return fmt.Sprintf("has no %q, so %s reads no server from it", s.Client.key, s.Client.Name)
	}
	return ""
}

// Scopes reads the clients' files. It returns each client's user-level lists, one even if its file
// is missing, and after them those of the current project and of the projects that clients remember.
func (m Machine) Scopes() []*Scope {
	users := map[*Client][]*Scope{}
	for _, client := range All {
		users[client] = m.userScopes(client)
	}
	current, projects := m.currentFolders(), m.Projects(slices.Concat(users[ClaudeCode], users[Codex]))

	var scopes []*Scope
	for _, client := range All {
		scopes = append(scopes, users[client]...)
		if client == ClaudeCode {
			for _, written := range users[client][0].remembered() {
				if local := users[client][0].local(written); local.Entries != nil {
					scopes = append(scopes, local)
				}
			}
		}
		for _, project := range projects {
			for _, file := range glob(project, client.projectFiles...) {
				// In the home folder, a project's file can be the user-level one.
				if !slices.ContainsFunc(users[client], func(user *Scope) bool { return paths.SameFile(user.File, file) }) {
					scopes = append(scopes, openScopes(client, file, project)...)
				}
			}
		}
	}
	for _, scope := range scopes {
		scope.Current = slices.Contains(current, scope.Project)
	}
	return scopes
}

func (m Machine) userScopes(client *Client) (scopes []*Scope) {
	files := client.userFiles(m)
	for _, file := range files {
		if _, err := os.Lstat(file); err == nil {
			scopes = append(scopes, openScopes(client, file, "")...)
		}
	}
	if scopes == nil {
		return openScopes(client, files[0], "")
	}
	return scopes
}

// Projects returns the current project's folders, and those that the scopes' clients remember.
func (m Machine) Projects(scopes []*Scope) []string {
	projects := append(m.currentFolders(), m.Also...)
	for _, scope := range scopes {
		for _, project := range scope.remembered() {
			projects = append(projects, edit.Resolve(filepath.Clean(project)))
		}
	}
	slices.Sort(projects)
	return slices.Compact(projects)
}

// remembered returns the folders, as written, that a user-level file has settings for and that still exist.
func (s *Scope) remembered() []string {
	if s.Doc == nil || s.Project != "" {
		return nil
	}
	return slices.DeleteFunc(s.Doc.Names("projects"), func(folder string) bool {
		info, err := os.Stat(folder)
		return err != nil || !info.IsDir() || !filepath.IsAbs(folder)
	})
}

// local returns the list that Claude Code's user-level file has, or would have, for a folder.
func (s *Scope) local(written string) *Scope {
	local := &Scope{Client: s.Client, File: s.File, Project: edit.Resolve(filepath.Clean(written)), Local: true, Doc: s.Doc, Err: s.Err}
	return local.withList("projects", written, s.Client.key)
}

// openScopes returns the lists of one file: a single one, but for the cases below.
func openScopes(client *Client, file, project string) []*Scope {
	scope := Scope{Client: client, File: file, Project: project}
	scope.Doc, scope.Err = edit.Open(file)
	has := func(path ...string) bool { return scope.Doc != nil && scope.Doc.Kind(path...) == '{' }
	switch {
	case client == Copilot && project != "" && scope.Doc != nil && !has(client.key) && !has("servers"):
		// Copilot CLI also takes a file that is nothing but the list.
		return []*Scope{scope.withList()}
	case client == Copilot && filepath.Base(file) == claudeProjectFile:
		// In any other form the file counts as Claude Code's.
		return nil
	case client.ID == "kiro" && has("powers", client.key):
		powers := scope.withList("powers", client.key)
		for _, e := range powers.Entries {
			e.obstruct("it belongs to a power, whose entries Kiro writes anew")
		}
		return []*Scope{scope.withList(client.key), powers}
	case client == OpenCode && has(client.key, "servers") && scope.Doc.Kind(client.key, "servers", "type") != '"':
		// Its second version has the list one level down, and still reads the first one's.
		return []*Scope{scope.withList(client.key, "servers"), scope.withList(client.key)}
	}
	return []*Scope{scope.withList(client.key)}
}

// withList returns a copy of the scope for the list at path.
func (s Scope) withList(path ...string) *Scope {
	s.Path = path
	if s.Doc == nil {
		return &s
	}
	if kind := s.Doc.Kind(path...); kind != 0 && kind != 'n' && kind != '{' {
		s.Doc, s.Err = nil, fmt.Errorf("%s: %q has a value of the wrong type", s.File, strings.Join(path, "."))
		return &s
	}
	for _, name := range s.Doc.Names(path...) {
		if e := s.Entry(name); e.isServer() {
			s.Entries = append(s.Entries, e)
		}
	}
	return &s
}

// currentFolders returns the current folder and, within a checkout, those above it and the repository's main checkout.
func (m Machine) currentFolders() []string { return foldersOf(m.Dir) }

func foldersOf(dir string) []string {
	if dir == "" {
		return nil
	}
	dir = edit.Resolve(dir)
	folders := []string{dir}
	for root := configfile.Checkout(dir); root != "" && dir != root; folders = append(folders, dir) {
		dir = filepath.Dir(dir)
	}
	if main := mainCheckout(dir); main != "" && main != dir {
		folders = append(folders, main)
	}
	return folders
}

// mainCheckout returns the checkout that holds dir or, for a linked worktree, the one that it was made from.
// It returns dir outside any checkout, and "" for the worktree of a bare repository.
func mainCheckout(dir string) string {
	root := configfile.Checkout(dir)
	if root == "" {
		return dir
	}
	switch repository := trust.Locate(root).Repository; {
	case repository == "":
		return root
	case filepath.Base(repository) == ".git":
		return filepath.Dir(repository)
	}
	return ""
}
