//go:build !linux && !darwin

package sandbox

import "github.com/mcpmux/mcpmux/daemon/internal/process/command"

var systemFolders []string

// Available says what this system lacks to confine a command.
func Available() error { return unavailable("that takes Linux or macOS") }

func inFront(command.Command, string, Grants) command.Command { return command.Command{} }
