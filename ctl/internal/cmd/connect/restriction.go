package connect

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/internal/config"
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
		RunE: func(cmd *cobra.Command, args []string) error {
			layout, err := paths.Find()
			if err != nil {
				return err
			}
			file, err := config.Load(layout.ConfigFile)
			if err != nil {
				return err
			}
			cli.Console(cmd).Out.Printf("%s", restriction(file, cmp.Or(args[0], known.Parse(args[1], args[2:]).DefaultName())))
			return nil
		},
	}
}

func restriction(file *config.File, name string) string {
	settings := new(config.Entry)
	if entry := file.Server(name); entry != nil && entry.SettingsOnly() {
		settings = entry
	}
	dir, _ := os.Getwd()
	switch place := trust.Locate(dir); {
	case settings.Disabled || file.DisabledAt(name, place.Dir, place.InMainWorktree()) != nil:
		return "the user config disables it"
	case settings.Fault != "" || file.MayDefine(name):
		return "the user config has settings for it that cannot be read"
	case settings.IncludeTools != nil || len(settings.ExcludeTools) > 0 || settings.Pin:
		return "the user config filters or pins its tools, which takes the daemon"
	}
	return ""
}
