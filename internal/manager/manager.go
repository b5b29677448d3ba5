// Package manager operates the per-user service manager, systemd or launchd.
// Writing the service's definition is left to the packages of those names.
package manager

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// Programs says what a service runs.
type Programs struct {
	// Daemon and Ctl are the absolute paths of mcpmuxd and mcpctl.
	Daemon, Ctl string
	// Env holds NAME=value entries to add to the manager's own.
	Env []string
	// Stderr takes the daemon's last words, where the manager keeps no journal.
	Stderr string
}

// Manager runs the daemon of one user.
type Manager interface {
	// Name is the manager's own.
	Name() string
	// Service is the manager's name for the daemon.
	Service() string
	// File is where the service's definition belongs.
	File() string
	// Installed looks at files only, so it is cheap enough for every start.
	Installed() bool
	// Check says why the manager cannot be used, if so.
	Check(context.Context) error
	// Start may succeed with nothing running: confirm it by dialling.
	Start(context.Context) error
	// Stop succeeds too if nothing ran.
	Stop(context.Context) error
	// Restart starts the daemon anew, from the definition as it is now.
	Restart(context.Context) error
	// State is the manager's view of the service, for people to read.
	State(context.Context) string
	// Advice is what the user should still know or do, if anything.
	Advice() string
}

// Find returns this system's service manager, or nil if mcpmux knows none.
func Find() Manager {
	home, err := os.UserHomeDir()
	switch {
	case err != nil:
	case runtime.GOOS == "linux":
		return Systemd{Home: home}
	case runtime.GOOS == "darwin":
		return Launchd{Home: home, Launchctl: "/bin/launchctl"}
	}
	return nil
}

// run runs a manager's tool, and returns what it printed.
func run(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	said := strings.TrimSpace(string(out))
	if err == nil {
		return said, nil
	}
	if said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return said, fmt.Errorf("%s: %w", strings.Join(cmd.Args, " "), err)
}
