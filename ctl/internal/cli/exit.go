package cli

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/program/handover"
)

// The exit codes are a stable interface.
const (
	exitFailure     = 1
	exitUsage       = 2
	ExitDown        = 3
	ExitInterrupted = 130
)

// ExitError ends mcpctl with a code. Without a cause it prints nothing.
type ExitError struct {
	Code  int
	Cause error
}

func (e *ExitError) Error() string {
	if e.Cause == nil {
		return fmt.Sprintf("exit status %d", e.Code)
	}
	return e.Cause.Error()
}

func (e *ExitError) Unwrap() error { return e.Cause }

// ErrReported is the failure of a command that has already said what is wrong.
var ErrReported error = &ExitError{Code: exitFailure}

// UsageErrorf reports arguments that make no sense.
func UsageErrorf(format string, args ...any) error {
	return &ExitError{Code: exitUsage, Cause: fmt.Errorf(format, args...)}
}

// Become runs cmd in mcpctl's place, and ends with its exit code.
func Become(cmd *exec.Cmd) error {
	err := handover.Become(cmd)
	if exit, ran := errors.AsType[*exec.ExitError](err); ran {
		return &ExitError{Code: exit.ExitCode()}
	}
	return err
}

// MarkRunErrors gives every error of a running command an exit code, so that an
// error without one is known to be cobra's, about the command line.
func MarkRunErrors(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		MarkRunErrors(sub)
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
		if _, marked := errors.AsType[*ExitError](err); err == nil || marked {
			return err
		}
		return &ExitError{Code: exitFailure, Cause: err}
	}
}

// Report prints err, and returns the exit code for it.
func Report(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	exit, marked := errors.AsType[*ExitError](err)
	if !marked {
		exit = &ExitError{Code: exitUsage, Cause: err}
	}
	stderr := Console(cmd).Err
	for _, message := range messages(exit.Cause) {
		stderr.Hanging(ui.Red("mcpctl: "), message)
	}
	if exit.Code == exitUsage {
		if cmd.Runnable() && !cmd.HasSubCommands() {
			stderr.Printf("Usage: %s\n", cmd.UseLine())
		}
		stderr.Printf("See %s --help.\n", cmd.CommandPath())
	}
	return exit.Code
}

// messages gives one for each of joined errors. Any other line end came with a name or an argument, and is escaped.
func messages(err error) []ui.Text {
	if err == nil {
		return nil
	}
	text := strings.TrimSpace(err.Error())
	if joined, ok := err.(interface{ Unwrap() []error }); ok && errors.Join(joined.Unwrap()...).Error() == err.Error() {
		var all []ui.Text
		for _, part := range joined.Unwrap() {
			all = append(all, messages(part)...)
		}
		return all
	}
	// Cobra quotes the command, and lists its suggestions on lines of their own.
	if strings.HasPrefix(text, "unknown command ") {
		text = strings.Join(strings.Fields(text), " ")
		text = strings.Replace(text, " Did you mean this? ", "; did you mean: ", 1)
	}
	return []ui.Text{ui.Plain(text)}
}
