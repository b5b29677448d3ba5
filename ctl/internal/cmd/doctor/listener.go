package doctor

import (
	"slices"

	"github.com/mcpmux/mcpmux/internal/config"
)

// checkListener leaves a fault in the config to checkConfig.
func (e *examination) checkListener() {
	// Only the user config can have one.
	if !slices.ContainsFunc(e.usual, func(file *config.File) bool { return file.Listener != nil && file.Listener.Fault == "" }) {
		return
	}
	switch listener := e.status.GetDaemon().GetHttp(); {
	case e.status == nil:
		e.fail("http", "nothing listens, and an HTTP client cannot start the daemon", "mcpctl start, or mcpctl service install to start it at each login")
	case listener.GetError() != "":
		e.fail("http", listener.GetError(), "")
	case listener != nil:
		e.ok("http", "listens at "+listener.GetUrl())
	}
}
