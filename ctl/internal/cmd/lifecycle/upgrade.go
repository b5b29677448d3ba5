package lifecycle

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/stakes"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/ipc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// UpgradeCommand returns mcpctl upgrade.
func UpgradeCommand() *cobra.Command {
	var configFile string
	var undo bool
	cmd := &cobra.Command{
		Use:   "upgrade [SERVER...]",
		Short: "Install new versions of servers now",
		Long: `Look up the servers that npx, pnpm dlx or uvx starts, install their new
versions, and restart those that run an older one. Running calls finish first.

This takes the newest release, however young. Without this command, mcpmux
looks once an hour, and takes a release once it is three days old. That applies
at the server's next start.`,
		ValidArgsFunction: complete.Servers,
		RunE: func(cmd *cobra.Command, names []string) error {
			if undo && len(names) == 0 {
				return cli.UsageErrorf("--undo needs the name of a server")
			}
			caller, err := control.NewCaller(configFile)
			if err != nil {
				return err
			}
			c := cli.Console(cmd)
			defer stakes.Watch(cmd.Context(), c)()
			stop := c.Spin(activity("Upgrading", names))
			upgrades, err := upgradeServers(cmd.Context(), caller, names, undo)
			if stop(); err != nil {
				return err
			}
			return reportUpgrades(c, upgrades)
		},
	}
	cli.ConfigFlag(cmd, &configFile)
	cmd.Flags().BoolVar(&undo, "undo", false, "go back to the version before, and stay there until the next upgrade")
	return cmd
}

func upgradeServers(ctx context.Context, caller *pb.Caller, names []string, undo bool) ([]*pb.Upgrade, error) {
	daemon, err := control.Ensure(ctx, ipc.OnDemand)
	if err != nil {
		return nil, err
	}
	defer daemon.Close()
	response, err := daemon.UpgradeServers(ctx, &pb.UpgradeServersRequest{Caller: caller, Names: names, Undo: undo})
	if err == nil && len(response.Upgrades) == 0 {
		err = control.ConfigFault(ctx, daemon, caller)
	}
	return response.GetUpgrades(), err
}

func reportUpgrades(c *ui.Console, upgrades []*pb.Upgrade) (err error) {
	if len(upgrades) == 0 {
		c.Out.Printf("No server is started by npx, pnpm dlx or uvx.\n")
	}
	for _, u := range upgrades {
		label, more := ui.Plain(u.Server+": "), ""
		if u.PublishedUnixMs != 0 {
			more = ", released " + ui.Age(time.Since(time.UnixMilli(u.PublishedUnixMs))) + " ago"
		}
		if u.Restarted > 0 {
			more += "; restarted " + ui.Count(u.Restarted, "process")
		}
		switch {
		case u.OldVersion == "" && u.NewVersion != "":
			c.Out.Hanging(label, ui.Plainf("installed %s %s", u.Package, u.NewVersion))
		case u.OldVersion != u.NewVersion:
			c.Out.Hanging(label, ui.Plainf("%s %s -> %s%s", u.Package, u.OldVersion, u.NewVersion, more))
		case u.Unchecked != "" && u.NewVersion != "":
			c.Out.Hanging(label, ui.Plainf("%s stays at %s: %s", u.Package, u.NewVersion, u.Unchecked))
		case u.Unchecked != "":
			c.Out.Hanging(label, ui.Plainf("not looked up: %s", u.Unchecked))
		case u.HeldBack != "":
			c.Out.Hanging(label, ui.Plainf("%s stays at %s: your launcher's own minimum age holds back %s", u.Package, u.NewVersion, u.HeldBack))
		case u.Error == "":
			c.Out.Hanging(label, ui.Plainf("%s %s is up to date", u.Package, u.NewVersion))
		}
		if u.Error != "" {
			c.Err.Hanging(ui.Red(u.Server+": "), ui.Plain(control.WithoutName(u.Server, u.Error)))
			err = cli.ErrReported
		}
	}
	return err
}
