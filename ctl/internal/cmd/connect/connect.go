// Package connect has the commands that point clients at mcpmux.
package connect

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/importer"
	"github.com/mcpmux/mcpmux/ctl/internal/journal"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/paths"
)

func ConnectCommand() *cobra.Command {
	var options importer.Options
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "connect CLIENT...",
		Short: "Point a client at mcpmux",
		Long: `Add mcpmux to a client's own config, and leave its other servers as they are.
If the client's entry leads to a shim that is gone, fix the path.
mcpctl import --undo takes it back.

The clients: ` + strings.Join(clients.IDs(), " "),
		ValidArgsFunction: completeClients,
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				return cli.UsageErrorf("name a client: %s", strings.Join(clients.IDs(), ", "))
			}
			layout, err := paths.Find()
			if err != nil {
				return err
			}
			if err := completeImportOptions(&options, layout, names); err != nil {
				return err
			}
			plan, err := importer.Connect(cmd.Context(), options)
			if err != nil {
				return err
			}
			out, outcome := cli.Console(cmd).Out, "Would add mcpmux to %s.\n"
			if len(plan.Changes) == 0 {
				out.Printf("Already connected; nothing was changed.\n")
			} else if !dryRun {
				if _, err := journal.Apply(layout, "connect", plan.Changes); err != nil {
					return err
				}
				outcome = "Added mcpmux to %s. Restart the client to use it.\n"
			}
			for _, change := range plan.Changes {
				out.Printf(outcome, ui.Path(change.File))
			}
			printEffects(out, plan.Notes)
			return nil
		},
	}
	cmd.Flags().BoolVarP(&dryRun, "dry-run", "n", false, "only show what would change")
	cmd.Flags().BoolVar(&options.Tracked, "tracked", false, "change a file that git tracks too")
	return cmd
}
