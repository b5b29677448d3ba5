package gateway

import (
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/process/sandbox"
)

// A refusalKey changes with the server's grants, so that a refusal which has been mended is no longer shown.
type refusalKey struct{ name, confinement string }

// explainer returns what notes a failed call of a confined server, or nil for any other.
func (g *Gateway) explainer(launch *plan.Launch) func(string) string {
	if launch == nil || launch.Sandbox == nil {
		return nil
	}
	return func(failure string) string {
		advice := sandbox.Explain(launch.Sandbox, failure)
		if advice == "" {
			return ""
		}
		g.refusals.Store(refusalKey{launch.Name, launch.Confinement}, "a call was refused, and "+advice)
		return "\nmcpmux: " + advice
	}
}

// describeSandbox adds what a confined server may reach, and how to mend its latest refusals.
func (g *Gateway) describeSandbox(s *Server) {
	launch := s.Row.Entry.Launch
	if launch == nil || launch.Sandbox == nil {
		return
	}
	s.Reach = sandbox.Describe(launch.Sandbox)
	if g.options.Record != nil {
		g.options.Record.Flush()
	}
	if advice := sandbox.Explain(launch.Sandbox, s.Report.LastError); advice != "" {
		s.Report.AllWarnings = append(s.Report.AllWarnings, advice)
	} else if advice, refused := g.refusals.Load(refusalKey{launch.Name, launch.Confinement}); refused {
		s.Report.AllWarnings = append(s.Report.AllWarnings, advice.(string))
	}
}
