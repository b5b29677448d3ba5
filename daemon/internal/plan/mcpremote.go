package plan

import (
	"maps"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
)

// decideRemote gives an mcp-remote that mcpmux stands in for the mode of a remote server, since it then costs no process.
func (p *planner) decideRemote(d known.Decision, entry *config.Entry, written config.Mode, own map[string]string) known.Decision {
	if written != "" || entry.KeepNpx || !d.Command.IsMCPRemote() || p.host.ReplacesMCPRemote == nil {
		return d
	}
	env := map[string]string{}
	for _, layer := range []map[string]string{p.base, p.variables, own} {
		maps.Copy(env, layer)
	}
	if p.host.ReplacesMCPRemote(d.Command, env) {
		remote := known.Decide(known.Entry{})
		d.Mode, d.Reason = remote.Mode, remote.Reason
	}
	return d
}
