package settings

import (
	"maps"
	"path/filepath"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/config"
)

// Listener returns where the user config has clients served over HTTP, or nil.
func (s *Settings) Listener() *config.Listener {
	user := s.files.source(s.layout.ConfigFile, plan.User)
	if len(user) == 0 || user[0].InForce.Listener == nil {
		return nil
	}
	return user[0].InForce.Listener.Resolved(filepath.Dir(s.layout.ConfigFile), plan.Home(s.host.Base))
}

// Environment is for a session that brings none. It is that of the daemon's own plan, so that the two share their servers.
func (s *Settings) Environment() (environ []string) {
	base := maps.Clone(s.ownBase())
	base["PATH"] = s.Path()
	for name, value := range base {
		environ = append(environ, name+"="+value)
	}
	return environ
}
