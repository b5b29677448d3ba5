package connect

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/importer"
	"github.com/mcpmux/mcpmux/ctl/internal/journal"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/trust"
)

func ImportCommand() *cobra.Command {
	var options importer.Options
	var dryRun, yes, undo, asJSON, reveal bool
	cmd := &cobra.Command{
		Use:   "import [CLIENT...]",
		Short: "Move your clients' servers into mcpmux",
		Long: `Find the servers of your MCP clients, show a plan, and then move them into
mcpmux and point each client at it. What cannot move faithfully stays, with the
reason. Every file is backed up first, and --undo puts it back.

The clients: ` + strings.Join(clients.IDs(), " "),
		Example: `  mcpctl import --dry-run
  mcpctl import claude-code cursor
  mcpctl import --undo`,
		ValidArgsFunction: completeClients,
		RunE: func(cmd *cobra.Command, names []string) error {
			c := cli.Console(cmd)
			layout, err := paths.Find()
			switch {
			case err != nil:
				return err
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
				printImport(c.Out, plan, reveal)
				err = runImport(cmd.Context(), c, layout, plan, dryRun, yes)
			}
			for _, fault := range plan.Faults {
				c.Err.Hanging(ui.Red("not read: "), ui.Plain(fault.Error()))
			}
			if err == nil && len(plan.Faults) > 0 {
				return cli.ErrReported
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&dryRun, "dry-run", "n", false, "only show what would change")
	flags.BoolVarP(&yes, "yes", "y", false, "go ahead without asking")
	flags.BoolVar(&undo, "undo", false, "take back the last import or connect")
	flags.BoolVar(&asJSON, "json", false, "with --dry-run, print the plan as JSON")
	flags.BoolVar(&options.KeepNames, "keep-names", false, "keep tool names, with an entry for each server")
	flags.BoolVar(&options.Tracked, "tracked", false, "change files that git tracks too")
	flags.BoolVar(&options.Logins, "logins", false, "move remote servers that may need a new login too")
	flags.BoolVar(&reveal, "show-secrets", false, "mask nothing in the project entries to approve")
	for _, other := range []string{"keep-names", "json", "logins"} {
		cmd.MarkFlagsMutuallyExclusive("undo", other)
	}
	return cmd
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
	if options.ConfigFile = layout.ConfigFile; layout.Separate {
		options.Shim.Home = layout.StateDir
	}
	if options.Shim.Path, err = shimPath(); err != nil {
		return err
	}
	options.Machine, err = clients.Here()
	return err
}

// shimPath is absolute, since a client started from the desktop has a PATH of its own.
func shimPath() (string, error) {
	self, _ := os.Executable()
	beside, errBeside := exec.LookPath(filepath.Join(filepath.Dir(self), clients.ShimName))
	// A link on PATH outlasts its target, which Homebrew and Nix move with each version.
	if onPath, err := exec.LookPath(clients.ShimName); err == nil && (errBeside != nil || configfile.SameFile(onPath, beside)) {
		return onPath, nil
	}
	if errBeside == nil {
		return beside, nil
	}
	return "", fmt.Errorf("mcpmux is neither beside %s nor on PATH; install mcpmuxd, mcpmux and mcpctl in one folder", self)
}

func runImport(ctx context.Context, c *ui.Console, layout paths.Layout, plan *importer.Plan, dryRun, yes bool) error {
	switch {
	case len(plan.Changes) == 0 && len(plan.Stays) == 0:
		c.Out.Printf("Nothing to import: no client has servers of its own.\nmcpctl add adds a server, and mcpctl connect points a client at mcpmux.\n")
		return nil
	case len(plan.Changes) == 0:
		c.Out.Printf("Nothing to import.\n")
		return nil
	case dryRun:
		c.Out.Printf("Nothing was changed, as this is a dry run.\n")
		return nil
	}
	if err := c.Confirm(ctx, "Import "+ui.Count(len(plan.Servers), "server")+"?", yes); err != nil {
		return err
	}
	// An approval is of an entry's exact content, so one given before a write that fails allows nothing new.
	for _, approval := range plan.Approvals {
		if err := trust.Approve(layout, approval.File, approval.Names...); err != nil {
			return err
		}
	}
	backup, err := journal.Apply(layout, "import", plan.Changes)
	if err != nil {
		return err
	}
	c.Out.Printf("%s Restart your clients to use them.\nmcpctl import --undo puts everything back, from this backup:\n  %s\n",
		ui.Green("Imported "+ui.Count(len(plan.Servers), "server")+"."), ui.Path(backup))
	return control.ReloadIfRunning(ctx)
}

func undoImport(ctx context.Context, c *ui.Console, layout paths.Layout, dryRun bool) error {
	undone, err := journal.Undo(layout, dryRun)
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
	return control.ReloadIfRunning(ctx)
}
