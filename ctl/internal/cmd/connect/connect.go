// Package connect has the commands that point clients at mcpmux.
package connect

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/importer"
	"github.com/mcpmux/mcpmux/ctl/internal/journal"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// Command returns mcpctl connect.
func Command() *cobra.Command {
	var options importer.Options
	cmd := clientCommand(&cobra.Command{
		Use:   "connect CLIENT...",
		Short: "Point a client at mcpmux",
		Long: `Add mcpmux to a client's own config, and leave its other servers as they are.
If the client's entry leads to a shim that is gone, fix the path.
mcpctl disconnect takes it out again.`,
		Example: "  mcpctl connect codex --only docs,db",
	}, &options, importer.Connect, outcomes{
		unchanged: "Already connected; nothing was changed.\n",
		planned:   "Would add mcpmux to %s.\n",
		done:      "Added mcpmux to %s. Restart the client to use it.\n",
	})
	cmd.Flags().StringSliceVar(&options.Only, "only", nil, "give the client these `SERVERS` alone; !NAME leaves one out")
	_ = cmd.RegisterFlagCompletionFunc("only", complete.Servers)
	return cmd
}

// DisconnectCommand returns mcpctl disconnect.
func DisconnectCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "disconnect CLIENT...",
		Short: "Take mcpmux's entry out of a client",
		Long: `Remove the entry that connect added. The client's own servers stay as they are,
wrapped or not. mcpctl import --undo takes it back.`,
	}, &importer.Options{}, importer.Disconnect, outcomes{
		unchanged: "Not connected; nothing was changed.\n",
		planned:   "Would remove mcpmux from %s.\n",
		done:      "Removed mcpmux from %s. Restart the client.\n",
	})
}

// clientList ends a command's help, in lines that fit a terminal.
func clientList() string {
	list := []string{"The clients:"}
	for ids := range slices.Chunk(clients.IDs(), 7) {
		list = append(list, strings.Join(ids, " "))
	}
	return strings.Join(list, "\n  ")
}

// outcomes are formats, of which the last two take a file.
type outcomes struct{ unchanged, planned, done string }

func clientCommand(cmd *cobra.Command, options *importer.Options,
	makePlan func(context.Context, importer.Options) (*importer.Plan, error), say outcomes,
) *cobra.Command {
	var dryRun bool
	cmd.Long += "\n\n" + clientList()
	cmd.ValidArgsFunction = completeClients
	cmd.RunE = cli.WithLayout(func(cmd *cobra.Command, layout paths.Layout, names []string) error {
		if len(names) == 0 {
			return cli.UsageErrorf("name a client: %s", strings.Join(clients.IDs(), ", "))
		}
		if err := completeImportOptions(options, layout, names); err != nil {
			return err
		}
		if cmd.Flags().Changed("only") {
			if err := checkOnly(cmd.Context(), options.Only); err != nil {
				return err
			}
		}
		plan, err := makePlan(cmd.Context(), *options)
		if err != nil {
			return err
		}
		out, outcome := cli.Console(cmd).Out, say.planned
		if len(plan.Changes) == 0 {
			out.Printf(say.unchanged)
		} else if !dryRun {
			if _, err := journal.Apply(layout, cmd.Name(), plan.Changes); err != nil {
				return err
			}
			if err := journal.Verify(plan.Changes); err != nil {
				return err
			}
			outcome = say.done
		}
		for _, change := range plan.Changes {
			out.Printf(outcome, ui.Path(change.File))
		}
		printEffects(out, plan.Notes)
		return nil
	})
	cmd.Flags().BoolVarP(&dryRun, "dry-run", "n", false, "only show what would change")
	cmd.Flags().BoolVar(&options.Tracked, "tracked", false, "change a file that git tracks too")
	return cmd
}

// checkOnly refuses a name that is no server here. After a "!", a slip would give the client that server.
func checkOnly(ctx context.Context, only []string) error {
	if len(only) == 0 {
		return cli.UsageErrorf("--only needs a server; to give the client all, disconnect it and connect it again")
	}
	dir, _ := os.Getwd()
	unknown, err := complete.Selection(ctx, dir, os.Environ(), only)
	if err == nil && unknown != nil {
		return fmt.Errorf("there is no server %q%s", unknown[0], ui.DidYouMean(unknown[0], complete.ServerNames(ctx, "")))
	}
	for _, name := range only {
		if name = strings.TrimPrefix(name, "!"); err == nil && configfile.ValidName(name) != nil {
			return fmt.Errorf("--only cannot name %q: %w", name, configfile.ValidName(name))
		}
	}
	return err
}
