// Package ctl is mcpctl, with a file per command. All that concerns the running
// daemon goes through its gRPC API, and all output through package ui.
package ctl

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/version"
)

// Main runs mcpctl on the process's arguments, and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends a command that does not heed the first.
	context.AfterFunc(ctx, stop)

	cmd, err := NewRoot().ExecuteContextC(ctx)
	if err != nil && ctx.Err() != nil {
		return exitInterrupted
	}
	return report(cmd, err)
}

// NewRoot returns the tree of commands, from which man pages and completions are made too.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "mcpctl",
		Short: "Operate the mcpmux gateway",
		Long: `mcpctl operates mcpmux, the gateway through which all your MCP clients share
one set of servers.`,
		Version:           version.Version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		DisableAutoGenTag: true,
	}
	root.SetVersionTemplate("mcpctl {{.Version}}\n")

	addGroup(root, "Set up:", newImportCommand(), newConnectCommand(), newAddCommand(), newRemoveCommand(),
		newEnableCommand(), newDisableCommand(), newCheckCommand())

	addGroup(root, "Run:", newStatusCommand(), newStartCommand(), newStopCommand(), newRestartCommand(), newReloadCommand(), newServiceCommand())

	addGroup(root, "Inspect:", newTopCommand(), newLogsCommand(), newEventsCommand(), newToolsCommand(), newCallCommand(), newDoctorCommand())

	addGroup(root, "Approve and sign in:", newTrustCommand(), newApproveCommand(), newLoginCommand(), newLogoutCommand(), newSecretCommand())

	markRunErrors(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// console returns where cmd prints and asks.
func console(cmd *cobra.Command) *ui.Console {
	return ui.NewConsole(cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
}
