package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/inventory"
	"github.com/mcpmux/mcpmux/internal/known"
)

// Inventory returns a new list of the wrapped servers, as the caller finds them now.
func (s *Settings) Inventory(caller plan.Session) *inventory.List {
	return s.keeper.Scan(caller.Dir, caller.Env).List()
}

// NoteSessions stores at once what has been seen of wrapped servers, for mcpctl to read.
func (s *Settings) NoteSessions() { s.keeper.Flush() }

// UserConfig is the path of the user config.
func (s *Settings) UserConfig() string { return s.layout.ConfigFile }

// Shim describes a wrapped session in the inventory's terms.
func Shim(session *plan.Session) inventory.Session {
	w := session.Wrapped
	return inventory.Session{
		Name: cmp.Or(w.Name, known.Parse(w.Command, w.Args).DefaultName()), Mode: w.Mode, Dir: session.Dir,
		Command: append([]string{w.Command}, w.Args...), Env: session.Env,
	}
}

// Visit returns the caller as a session of a wrapped server, made from its entry. With an error, that must not be started.
func Visit(caller plan.Session, server *inventory.Server) (plan.Session, error) {
	shim, err := server.In(caller.Dir).Start(caller.Dir, caller.Env)
	caller.Dir, caller.Env, caller.Only = shim.Dir, shim.Env, nil
	caller.Wrapped = &plan.Wrapped{Name: shim.Name, Mode: shim.Mode, Visiting: true}
	caller.Wrapped.Sandbox = slices.ContainsFunc(server.Entries, func(e *inventory.Entry) bool { return e.Sandbox })
	if len(shim.Command) > 0 {
		caller.Wrapped.Command, caller.Wrapped.Args = shim.Command[0], shim.Command[1:]
	}
	return caller, err
}

// KeepDown stops or allows one of several wrapped servers with a name. Plans made from now on heed that.
func (s *Settings) KeepDown(server *inventory.Server, down bool) (changed bool) {
	return s.keeper.SetStopped(server, down)
}

// wrapped looks at the clients' files only if servers of the session's name are to be told apart.
func (s *Settings) wrapped(session plan.Session) plan.Plan {
	user, shim := s.files.source(s.layout.ConfigFile, plan.User), Shim(&session)
	if !session.Wrapped.Visiting && shim.Command[0] != "" {
		s.keeper.Saw(shim)
	}
	mayDiffer := len(user) > 0 && inventory.HasOwnSettings(user[0].InForce, shim.Name) || s.keeper.HasStopped(shim.Name)
	if !mayDiffer {
		result := s.wrappedAs(session, nil)
		if entry := &result.Servers[0]; entry.MayNeedRemedy() {
			list := s.Inventory(session)
			if server, _ := list.Identify(shim); server != nil && (len(list.Namesakes(shim.Name)) > 1 || s.configures(session.Dir, shim.Name)) {
				entry.TellApart(server.Key())
			}
		}
		return result
	}
	found := s.keeper.Scan(session.Dir, session.Env)
	server, _ := found.List().Identify(shim)
	result := s.wrappedAs(session, server)
	if server == nil && len(found.Faults) > 0 {
		// Its own settings may be the filter that hides a tool.
		withhold(&result.Servers[0], "it may have settings of its own, but "+found.Faults[0])
	}
	return result
}

// configures reports whether mcpmux's own files have a server of that name for a folder.
func (s *Settings) configures(dir, name string) bool {
	sources := s.files.source(s.layout.ConfigFile, plan.User)
	if file := config.FindProject(dir).File; file != "" {
		sources = slices.Concat(sources, s.files.source(file, plan.Found))
	}
	return slices.ContainsFunc(sources, func(source plan.Source) bool {
		entry := source.InForce.Server(name)
		return entry != nil && !entry.SettingsOnly()
	})
}

// wrappedAs gives a session the settings of a server of the inventory, or with nil those of its bare name.
func (s *Settings) wrappedAs(session plan.Session, server *inventory.Server) plan.Plan {
	user := slices.Clone(s.files.source(s.layout.ConfigFile, plan.User))
	if len(user) > 0 && server != nil {
		user[0].InForce = server.Settings(user[0].InForce)
	}
	result := plan.MakeWrapped(s.host, user, &session, config.FindProject(session.Dir).Root)
	if server != nil {
		s.tellApart(&result.Servers[0], server)
	}
	return withWatch(withoutDisabled(result, user, session.Dir), s.layout.ConfigFile)
}

// tellApart gives an entry what belongs to its server, and not to all of that name.
func (s *Settings) tellApart(entry *plan.Server, server *inventory.Server) {
	entry.TellApart(server.Key())
	if s.keeper.IsStopped(server) && !entry.Disabled {
		entry.StoppedApart = true
		withhold(entry, "is stopped; run mcpctl start "+entry.ShellName())
	}
}

func withhold(entry *plan.Server, reason string) {
	if !entry.Disabled {
		entry.Launch, entry.Withheld = nil, reason
	}
}

// Idle describes a wrapped server that no session has. What only its client has for it is no fault.
func (s *Settings) Idle(caller plan.Session, server *inventory.Server) plan.Server {
	written := server.In(caller.Dir)
	caller.Dir = cmp.Or(written.Dir, caller.Dir)
	session, err := Visit(caller, server)
	entry := s.wrappedAs(session, server).Servers[0]
	if err != nil {
		// Not even its package may be installed.
		entry.Launch = nil
	}
	if session.Wrapped.Command == "" {
		entry.Mode, entry.ModeReason, entry.Withheld = config.Mode(session.Wrapped.Mode), "", ""
	}
	entry.Disabled = entry.Disabled || written.Off
	return entry
}

// Elsewhere is Idle without a plan, which for hundreds of other projects would take too long.
func (s *Settings) Elsewhere(server *inventory.Server) plan.Server {
	e, user := server.Entries[0], new(config.File)
	if sources := s.files.source(s.layout.ConfigFile, plan.User); len(sources) > 0 {
		user = server.Settings(sources[0].InForce)
	}
	session, _ := Visit(plan.Session{Dir: e.Dir}, server)
	w, own := session.Wrapped, user.Server(server.Name)
	if own == nil || !own.SettingsOnly() {
		own = new(config.Entry)
	}
	entry := plan.Server{Name: server.Name, As: &session, Mode: config.Mode(w.Mode), Disabled: e.Off || own.Disabled || user.DisabledAt(server.Name, e.Dir) != nil}
	s.tellApart(&entry, server)
	if w.Command != "" {
		decision := known.Decide(known.Entry{Origin: known.Client, Mode: cmp.Or(entry.Mode, own.Written.Mode), Command: w.Command, Args: w.Args, Env: config.Variables(session.Env)})
		entry.Mode, entry.ModeReason = decision.Mode, decision.Reason
	}
	return entry
}

// Has says why a token's session cannot have the server of a path. A wrapped one must be among those that the token names.
func (s *Settings) Has(session plan.Session, name string) error {
	isNamed := slices.Contains(session.Only, name)
	session.Only = []string{name}
	for _, entry := range s.Plan(session).Servers {
		if entry.File == "" && (entry.As == nil && !entry.Disabled || !isNamed) {
			return fmt.Errorf("this token has no server %q; it gets a wrapped one only by mcpctl token create --only", name)
		}
	}
	return nil
}

// withImported puts in the wrapped servers that the session has asked for. That takes a name with an @,
// so that a selection which was made for the config never comes to mean a client's server.
func (s *Settings) withImported(result plan.Plan, session plan.Session) plan.Plan {
	for i, asked := range result.Servers {
		if asked.File != "" || asked.Disabled {
			continue
		}
		server, err := s.Inventory(session).Find(asked.Name, session.Dir)
		switch {
		case err != nil && strings.Contains(asked.Name, "@"):
			result.Servers[i].Withheld = err.Error()
		case err != nil:
		case server.Name == asked.Name:
			result.Servers[i].Withheld = fmt.Sprintf("the config has no server of this name; for the wrapped one, write %s", server.Key())
		case slices.ContainsFunc(result.Servers, func(other plan.Server) bool { return other.Name == server.Name }):
			result.Servers[i].Withheld = "the session has another server named " + server.Name
		default:
			visit, err := Visit(session, server)
			if result.Servers[i] = s.wrappedAs(visit, server).Servers[0]; err != nil {
				withhold(&result.Servers[i], err.Error())
			}
		}
	}
	slices.SortFunc(result.Servers, func(a, b plan.Server) int { return cmp.Compare(a.Name, b.Name) })
	return result
}
