// Package inventory is the one list of servers: those of the config, those that are wrapped in a client's file, and
// those that were seen wrapped by hand. It names each, and tells which one a name or a session means.
// Reading the clients' files is left to mcpctl.
package inventory

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// The errors of Find.
var (
	ErrUnknown   = errors.New("no server is named")
	ErrAmbiguous = errors.New("names several servers")
)

// Server is the entries of one name that start the same, or stand in the same place.
type Server struct {
	Name    string
	Entries []*Entry
}

// List holds the servers by their own names. The zero value is empty.
type List struct {
	byName map[string][]*Server
	byKey  map[[3]string]*Server
}

// ProjectOf returns the path that a folder has in all worktrees of its repository.
func ProjectOf(dir string) string { return trust.Locate(dir).InMainWorktree() }

// Add returns the server that an entry belongs to.
func (l *List) Add(e Entry) *Server {
	if l.byName == nil {
		l.byName, l.byKey = map[string][]*Server{}, map[[3]string]*Server{}
	}
	place, line := [3]string{e.Name, e.Owner, e.Project}, [3]string{e.Name, "", e.Digest}
	s := l.byKey[place]
	if s == nil && e.Digest != "" {
		s = l.byKey[line]
	}
	if s == nil {
		s = &Server{Name: e.Name}
		l.byName[e.Name] = append(l.byName[e.Name], s)
	}
	s.Entries, l.byKey[place], l.byKey[line] = append(s.Entries, &e), s, s
	return s
}

// AddConfigured adds a server of one of mcpmux's own files, given the path of the user config.
func (l *List) AddConfigured(name, file, userConfig string) *Server {
	e := Entry{Name: name, Owner: Config, File: file}
	switch {
	case filepath.Base(file) == config.ProjectFileName:
		e.Dir, e.Project = filepath.Dir(file), ProjectOf(filepath.Dir(file))
	case file != userConfig:
		// A file that is given with --config applies in no folder.
		e.Dir, e.Project = file, file
	}
	return l.Add(e)
}

// Servers returns all, by name.
func (l *List) Servers() (all []*Server) {
	for _, name := range slices.Sorted(maps.Keys(l.byName)) {
		all = append(all, l.byName[name]...)
	}
	return all
}

// Namesakes returns the servers whose own name that is.
func (l *List) Namesakes(name string) []*Server { return l.byName[name] }

// Wrapped is false for a server of the config.
func (s *Server) Wrapped() bool { return s.Entries[0].Owner != Config }

// Key is the name to store, which goes on meaning this server when others of its name come.
func (s *Server) Key() string {
	names := s.Entries[0].names()
	if key := names[len(names)-1]; config.CheckName(key) == nil || len(names) == 1 {
		return key
	}
	return names[1]
}

// Answers reports whether a name with an @ can mean the server.
func (s *Server) Answers(name string) bool {
	return slices.ContainsFunc(s.Entries, func(e *Entry) bool { return slices.Contains(e.names(), name) })
}

// In returns the entry that counts in a folder: the nearest that applies there, or else the first.
func (s *Server) In(dir string) *Entry {
	if len(s.Entries) == 1 {
		return s.Entries[0]
	}
	nearest, inMain := s.Entries[0], ProjectOf(dir)
	for _, e := range s.Entries {
		if e.nearness(dir, inMain) > nearest.nearness(dir, inMain) {
			nearest = e
		}
	}
	return nearest
}

// IDs gives each server the name to type for it in a folder.
func (l *List) IDs(dir string) map[*Server]string {
	ids := map[*Server]string{}
	for name, namesakes := range l.byName {
		if len(namesakes) == 1 {
			ids[namesakes[0]] = name
			continue
		}
		// A name that two servers answer to belongs to none.
		owners := map[string]*Server{}
		for _, s := range namesakes {
			for _, e := range s.Entries {
				for _, typed := range e.names() {
					if owner, taken := owners[typed]; taken && owner != s {
						owners[typed] = nil
					} else {
						owners[typed] = s
					}
				}
			}
		}
		for _, s := range namesakes {
			names := s.Entries[0].names()
			ids[s] = names[max(0, slices.IndexFunc(names, func(typed string) bool { return owners[typed] == s }))]
		}
		if here := nearest(namesakes, dir); len(here) == 1 && !here[0].Wrapped() {
			ids[here[0]] = name
		}
	}
	return ids
}

// nearest keeps the servers that a folder decides for. One of the config has no other name there, and so comes first.
func nearest(servers []*Server, dir string) (best []*Server) {
	const configFirst = 1 << 20
	most, inMain := 0, ProjectOf(dir)
	for _, s := range servers {
		nearness := 0
		for _, e := range s.Entries {
			nearness = max(nearness, e.nearness(dir, inMain))
		}
		if nearness > 0 && !s.Wrapped() {
			nearness += configFirst
		}
		if nearness > most {
			best, most = nil, nearness
		}
		if nearness == most {
			best = append(best, s)
		}
	}
	return best
}

// Find returns the server that a user means by a name in a folder.
func (l *List) Find(typed, dir string) (*Server, error) {
	found := nearest(l.byName[typed], dir)
	for at := range len(typed) {
		if len(found) > 0 || typed[at] != '@' {
			continue
		}
		namesakes := l.byName[typed[:at]]
		found = slices.DeleteFunc(slices.Clone(namesakes), func(s *Server) bool { return !s.Answers(typed) })
		if len(found) == 0 {
			// NAME@CLIENT is also short for that client's server in a project.
			found = nearest(slices.DeleteFunc(slices.Clone(namesakes), func(s *Server) bool {
				return !slices.ContainsFunc(s.Entries, func(e *Entry) bool { return e.Owner == typed[at+1:] })
			}), dir)
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("%w %q; see mcpctl status", ErrUnknown, typed)
	case 1:
		return found[0], nil
	}
	var choices []string
	ids := l.IDs(dir)
	for _, s := range found {
		choices = append(choices, ids[s])
	}
	slices.Sort(choices)
	return nil, fmt.Errorf("%s %w; write one of %s", typed, ErrAmbiguous, strings.Join(choices, ", "))
}

// Identify returns the server that a session has and the entry that it came from, or nil. The command line counts
// first, since some clients start a project's server elsewhere, and then the folder, since an entry may have been edited.
func (l *List) Identify(session Session) (server *Server, entry *Entry) {
	var best [2]int
	inMain, variables := ProjectOf(session.Dir), config.Variables(session.Env)
	for _, s := range l.byName[session.Name] {
		for _, e := range s.Entries {
			if rank := [2]int{int(e.fit(session, variables)), e.nearness(session.Dir, inMain)}; s.Wrapped() && slices.Compare(rank[:], best[:]) > 0 {
				server, entry, best = s, e, rank
			}
		}
	}
	return server, entry
}

// HasOwnSettings reports whether the user config may tell the wrapped servers of a name apart.
func HasOwnSettings(user *config.File, name string) bool {
	isOwn := func(key string) bool { return strings.HasPrefix(key, name+"@") }
	return slices.ContainsFunc(user.Servers, func(e config.Entry) bool { return isOwn(e.Name) }) ||
		slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(user.DisabledIn))...), isOwn)
}

// SettingsKey returns the name of the user config's entry that is for this wrapped server alone, or "".
func (s *Server) SettingsKey(user *config.File) string {
	for _, e := range user.Servers {
		if e.SettingsOnly() && s.Answers(e.Name) {
			return e.Name
		}
	}
	return ""
}

// Settings returns the user config as it applies to a wrapped server: what is written for it alone stands under its own name.
func (s *Server) Settings(user *config.File) *config.File {
	own := *user
	if key := s.SettingsKey(user); key != "" {
		entry := *user.Server(key)
		entry.Name = s.Name
		own.Servers = []config.Entry{entry}
	}
	own.DisabledIn = maps.Clone(user.DisabledIn)
	for folder, names := range user.DisabledIn {
		if slices.ContainsFunc(names, s.Answers) {
			own.DisabledIn[folder] = []string{s.Name}
		}
	}
	return &own
}
