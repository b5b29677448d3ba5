// Package ctl is mcpctl, whose commands are under internal/cmd. All that concerns the
// running daemon goes through its gRPC API, and all output through package ui.
package ctl

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/approve"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/calls"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/connect"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/doctor"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/inspect"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/lifecycle"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/page"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/servers"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/signin"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/token"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/tools"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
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
		return cli.ExitInterrupted
	}
	return cli.Report(cmd, complete.WithSuggestion(cmd, err))
}

// NewRoot returns the tree of commands, from which man pages and completions are made too.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "mcpctl",
		Short: "Operate the mcpmux gateway",
		Long: `mcpctl operates mcpmux, the gateway through which all your MCP clients share
one set of servers. To begin:

  mcpctl import   Wrap the servers that your clients have, then restart those
  mcpctl status   See what runs, for which client, and what it saves
  mcpctl doctor   Find what is wrong, and how to fix it

A wrapped server stays in its client's config, with "mcpmux --" before its
command. The client sees the same tools, and mcpmux runs the process.`,
		Version:           version.Version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		DisableAutoGenTag: true,
	}
	root.SetVersionTemplate("mcpctl {{.Version}}\n")

	addGroup(root, "Set up:", connect.ImportCommand(), connect.Command(), connect.DisconnectCommand(), servers.AddCommand(),
		servers.SetCommand(), servers.UnsetCommand(), servers.RemoveCommand(),
		servers.EnableCommand(), servers.DisableCommand(), servers.CheckCommand())

	addGroup(root, "Run:", inspect.StatusCommand(), lifecycle.StartCommand(), lifecycle.StopCommand(), lifecycle.RestartCommand(), lifecycle.UpgradeCommand(), lifecycle.ReloadCommand(), lifecycle.ServiceCommand())

	addGroup(root, "Inspect:", page.Command(), inspect.TopCommand(), inspect.LogsCommand(), inspect.EventsCommand(),
		calls.ListCommand(), calls.StatsCommand(), tools.ListCommand(), tools.CallCommand(), doctor.Command(), versionCommand())

	addGroup(root, "Approve and sign in:", approve.TrustCommand(), approve.Command(), signin.LoginCommand(), signin.LogoutCommand(), signin.SecretCommand(), token.Command())

	root.AddCommand(connect.FollowCommand(), connect.RestrictionCommand(), connect.InventoryCommand(), tools.HoldCommand(), lifecycle.LaunchCommand())

	// These are what someone who comes from another gateway tries first.
	for _, cmd := range root.Commands() {
		if slices.Contains([]string{"import", "check", "status", "tools"}, cmd.Name()) {
			doctor.PointOutGatewayConfig(cmd)
		}
	}

	cli.MarkRunErrors(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
