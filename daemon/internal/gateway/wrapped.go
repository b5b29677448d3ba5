package gateway

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/settings"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/inventory"
	"github.com/mcpmux/mcpmux/internal/toolname"
)

// ErrOutOfReach means that only a wrapped server's own client can start it.
var ErrOutOfReach = errors.New("cannot be reached from here")

// asOpenSession gives a caller that names a server, and has no command, the session in which to visit that.
func (g *Gateway) asOpenSession(caller plan.Session) plan.Session {
	if caller.Wrapped == nil || caller.Wrapped.Command != "" {
		return caller
	}
	plain := caller
	plain.Wrapped = nil
	r := g.roster(&plain)
	s, err := r.Find(caller.Wrapped.Name, caller.Dir)
	if err == nil {
		plain, err = r.visit(s)
	}
	if err != nil {
		return caller
	}
	return plain
}

// visit returns a session that reaches the process that a client has of a server, or else starts it from its entry.
func (r *roster) visit(s *inventory.Server) (plan.Session, error) {
	near, far := r.lenders(r.rows[s])
	// A visitor has only what it once read from the entry, which may since have been edited or switched off.
	isVisitor := func(l lender) bool { return l.session.Wrapped != nil && l.session.Wrapped.Visiting }
	near, far = slices.DeleteFunc(near, isVisitor), slices.DeleteFunc(far, isVisitor)
	if len(near) == 0 && !s.Wrapped() {
		return r.own(s), nil
	}
	if len(near) == 0 {
		session, err := settings.Visit(r.caller, s)
		if err == nil {
			return session, nil
		}
		// Another project's process may have another database, so there is no choosing among several.
		if len(far) == 0 || slices.ContainsFunc(far, func(l lender) bool {
			return config.FindProject(l.session.Dir).Root != config.FindProject(far[0].session.Dir).Root
		}) {
			return session, fmt.Errorf("%s: %w: %w; it can be while a client has it open in this project", r.ids[s], ErrOutOfReach, err)
		}
		near = far
	}
	session := near[0].session
	session.Only = nil
	if session.Wrapped != nil {
		wrapped := *session.Wrapped
		wrapped.Visiting, session.Wrapped = true, &wrapped
	}
	return session, nil
}

// Found is the server that a name means.
type Found struct {
	plan.Server
	// Key names it in a session. It is empty for a server of the caller's own config.
	Key string
	// Tool is what follows the server in a tool's full name.
	Tool string
}

// LosesState reports whether the end of a session ends a process that may keep state.
func (f Found) LosesState() bool {
	return f.Mode == config.PerSession && f.Launch != nil && f.Launch.KeepsState && f.Launch.URL == ""
}

// FindTool returns the server of a tool that is written SERVER__TOOL, or nothing if the name starts with none.
func (g *Gateway) FindTool(caller plan.Session, tool string) (Found, error) {
	for _, entry := range g.options.Settings.Plan(caller).Servers {
		if own, ok := strings.CutPrefix(tool, entry.Name+toolname.Separator); ok {
			return Found{Server: entry, Tool: own}, nil
		}
	}
	r := g.roster(&caller)
	for at := len(tool); at >= 0; {
		if at = strings.LastIndex(tool[:at], toolname.Separator); at < 0 {
			break
		}
		s, err := r.Find(tool[:at], caller.Dir)
		// Only an @ leads to another project's config.
		if errors.Is(err, inventory.ErrUnknown) || err == nil && !s.Wrapped() && s.Name == tool[:at] {
			continue
		} else if err != nil {
			return Found{}, err
		}
		found, err := r.found(s)
		found.Tool = tool[at+len(toolname.Separator):]
		return found, err
	}
	return Found{}, nil
}

// FindServer returns the server of a name, if it can be reached.
func (g *Gateway) FindServer(caller plan.Session, name string) (Found, error) {
	r := g.roster(&caller)
	s, err := r.Find(name, caller.Dir)
	if err != nil {
		return Found{}, err
	}
	return r.found(s)
}

// FindWrapped is FindServer for a name from the record of calls, which means a wrapped server of the caller's folder.
func (g *Gateway) FindWrapped(caller plan.Session, name string) (Found, error) {
	r := g.roster(&caller)
	here := slices.DeleteFunc(slices.Clone(r.Namesakes(name)), func(s *inventory.Server) bool {
		return !s.Wrapped() || !s.In(caller.Dir).AppliesIn(caller.Dir)
	})
	if len(here) != 1 {
		return Found{}, fmt.Errorf("%s %w: %s has %d wrapped servers of that name", name, ErrOutOfReach, caller.Dir, len(here))
	}
	return r.found(here[0])
}

func (r *roster) found(s *inventory.Server) (Found, error) {
	_, err := r.visit(s)
	return Found{Server: r.rowsOf(s)[0].Entry, Key: s.Key()}, err
}
