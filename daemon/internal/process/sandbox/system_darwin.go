package sandbox

import (
	"os"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
)

var systemFolders = strings.Fields(`/usr /bin /sbin /opt /nix/store /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes
	/Library/Apple /Library/Frameworks /Library/Developer /Library/Java /Library/Preferences /Applications
	/private/etc /private/var/db/timezone /private/var/db/dyld /private/var/select /private/var/run/resolv.conf`)

const sandboxExec = "/usr/bin/sandbox-exec"

// Available says what this system lacks to confine a command.
func Available() error {
	if _, err := os.Stat(sandboxExec); err != nil {
		return unavailable("%w", err)
	}
	return nil
}

func inFront(c command.Command, path string, grants Grants) command.Command {
	c.Program, c.Args = sandboxExec, append(append(seatbelt(grants), path), c.Args...)
	return c
}
