package plan

import (
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
)

// A legacy server does not say for which call it asks a question, so one that asks cannot be shared.

// unshared returns the decision for a server that the table would share, but that has asked a question.
func (p *planner) unshared(l *Launch, decision known.Decision) (_ known.Decision, asks bool) {
	if asks = l != nil && l.SharedByTable && p.host.HasAsked != nil && p.host.HasAsked(l); asks {
		decision.Mode, decision.Reason, decision.FollowsRoots = config.PerSession, "it has asked a question, and does not say for which session", false
	}
	return decision, asks
}

// howToUnshare says what gives each session its own process of an entry.
func howToUnshare(source Source, name string) string {
	switch source.Origin {
	case Found:
		return "run mcpctl set --project " + config.ShellName(name) + " mode=per-session in " + source.Dir
	case Given:
		return `give it "mode": "per-session" in ` + source.InForce.Path
	}
	return "run mcpctl set " + config.ShellName(name) + " mode=per-session"
}

// MayNeedRemedy reports whether its session could be told to run a command that names it.
func (s *Server) MayNeedRemedy() bool {
	l := s.Launch
	return l != nil && (s.Pin || l.Sandbox != nil || l.Mode != config.PerSession && !l.SharedByTable || known.Parse(l.Command, l.Args).IsMCPRemote())
}

// TellApart has the remedies of a wrapped server, whose plan is still being made, name it by its key.
func (s *Server) TellApart(key string) {
	s.Key = key
	if l := s.Launch; l != nil && l.HowToUnshare == howToUnshare(Source{}, s.Name) {
		l.HowToUnshare = howToUnshare(Source{}, key)
	}
	if l := s.Launch; l != nil && l.Sandbox != nil {
		l.Sandbox.Set = "mcpctl set " + s.ShellName()
	}
}
