package settings

import (
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// withoutDisabled switches off the servers that the user config has disabled in the session's project.
func withoutDisabled(result plan.Plan, user []plan.Source, dir string) plan.Plan {
	if len(user) == 0 || user[0].Origin != plan.User || len(user[0].InForce.DisabledIn) == 0 {
		return result
	}
	place := trust.Locate(dir)
	for i := range result.Servers {
		if s := &result.Servers[i]; user[0].InForce.DisabledAt(s.Name, place.Dir, place.InMainWorktree()) != nil {
			s.Disabled, s.Launch, s.Pending, s.Withheld, s.Warnings = true, nil, false, "", nil
		}
	}
	return result
}
