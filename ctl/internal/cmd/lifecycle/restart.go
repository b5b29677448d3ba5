package lifecycle

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/stakes"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/ipc/porthold"
	"github.com/mcpmux/mcpmux/internal/paths"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// RestartCommand returns mcpctl restart.
func RestartCommand() *cobra.Command {
	return lifecycleCommand(&cobra.Command{
		Use:   "restart [SERVER...]",
		Short: "Restart the daemon, or servers",
		Long: `Replace the daemon, for example after an upgrade. Running calls finish, new ones
wait, open clients stay connected, and each keeps its own servers running.

With names, or with --config, replace only the processes of those servers.`,
	}, restartDaemon, Restart)
}

func restartDaemon(ctx context.Context, c *ui.Console) error {
	layout, err := paths.Find()
	if err != nil {
		return err
	}
	defer porthold.Hold(layout)()
	old, err := shutDown(ctx, c, true)
	if errors.Is(err, control.ErrDown) {
		return launchDaemon(ctx, c, ipc.Detached, "started")
	} else if err != nil {
		return err
	}
	origin := ipc.Origin(old.GetOrigin())
	if origin == ipc.Foreground {
		origin = ipc.Detached
	}
	return launchDaemon(ctx, c, origin, "restarted")
}

// Restart is mcpctl restart with names.
func Restart(ctx context.Context, c *ui.Console, caller *pb.Caller, names []string) error {
	defer stakes.Watch(ctx, c)()
	daemon, err := control.Dial(ctx)
	if errors.Is(err, control.ErrDown) {
		return Start(ctx, c, caller, names)
	} else if err != nil {
		return err
	}
	defer daemon.Close()
	stop := c.Spin(activity("Restarting", names))
	restarted, err := daemon.RestartServers(ctx, &pb.RestartServersRequest{Caller: caller, Names: names})
	if err == nil && len(restarted.Servers) == 0 {
		err = control.ConfigFault(ctx, daemon, caller)
	}
	if stop(); err != nil {
		return err
	}
	return ReportStarted(c, restarted.Servers, len(names) > 0)
}
