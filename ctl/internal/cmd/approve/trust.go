package approve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/statefile"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// TrustCommand returns mcpctl trust.
func TrustCommand() *cobra.Command {
	var yes, list, revoke, asJSON bool
	cmd := &cobra.Command{
		Use:   "trust [DIR]",
		Short: "Review and approve a project's servers",
		Long: `Show what the nearest .mcp-mux.json at or above DIR would run, and approve it.
Such a file may have come with a clone, so none of its servers runs before that.

An approval covers each entry as it is now, in all worktrees of the repository.
An entry that changes, or whose envFile gains a variable, waits for approval
again. Open sessions pick it up.`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: cli.WithLayout(func(cmd *cobra.Command, layout paths.Layout, args []string) error {
			dir, err := filepath.Abs(strings.Join(args, ""))
			switch {
			case err != nil:
				return err
			case list && len(args) > 0:
				return cli.UsageErrorf("--list takes no folder")
			case asJSON && !list:
				return cli.UsageErrorf("--json goes with --list")
			case list:
				return listApprovals(cli.Console(cmd), layout, asJSON)
			}
			if filepath.Base(dir) == config.ProjectFileName {
				dir = filepath.Dir(dir)
			}
			if revoke {
				return revokeApprovals(cmd.Context(), cli.Console(cmd), layout, dir)
			}
			return approveProject(cmd.Context(), cli.Console(cmd), layout, dir, yes)
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "approve without asking")
	cmd.Flags().BoolVar(&list, "list", false, "list the approved projects")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the list as JSON")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "withdraw the project's approvals")
	cmd.MarkFlagsMutuallyExclusive("list", "revoke")
	return cmd
}

// LoadApprovals goes on without a damaged store, which has been set aside.
func LoadApprovals(c *ui.Console, layout paths.Layout) (trust.Approvals, error) {
	approvals, err := trust.Load(layout)
	if errors.Is(err, statefile.ErrDamaged) {
		c.Warnf("%v", err)
		return nil, nil
	}
	return approvals, err
}

func approveProject(ctx context.Context, c *ui.Console, layout paths.Layout, dir string, yes bool) error {
	// Walking up from a mistyped folder would offer its parent's file.
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder", dir)
	}
	project := config.FindProject(dir)
	path := project.File
	if path == "" {
		return fmt.Errorf("there is no %s in %s or above it; mcpctl add --project makes one", config.ProjectFileName, ui.Path(dir))
	}
	file, err := config.Load(path)
	if err != nil {
		return err
	}
	if file.Broken {
		return errors.New(file.Errors()[0].String())
	}
	approvals, err := LoadApprovals(c, layout)
	if err != nil {
		return err
	}
	for _, diagnostic := range file.Diagnostics {
		c.Warnf("%s", diagnostic)
	}
	items := approvals.ReviewIn(file, project.Root)
	waiting := slices.DeleteFunc(slices.Clone(items), func(item trust.Item) bool { return item.State == trust.Approved })
	switch {
	case len(items) == 0:
		c.Out.Printf("%s has nothing that would run.\n", ui.Path(path))
		return nil
	case len(waiting) == 0:
		c.Out.Printf("%s is already approved: %s\n", ui.Path(path), ItemNames(items))
		return nil
	}
	printReview(c.Out, file, waiting)
	if err := c.Confirm(ctx, "Let this run as you, with your files and environment?", yes); err != nil {
		return err
	}
	if err := trust.ApproveItems(layout, file, items); err != nil {
		return err
	}
	c.Out.Printf("Approved %s.\n", ItemNames(waiting))
	return control.ReloadIfRunning(ctx)
}

// ItemNames lists the items as shell words.
func ItemNames(items []trust.Item) string {
	var names []string
	for _, item := range items {
		names = append(names, ui.ShellWord(item.Name))
	}
	return strings.Join(names, ", ")
}

func revokeApprovals(ctx context.Context, c *ui.Console, layout paths.Layout, dir string) error {
	// The folder's own approval comes first, since its file or the folder itself may be gone.
	removed, err := trust.Revoke(layout, dir)
	if _, missing := os.Stat(dir); err == nil && len(removed) == 0 && missing == nil {
		if file := config.FindProject(dir).File; file != "" {
			removed, err = trust.Revoke(layout, filepath.Dir(file))
		}
	}
	if err != nil {
		return err
	}
	if len(removed) == 0 {
		return fmt.Errorf("nothing is approved for %s; mcpctl trust --list shows what is", ui.Path(dir))
	}
	for _, record := range removed {
		c.Out.Printf("Revoked the approvals of %s.\n", ui.Path(record.Dir))
	}
	return control.ReloadIfRunning(ctx)
}

// approvalJSON is a stable interface.
type approvalJSON struct {
	Dir           string   `json:"dir"`
	Servers       []string `json:"servers"`
	TenantContext bool     `json:"tenantContext"`
	ApprovedMs    int64    `json:"approvedUnixMs"`
}

func listApprovals(c *ui.Console, layout paths.Layout, asJSON bool) error {
	approvals, err := LoadApprovals(c, layout)
	if err != nil {
		return err
	}
	var listed []approvalJSON
	table := ui.NewTable("PROJECT", "APPROVED", "SERVERS")
	for _, record := range approvals {
		listed = append(listed, approvalJSON{record.Dir, record.Names(), record.Tenant != "", record.ApprovedAt.UnixMilli()})
		table.Row(ui.Tail(ui.Path(record.Dir)), ui.Plain(record.ApprovedAt.Local().Format(time.DateOnly)),
			ui.Plain(cmp.Or(strings.Join(record.Names(), ", "), "-")))
	}
	switch {
	case asJSON:
		return c.Out.JSON(listed)
	case len(approvals) == 0:
		c.Out.Printf("No project is approved.\n")
	default:
		c.Out.Table(table)
	}
	return nil
}
