package ctl

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

// The exit codes are a stable interface.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitDown        = 3
	exitInterrupted = 130
)

// exitError ends mcpctl with a code. Without a cause it prints nothing.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// errReported is the failure of a command that has already said what is wrong.
var errReported error = &exitError{code: exitFailure}

// usageErrorf reports arguments that make no sense.
func usageErrorf(format string, args ...any) error {
	return &exitError{code: exitUsage, cause: fmt.Errorf(format, args...)}
}

// markRunErrors gives every error of a running command an exit code, so that an
// error without one is known to be cobra's, about the command line.
func markRunErrors(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		markRunErrors(sub)
	}
	run := cmd.RunE
	if run == nil {
		if cmd.HasParent() && cmd.Run == nil {
			// Left alone, cobra answers a mistyped subcommand with help and success.
			cmd.Args = cobra.NoArgs
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if _, marked := errors.AsType[*exitError](err); err == nil || marked {
			return err
		}
		return &exitError{code: exitFailure, cause: err}
	}
}

// report prints err, and returns the exit code for it.
func report(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	exit, marked := errors.AsType[*exitError](err)
	if !marked {
		exit = &exitError{code: exitUsage, cause: err}
	}
	stderr := console(cmd).Err
	switch label, message := ui.Red("mcpctl: "), ui.Lines(strings.TrimSpace(err.Error())); {
	case exit.cause == nil:
	case stderr.IsTerminal():
		stderr.Hanging(label, message)
	default:
		stderr.Printf("%s%s\n", label, message)
	}
	if exit.code == exitUsage {
		if cmd.Runnable() && !cmd.HasSubCommands() {
			stderr.Printf("Usage: %s\n", cmd.UseLine())
		}
		stderr.Printf("See %s --help.\n", cmd.CommandPath())
	}
	return exit.code
}
