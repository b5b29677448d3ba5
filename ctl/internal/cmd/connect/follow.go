package connect

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// FollowCommand returns what the shim hands an override to, so that it needs no parser of Claude Code's files.
func FollowCommand() *cobra.Command {
	return &cobra.Command{
		Use:                clients.FollowWord + " NAME",
		Short:              "Start the entry of a .mcp.json behind the shim, if Claude Code would start it",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.ExactArgs(1),
		RunE:               func(_ *cobra.Command, args []string) error { return follow(args[0]) },
	}
}

func follow(name string) error {
	machine, err := clients.Here()
	if err != nil {
		return err
	}
	e, err := machine.Follow(name)
	if err != nil {
		return fmt.Errorf("%s is not started: %w\nIf that is to stay so, mcpctl import claude-code removes its override", name, err)
	}
	program, err := clients.FindProgram(paths.Layout{})
	if err != nil {
		return err
	}
	args := e.Args
	if _, isShim := e.Shim(); !isShim {
		args = append([]string{"--name", name, "--", e.Command}, e.Args...)
	}
	for variable, value := range e.Env {
		if err := os.Setenv(variable, value); err != nil {
			return fmt.Errorf("%s is not started: setting %q: %w", name, variable, err)
		}
	}
	return cli.Become(exec.Command(program.Path, args...))
}

// InventoryCommand returns what the daemon runs to learn of the wrapped servers, so that it needs no parser of the clients' files.
func InventoryCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "inventory [DIR...]",
		Short:              "Print the wrapped entries of the clients' files, with their secrets",
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, dirs []string) error {
			layout, err := paths.Find()
			if err != nil {
				return err
			}
			scan, err := clients.Inventory(layout, dirs...)
			if err != nil {
				return err
			}
			return json.MarshalWrite(cmd.OutOrStdout(), scan, jsontext.AllowInvalidUTF8(true))
		},
	}
}
