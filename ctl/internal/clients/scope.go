package clients

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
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
	// Doc is the file's content. It is nil if Err says why that cannot be read.
	Doc *edit.File
	Err error

	// user is the client's user-level scope. Claude Code's file can be large, so what is read from it is kept.
	user           *Scope
	remembered     []string
	claudeProjects func() (map[string]claudeSettings, error)
}

// InProjectFile reports whether the list is in the project's folder, so that it may have come with a clone.
func (s *Scope) InProjectFile() bool { return s.Project != "" && len(s.Path) == 1 }

// At returns the path of the entry of that name.
func (s *Scope) At(name string) []string { return append(slices.Clip(s.Path), name) }

func (s *Scope) members() []edit.Member {
	if s.Doc == nil {
		return nil
	}
	return edit.Members(s.Doc.Get(s.Path...))
}

// ServerCount is the number of entries that do not start the shim.
func (s *Scope) ServerCount() int { return len(s.members()) - len(s.Shims()) }

// Scopes reads the clients' files. It returns each client's user-level list, even if its
// file is missing, and after it those of the current project and of the projects that clients remember.
func (m Machine) Scopes() []*Scope {
	users := map[*Client]*Scope{}
	for _, client := range All {
		user := openScope(client, client.userFile(m))
		user.user, user.remembered, users[client] = user, user.projects(), user
		user.claudeProjects = sync.OnceValues(func() (projects map[string]claudeSettings, err error) {
			err = user.Doc.Decode(&projects, "projects")
			return projects, err
		})
	}
	current := m.currentFolders()
	projects := m.Projects([]*Scope{users[ClaudeCode], users[Codex]})
	var local []*Scope
	for _, project := range users[ClaudeCode].remembered {
		scope := *users[ClaudeCode]
		scope.remembered = nil
		scope.Path, scope.Project = []string{"projects", project, "mcpServers"}, edit.Resolve(filepath.Clean(project))
		if scope.Current = slices.Contains(current, scope.Project); len(scope.members()) > 0 {
			local = append(local, &scope)
		}
	}

	var scopes []*Scope
	for _, client := range All {
		if scopes = append(scopes, users[client]); client == ClaudeCode {
			scopes = append(scopes, local...)
		}
		for _, project := range projects {
			file := filepath.Join(project, filepath.FromSlash(client.projectFile))
			if _, err := os.Stat(file); err != nil || client.projectFile == "" || edit.Resolve(file) == edit.Resolve(users[client].File) {
				continue
			}
			scope := openScope(client, file)
			scope.Project, scope.Current, scope.user = project, slices.Contains(current, project), users[client]
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

// Projects returns the current project's folders, and those that the scopes' clients remember.
func (m Machine) Projects(scopes []*Scope) []string {
	projects := m.currentFolders()
	for _, scope := range scopes {
		for _, project := range scope.remembered {
			projects = append(projects, edit.Resolve(filepath.Clean(project)))
		}
	}
	slices.Sort(projects)
	return slices.Compact(projects)
}

// projects returns the folders, as written, that a user-level file has settings for and that still exist.
func (s *Scope) projects() []string {
	if s.Doc == nil {
		return nil
	}
	var folders []string
	for _, project := range edit.Members(s.Doc.Get("projects")) {
		if info, err := os.Stat(project.Name); err == nil && info.IsDir() && filepath.IsAbs(project.Name) {
			folders = append(folders, project.Name)
		}
	}
	return folders
}

func openScope(client *Client, file string) *Scope {
	scope := &Scope{Client: client, File: file, Path: []string{client.key}}
	if scope.Doc, scope.Err = edit.Open(file); scope.Err == nil {
		scope.Err = scope.Doc.Decode(&struct{}{}, client.key)
	}
	if scope.Err != nil {
		scope.Doc = nil
	}
	return scope
}

// currentFolders returns the current folder and, within a checkout, those above it.
func (m Machine) currentFolders() []string {
	dir := edit.Resolve(m.Dir)
	folders := []string{dir}
	for root := configfile.Checkout(dir); root != "" && dir != root; folders = append(folders, dir) {
		dir = filepath.Dir(dir)
	}
	return folders
}
