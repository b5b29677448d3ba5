// Package cli holds what every command shares: its console, common flags and exit codes.
package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// Console returns where cmd prints and asks.
func Console(cmd *cobra.Command) *ui.Console {
	return ui.NewConsole(cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
}

// ConfigFlag adds --config to cmd.
func ConfigFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "config", "", "use the servers of this `FILE` alone")
	_ = cmd.MarkFlagFilename("config", "json", "jsonc")
}

// Pause waits for d, or until ctx ends.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// WithLayout makes the RunE of a command that needs mcpmux's files.
func WithLayout(run func(*cobra.Command, paths.Layout, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		layout, err := paths.Find()
		if err != nil {
			return err
		}
		return run(cmd, layout, args)
	}
}
