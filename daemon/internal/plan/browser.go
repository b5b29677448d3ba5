package plan

import (
	"slices"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
)

// shareBrowser describes the process that has the session's context. A sandbox is made for one session's process, so it rules that out.
func (p *planner) shareBrowser(l *Launch, entry *config.Entry, decision known.Decision, ignoreEnv []string) {
	if decision.Reason != known.SharesBrowser || l.Sandbox != nil {
		return
	}
	host, env := *l, config.Variables(l.Env)
	host.Mode, host.Root = config.Shared, ""
	need := known.Decide(known.Entry{Mode: config.Shared, Command: l.Command, Args: l.Args, Env: selected(env, newTable(decision.Command.Variables()...))})
	if l.Wrapped {
		env, need = p.wrappedEnv(config.Shared, decision.Command, ignoreEnv), p.decideWrapped(decision.Command, config.Shared, false)
	}
	deleteAll(env, projectVariables)
	host.Env = pairs(env)
	p.settlePath(&host, ignoreEnv)
	if need.ProjectNeed == "" && entry.Cwd == "" && p.localPackage(decision.Command, l.Dir) == "" {
		host.Dir, host.PrivateDir = p.host.PrivateDir(l.Name), true
	}
	p.identify(&host, decision, nil)
	l.Browser = &host
}

func (s *Server) warnOfBrowser(entry *config.Entry) {
	if entry.ShareBrowser && s.Launch != nil && s.Launch.Browser == nil {
		s.Warnings = append(slices.Clip(s.Warnings), `"shareBrowser" has no effect: it is for @playwright/mcp, outside any sandbox, container or shell script`)
	}
}
