package lifecycle

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/ipc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// StartCommand returns mcpctl start.
func StartCommand() *cobra.Command {
	return lifecycleCommand(&cobra.Command{
		Use:   "start [SERVER...]",
		Short: "Start the daemon, or servers",
		Long: `Start the daemon in the background, where it stays until mcpctl stop.

With names, or with --config, start those servers and wait until each is ready
or has failed. This also revives a server that was stopped or has failed.`,
	}, StartDaemon, Start)
}

// StartDaemon is mcpctl start without a name.
func StartDaemon(ctx context.Context, c *ui.Console) error {
	daemon, err := control.Dial(ctx)
	if errors.Is(err, control.ErrDown) {
		return launchDaemon(ctx, c, ipc.Detached, "started")
	} else if err != nil {
		return err
	}
	defer daemon.Close()
	asking, cancel := context.WithTimeout(ctx, control.AnswerTimeout)
	defer cancel()
	current, err := daemon.KeepRunning(asking, &pb.KeepRunningRequest{})
	if err != nil {
		return err
	}
	if current.Daemon.GetStopping() {
		if err := awaitExit(ctx, current.Daemon); err != nil {
			return err
		}
		return launchDaemon(ctx, c, ipc.Detached, "started")
	}
	c.Out.Printf("mcpmuxd is already running (%s), and stays until stopped\n", describeDaemon(current.Daemon))
	return nil
}

func launchDaemon(ctx context.Context, c *ui.Console, origin ipc.Origin, done string) error {
	stop := c.Spin("Starting mcpmuxd")
	defer stop()
	daemon, err := control.Ensure(ctx, origin)
	if err != nil {
		return err
	}
	defer daemon.Close()
	current, err := daemon.Status(ctx, nil)
	if err != nil {
		return err
	}
	if stop(); current.Daemon.GetStopping() {
		// Another command is restarting it.
		daemon.Close()
		if err := awaitExit(ctx, current.Daemon); err != nil {
			return err
		}
		return launchDaemon(ctx, c, origin, done)
	}
	c.Out.Printf("mcpmuxd %s (%s)\n", done, describeDaemon(current.Daemon))
	for _, problem := range current.Problems {
		c.Warnf("%s", problem)
	}
	return nil
}

// Start is mcpctl start with names.
func Start(ctx context.Context, c *ui.Console, caller *pb.Caller, names []string) error {
	stop := c.Spin(activity("Starting", names))
	defer stop()
	daemon, err := control.Ensure(ctx, ipc.Detached)
	if err != nil {
		return err
	}
	defer daemon.Close()
	started, err := daemon.StartServers(ctx, &pb.StartServersRequest{Caller: caller, Names: names})
	if err == nil && len(started.Servers) == 0 {
		err = control.ConfigFault(ctx, daemon, caller)
	}
	if stop(); err != nil {
		return err
	}
	return ReportStarted(c, started.Servers, len(names) > 0)
}
