package importer

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
)

var sameVariable = strings.NewReplacer("${env:", "${", ":-}", "}")

// definition is equal for entries that are one server. Its mode and timeouts can be widened to suit all.
func definition(s configfile.Spec) string {
	s.Mode, s.Lazy, s.InheritEnv, s.StartTimeoutMs, s.RequestTimeoutMs = "", false, nil, 0, nil
	if s.IncludeTools != nil {
		s.IncludeTools = append([]string{}, sortedSet(s.IncludeTools)...)
	}
	s.ExcludeTools = sortedSet(s.ExcludeTools)
	return sameVariable.Replace(string(edit.Marshal(s)))
}

func sameProgram(a, b configfile.Spec) bool {
	program := func(s configfile.Spec) string {
		return definition(configfile.Spec{Command: s.Command, Args: s.Args, URL: s.URL})
	}
	return program(a) == program(b)
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func specOf(e *config.Entry) configfile.Spec {
	spec := configfile.Spec{
		Command: e.Command, Args: e.Args, Env: e.Env, EnvFile: e.EnvFile, Cwd: e.Cwd, URL: e.URL, Headers: e.Headers, OAuth: e.OAuth,
		IncludeTools: e.IncludeTools, ExcludeTools: e.ExcludeTools, Disabled: e.Disabled,
		Mode: e.Mode, Lazy: e.Lazy, InheritEnv: e.InheritEnv, StartTimeoutMs: e.StartTimeoutMs, RequestTimeoutMs: &e.RequestTimeoutMs,
	}
	if e.Type == config.SSE {
		spec.Type = e.Type
	}
	return spec
}

// merge makes servers of the entries that move.
func (p *planner) merge() {
	p.Servers = nil
	var switchedOff []*clients.Entry
	for _, e := range p.entries {
		if e.Spec.Disabled {
			switchedOff = append(switchedOff, e)
		} else if p.moving(e) {
			p.place(e)
		}
	}
	// These come last, so that a name goes to a server that is in use.
	for _, e := range switchedOff {
		if p.moving(e) {
			p.place(e)
		}
	}
	for _, server := range p.Servers {
		server.settle()
	}
	slices.SortStableFunc(p.Servers, func(a, b *Server) int { return strings.Compare(a.Project+"\x00"+a.Name, b.Project+"\x00"+b.Name) })
}

func (p *planner) place(e *clients.Entry) {
	known := p.known(e.Project)
	same := func(s *Server) bool {
		return definition(s.Spec) == definition(e.Spec) && (s.Existing == nil || s.Existing.Fault == "") && !p.shadowed(e, s.Name)
	}
	i := slices.IndexFunc(known, func(s *Server) bool { return same(s) && s.Name == e.Name })
	if i < 0 && e.Project == "" {
		// Under another name it is still a duplicate, unless the name matters: to a
		// project that overrides it, or to a client that runs the server twice.
		i = slices.IndexFunc(known, func(s *Server) bool {
			twice := slices.ContainsFunc(s.Sources, func(source *clients.Entry) bool { return source.Client == e.Client })
			return same(s) && !twice && !p.overridden(e.Name) && !p.overridden(s.Name)
		})
	}
	if i >= 0 {
		if known[i].Sources == nil {
			p.Servers = append(p.Servers, known[i])
		}
		known[i].Sources = append(known[i].Sources, e)
		return
	}

	server := &Server{Name: e.Name, File: p.targetFile(e.Project), Project: e.Project, Spec: e.Spec, Sources: []*clients.Entry{e}}
	for n := 1; p.shadowed(e, server.Name) || slices.ContainsFunc(known, func(s *Server) bool { return s.Name == server.Name }); n++ {
		if server.Name, server.Variant = e.Name+"-"+e.Client.ID, true; n > 1 {
			server.Name += "-" + strconv.Itoa(n)
		}
	}
	switch {
	case server.Variant && e.Spec.Disabled:
		p.keep(e, "it is switched off, and another server has its name in mcpmux")
	case server.Variant && e.Project != "":
		p.keep(e, ui.Path(server.File)+" has a different server of that name")
	default:
		p.Servers = append(p.Servers, server)
	}
}

func (p *planner) overridden(name string) bool {
	return slices.ContainsFunc(p.entries, func(e *clients.Entry) bool { return e.Project != "" && e.Name == name })
}

// known returns the servers that a config file will hold: those of the plan, and those without sources that it has.
func (p *planner) known(project string) []*Server {
	known := slices.DeleteFunc(slices.Clone(p.Servers), func(s *Server) bool { return s.Project != project })
	file := p.target(project).file
	for i := range file.Servers {
		if entry := &file.Servers[i]; !slices.ContainsFunc(known, func(s *Server) bool { return s.Name == entry.Name }) {
			known = append(known, &Server{Name: entry.Name, File: file.Path, Project: project, Spec: specOf(entry), Existing: entry})
		}
	}
	return known
}

// settle widens the server's settings until they suit all of its sources.
func (s *Server) settle() {
	mode, why, variables := chooseMode(s.Spec, s.Sources)
	inherit := config.Inherit{}
	for _, e := range s.Sources {
		// The form that lets a variable be unset serves the clients that do not.
		if lenient := func(spec configfile.Spec) int { return strings.Count(string(edit.Marshal(spec)), ":-}") }; s.Existing == nil && lenient(e.Spec) > lenient(s.Spec) {
			s.Spec = e.Spec
		}
	}
	for _, e := range s.Sources {
		s.Spec.StartTimeoutMs = max(s.Spec.StartTimeoutMs, e.Spec.StartTimeoutMs)
		if have, want := *s.Spec.RequestTimeoutMs, *e.Spec.RequestTimeoutMs; have != 0 && (want == 0 || want > have) {
			s.Spec.RequestTimeoutMs = &want
		}
		inherit = widest(inherit, e.Spec.InheritEnv)
	}
	if s.Existing != nil && slices.Index(modes, s.Existing.Mode) >= slices.Index(modes, mode) {
		mode, why = s.Existing.Mode, "as it is in mcpmux already"
	}
	s.Spec.Mode, s.Why = mode, why
	if s.Existing == nil {
		s.Spec.Lazy = mode == config.PerProject
	}
	if s.Spec.URL == "" {
		s.Spec.InheritEnv = s.inheritance(inherit, variables)
	}
}

// inheritance gives a server the variables that its clients gave it, and no others. Of a
// whole environment a shared server gets those it is known to read, or no two terminals would share it.
func (s *Server) inheritance(given config.Inherit, reads []string) *config.Inherit {
	startsBare := func(mode config.Mode) bool { return mode == config.Shared && s.Project == "" }
	switch {
	case given.All && startsBare(s.Spec.Mode):
		given = config.Inherit{Names: append(given.Names, reads...)}
	case !given.All && !startsBare(s.Spec.Mode):
		given.Names = append(given.Names, "PATH")
	}
	if had := s.Existing; had != nil {
		inherited := widest(config.Inherit{All: had.InheritEnv == nil && !startsBare(had.Mode)}, had.InheritEnv)
		given = widest(given, &inherited)
		if had.Mode == s.Spec.Mode && (inherited.All || !given.All && len(given.Names) == len(inherited.Names)) {
			return had.InheritEnv
		}
	}
	if given.All || len(given.Names) == 0 && startsBare(s.Spec.Mode) {
		return nil
	}
	return &config.Inherit{Names: sortedSet(given.Names)}
}

func widest(a config.Inherit, b *config.Inherit) config.Inherit {
	if b == nil {
		return a
	}
	return config.Inherit{All: a.All || b.All, Names: sortedSet(slices.Concat(a.Names, b.Names))}
}

func (p *planner) existingText(s *Server) jsontext.Value {
	doc := p.target(s.Project).doc
	return doc.Get(configfile.Path(doc, s.Name)...)
}

// entryText returns the server's entry. Of one that exists, only the keys that were widened change.
func (p *planner) entryText(s *Server) jsontext.Value {
	if s.Existing == nil {
		return edit.Marshal(s.Spec)
	}
	entry := p.existingText(s)
	had := edit.Marshal(specOf(s.Existing))
	for _, member := range edit.Members(edit.Marshal(s.Spec)) {
		if !edit.Equal(edit.Lookup(had, member.Name), member.Value) {
			entry = edit.With(entry, member.Name, member.Value)
		}
	}
	if s.Spec.InheritEnv == nil {
		entry = edit.With(entry, "inheritEnv", nil)
	}
	return entry
}

func (p *planner) writeServers(ctx context.Context) error {
	// The ignore rules come first, so that a private file is never without one.
	for _, server := range p.Servers {
		if !p.hidesFromGit(server.Project) {
			continue
		}
		file, line, err := configfile.Exclusion(ctx, server.File)
		if err != nil {
			return fmt.Errorf("hiding %s from git: %w", server.File, err)
		}
		change := p.change(file)
		change.Lines = sortedSet(append(change.Lines, line))
		p.note("git will ignore %s, as its servers were not in git before.", ui.Path(server.File))
	}
	for _, server := range p.Servers {
		doc := p.target(server.Project).doc
		p.set(doc, configfile.Path(doc, server.Name), p.entryText(server))
		wasPrivate := server.Existing == nil && slices.ContainsFunc(server.Sources, func(e *clients.Entry) bool { return e.Doc.Mode&0o077 == 0 })
		if (wasPrivate || server.hasSecrets()) && doc.Mode&0o077 != 0 && p.Machine.OS != "windows" {
			p.change(doc.Path).Private = true
			p.note("%s will be readable by you alone, as it gets values that may be secret.", ui.Path(doc.Path))
		}
	}
	return nil
}
