package connect

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/inventory"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// RestrictionCommand returns what a shim asks before it runs a wrapped server without the daemon, so that it needs no parser of the config.
func RestrictionCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "restriction NAME COMMAND [ARG...]",
		Short:              "Print what the user config withholds of a wrapped server, if anything",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(2),
		RunE: cli.WithLayout(func(cmd *cobra.Command, layout paths.Layout, args []string) error {
			file, err := config.Load(layout.ConfigFile)
			if err != nil {
				return err
			}
			dir, _ := os.Getwd()
			name := cmp.Or(args[0], known.Parse(args[1], args[2:]).DefaultName())
			if inventory.HasOwnSettings(file, name) {
				scan, err := clients.Inventory(layout, dir)
				server, _ := scan.List().Identify(inventory.Session{Name: name, Dir: dir, Command: args[1:], Env: os.Environ()})
				if server != nil {
					file = server.Settings(file)
				} else if err != nil || len(scan.Faults) > 0 {
					cli.Console(cmd).Out.Printf("the user config may have settings for it, and its client's file cannot be read")
					return nil
				}
			}
			cli.Console(cmd).Out.Printf("%s", restriction(file, name, dir))
			return nil
		}),
	}
}

func restriction(file *config.File, name, dir string) string {
	settings := new(config.Entry)
	if entry := file.Server(name); entry != nil && entry.SettingsOnly() {
		settings = entry
	}
	switch place := trust.Locate(dir); {
	case settings.Disabled || file.DisabledAt(name, place.Dir, place.InMainWorktree()) != nil:
		return "the user config disables it"
	case settings.Fault != "" || file.MayDefine(name):
		return "the user config has settings for it that cannot be read"
	case settings.Sandbox.On:
		return "the user config confines it, which takes the daemon"
	case settings.IncludeTools != nil || len(settings.ExcludeTools) > 0 || settings.Pin:
		return "the user config filters or pins its tools, which takes the daemon"
	}
	return ""
}
