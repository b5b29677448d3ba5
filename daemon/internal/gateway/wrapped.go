package gateway

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/internal/known"
)

// asOpenSession gives a caller that names a wrapped server, and has no command, those of a session that has it open in the caller's folder.
func (g *Gateway) asOpenSession(caller plan.Session) plan.Session {
	if caller.Wrapped == nil || caller.Wrapped.Command != "" {
		return caller
	}
	for _, s := range g.Sessions() {
		open := s.Options.Caller
		if w := open.Wrapped; w != nil && w.Command != "" && open.Dir == caller.Dir &&
			cmp.Or(w.Name, known.Parse(w.Command, w.Args).DefaultName()) == caller.Wrapped.Name {
			return open
		}
	}
	return caller
}

// WrappedTools returns the wrapped servers that have listed their tools, one for each name that is not taken.
func (g *Gateway) WrappedTools(ctx context.Context, caller plan.Session, taken []Server) (servers []Server, tools []Tool) {
	seen := map[string]bool{}
	for _, s := range taken {
		seen[s.Row.Entry.Name] = true
	}
	rows, _ := g.registry.Rows(&caller)
	for _, row := range slices.DeleteFunc(rows, func(row server.Row) bool { return row.Caller.Wrapped == nil || row.ID() == "" }) {
		if name := row.Entry.Name; !seen[name] {
			seen[name] = true
			// One whose session has just ended is left out.
			own, ownTools, _ := g.Tools(ctx, caller, name)
			servers, tools = append(servers, own...), append(tools, ownTools...)
		}
	}
	return servers, tools
}
