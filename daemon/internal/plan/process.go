package plan

import "github.com/mcpmux/mcpmux/daemon/internal/process/command"

// Process is the command of a launch that has one.
func (l *Launch) Process() command.Command {
	return command.Command{Program: l.Command, Args: l.Args, Env: l.Env, Dir: l.Dir, Sandbox: l.Sandbox}
}
