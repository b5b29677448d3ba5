package settings

import (
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/inventory"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// withoutDisabled switches off the servers that the user config has disabled in the session's project.
func withoutDisabled(result plan.Plan, user []plan.Source, dir string) plan.Plan {
	if len(user) == 0 || user[0].Origin != plan.User || len(user[0].InForce.DisabledIn) == 0 {
		return result
	}
	place := trust.Locate(dir)
	for i := range result.Servers {
		isOff := func(name string) bool {
			return user[0].InForce.DisabledAt(name, place.Dir, place.InMainWorktree()) != nil
		}
		if s := &result.Servers[i]; isOff(s.Name) || s.As == nil && isOff(s.Name+"@"+inventory.Config) {
			s.Disabled, s.Launch, s.Pending, s.Withheld, s.Warnings = true, nil, false, "", nil
		}
	}
	return result
}
