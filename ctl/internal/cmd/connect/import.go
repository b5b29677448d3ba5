package connect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/importer"
	"github.com/mcpmux/mcpmux/ctl/internal/journal"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// ImportCommand returns mcpctl import.
func ImportCommand() *cobra.Command {
	var options importer.Options
	var dryRun, yes, undo, asJSON bool
	cmd := &cobra.Command{
		Use:   "import [CLIENT...]",
		Short: "Put your clients' servers behind mcpmux",
		Long: `Find the servers of your MCP clients, show a plan, and then put the shim before
the command of each. An entry keeps its place, its name and its settings, so the
client's rules and hooks go on applying. Every file is backed up first. --undo
puts it back; run that before you uninstall mcpmux.

` + clientList(),
		Example: `  mcpctl import --dry-run
  mcpctl import claude-code cursor
  mcpctl import --undo`,
		ValidArgsFunction: completeClients,
		RunE: cli.WithLayout(func(cmd *cobra.Command, layout paths.Layout, names []string) error {
			c := cli.Console(cmd)
			switch {
			case asJSON && !dryRun:
				return cli.UsageErrorf("--json goes with --dry-run")
			case undo && len(names) > 0:
				return cli.UsageErrorf("--undo takes back the whole of the last import, and takes no client")
			case undo:
				return undoImport(cmd.Context(), c, layout, dryRun)
			}
			if err := completeImportOptions(&options, layout, names); err != nil {
				return err
			}
			plan, err := importer.Import(cmd.Context(), options)
			if err != nil {
				return err
			}
			if asJSON {
				err = c.Out.JSON(describeImport(plan))
			} else {
				printImport(c.Out, plan)
				err = runImport(cmd.Context(), c, layout, options.Machine, plan, dryRun, yes)
			}
			if !asJSON {
				pointOutProjectFile(c, layout, options.Machine.Dir)
			}
			for _, fault := range plan.Faults {
				c.Err.Hanging(ui.Red("not read: "), ui.Plain(fault.Error()))
			}
			if err == nil && len(plan.Faults) > 0 {
				return cli.ErrReported
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&dryRun, "dry-run", "n", false, "only show what would change")
	flags.BoolVarP(&yes, "yes", "y", false, "go ahead without asking")
	flags.BoolVar(&undo, "undo", false, "take back the last import or connect")
	flags.BoolVar(&asJSON, "json", false, "with --dry-run, print the plan as JSON")
	flags.Bool("keep-names", false, "wrap each entry under its own name (the default)")
	flags.BoolVar(&options.Merge, "merge", false, "move entries into mcpmux's config where that is safe")
	flags.BoolVar(&options.Tracked, "tracked", false, "change files that git tracks too")
	cmd.MarkFlagsMutuallyExclusive("undo", "keep-names", "merge")
	cmd.MarkFlagsMutuallyExclusive("undo", "json")
	return cmd
}

// pointOutProjectFile is for those who come from mcp-mux, whose config is a project file that nobody has approved yet.
func pointOutProjectFile(c *ui.Console, layout paths.Layout, dir string) {
	file, err := config.Load(filepath.Join(dir, config.ProjectFileName))
	if err != nil {
		return
	}
	approvals, _ := trust.Load(layout) // What cannot be read approves nothing.
	if slices.ContainsFunc(approvals.Review(file), func(item trust.Item) bool { return item.State != trust.Approved }) {
		c.Err.Hanging(ui.Yellow("note: "), ui.Plain(config.ProjectFileName+" in this folder needs no import. mcpmux serves it as it is, once you have approved it with mcpctl trust."))
	}
}

func completeClients(_ *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return slices.DeleteFunc(clients.IDs(), func(id string) bool { return slices.Contains(given, id) }), cobra.ShellCompDirectiveNoFileComp
}

// completeImportOptions adds what does not come from flags. No names mean all clients.
func completeImportOptions(options *importer.Options, layout paths.Layout, names []string) (err error) {
	for _, name := range names {
		client, err := clients.Named(name)
		if err != nil {
			return cli.UsageErrorf("%w", err)
		}
		if !slices.Contains(options.Clients, client) {
			options.Clients = append(options.Clients, client)
		}
	}
	if len(names) == 0 {
		options.Clients = clients.All
	}
	options.ConfigFile = layout.ConfigFile
	if options.Shim, err = clients.FindProgram(layout); err != nil {
		return err
	}
	options.Machine, err = clients.Here()
	return err
}

func runImport(ctx context.Context, c *ui.Console, layout paths.Layout, machine clients.Machine, plan *importer.Plan, dryRun, yes bool) error {
	switch {
	case len(plan.Changes) == 0 && plan.Already > 0:
		c.Out.Printf("Nothing to import: mcpmux already has %s.\n", ui.Count(plan.Already, "server"))
		return nil
	case len(plan.Changes) == 0 && len(plan.Stays)+len(plan.Notes)+len(plan.Faults) == 0:
		c.Out.Printf("Nothing to import: no client has servers of its own.\nmcpctl add adds a server, and mcpctl connect points a client at mcpmux.\n")
		return nil
	case len(plan.Changes) == 0:
		c.Out.Printf("Nothing to import.\n")
		return nil
	case dryRun:
		c.Out.Printf("Nothing was changed, as this is a dry run.\n")
		return nil
	}
	question, outcome := "Change these entries?", "Changed the entries."
	if servers := ui.Count(plan.Imported(), "server"); plan.Imported() > 0 {
		question, outcome = "Import "+servers+"?", "Imported "+servers+"."
	}
	if err := c.Confirm(ctx, question, yes); err != nil {
		return err
	}
	backup, err := journal.Apply(layout, "import", plan.Changes)
	if err != nil {
		return err
	}
	if err := machine.Remember(layout, plan.Entries()); err != nil {
		c.Warnf("mcpctl may not find these servers until a client has opened them: %v", err)
	}
	if err := journal.Verify(plan.Changes); err != nil {
		return err
	}
	c.Out.Printf("%s Restart your clients to use them.\nBefore you uninstall mcpmux, run mcpctl import --undo. It puts everything back, from this backup:\n  %s\n",
		ui.Green(outcome), ui.Path(backup))
	return control.ReloadIfRunning(ctx)
}

func undoImport(ctx context.Context, c *ui.Console, layout paths.Layout, dryRun bool) error {
	undone, err := journal.Undo(layout, dryRun)
	if errors.Is(err, journal.ErrNothing) || err == nil && !dryRun && undone.Earlier == 0 {
		defer printRemainingShims(c.Out)
	}
	if err != nil {
		return err
	}
	for _, file := range undone.Files {
		outcome := "has changed since, so only its entries are put back"
		if file.Removed {
			outcome = "is removed, as it was new"
		} else if file.Exact {
			outcome = "is restored byte for byte"
		}
		c.Out.Hanging(ui.Plain(""), ui.Plainf("%s %s", ui.Path(file.File), outcome))
		for _, name := range file.Left {
			c.Out.Hanging(ui.Plain("  "), ui.Yellow(name+" has changed since too, and is left as it is"))
		}
	}
	if dryRun {
		c.Out.Printf("Nothing was changed, as this is a dry run.\n")
		return nil
	}
	c.Out.Printf("Undid the %s of %s. Restart your clients.\n", undone.Step.Command, undone.Step.Time.Local().Format("2006-01-02 15:04"))
	if undone.Backup != "" {
		c.Out.Printf("The backup is kept: %s\n", ui.Path(undone.Backup))
	}
	if undone.Earlier > 0 {
		c.Out.Printf("Run this again to undo the one before it.\n")
	}
	pointOutSavedData(c, layout)
	return control.ReloadIfRunning(ctx)
}

// pointOutSavedData names the files that the daemon saved from an upgrade, since without it a server does not look there.
func pointOutSavedData(c *ui.Console, layout paths.Layout) {
	for _, server := range known.Servers() {
		if server.DataFile == nil {
			continue
		}
		files, _ := fs.Glob(os.DirFS(layout.ServerData()), server.Name+"-*/*") // The pattern is valid.
		for _, file := range files {
			c.Warnf("since an upgrade, the %s server keeps its data in mcpmux's state folder. Without mcpmux it finds that only with this in its entry's env:", server.Name)
			c.Err.Printf("  %s\n", ui.Bold(fmt.Sprintf("%q: %q", server.DataFile.Variable, filepath.Join(layout.ServerData(), file))))
		}
	}
}

// printRemainingShims names the entries that would break without mcpmux, such as one that was renamed or copied after its import.
func printRemainingShims(out *ui.Printer) {
	remaining := clients.ShimsHere()
	printSection(out, "These entries still start mcpmux; edit them before you uninstall it", len(remaining), func() {
		for _, shim := range remaining {
			out.Hanging(ui.Plain("  "), ui.Plainf("%s (%s): %s", shim.Name, shim.Origin(), ui.Path(shim.File)))
		}
	})
}
