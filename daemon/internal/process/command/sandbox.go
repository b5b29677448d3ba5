package command

import "slices"

// Sandbox says how a server is confined. Package sandbox works out the rest from it. It is immutable.
type Sandbox struct {
	// Read and Write are the paths that the user has granted.
	Read, Write []string
	Network     bool
	// Project is empty for a shared server.
	Project, Home string
	// ProjectOnly is the folder of the project file that has chosen the command, if the sandbox is the user's. The command names nothing outside it.
	ProjectOnly string
	// UsualRead and UsualWrite are what its arguments and its row imply, if there are such files.
	UsualRead, UsualWrite []string
	// Written is the server's command as it is written. Nothing is granted for what a launcher
	// makes of it, since an install script has a say in that.
	Written Command

	// Own are mcpmux's config and state, and Lent the folders among them that are the server's to write in, its cache first.
	Own, Lent []string
	// Helper is a file of mcpmux's that a launcher must be able to run.
	Helper string
	// Set is the mcpctl command, up to its keys, that changes these settings. It is empty if there is none.
	Set string
}

// Lend returns the sandbox with one more of mcpmux's folders, unless that is empty. A nil sandbox stays nil.
func (s *Sandbox) Lend(folder string) *Sandbox {
	if s == nil || folder == "" {
		return s
	}
	wider := *s
	wider.Lent = append(slices.Clip(s.Lent), folder)
	return &wider
}
