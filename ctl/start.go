package ctl

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/ipc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

func newStartCommand() *cobra.Command {
	return lifecycleCommand(&cobra.Command{
		Use:   "start [SERVER...]",
		Short: "Start the daemon, or servers",
		Long: `Start the daemon in the background, where it stays until mcpctl stop.

With names, or with --config, start those servers and wait until each is ready
or has failed. This also revives a server that was stopped or has failed.`,
	}, startDaemon, startServers)
}

func startDaemon(ctx context.Context, c *ui.Console) error {
	daemon, err := dialDaemon(ctx)
	if errors.Is(err, errDown) {
		return launchDaemon(ctx, c, ipc.Detached, "started")
	} else if err != nil {
		return err
	}
	defer daemon.Close()
	asking, cancel := context.WithTimeout(ctx, answerTimeout)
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
	daemon, err := ensureDaemon(ctx, origin)
	if err != nil {
		return err
	}
	defer daemon.Close()
	current, err := daemon.status(ctx, nil)
	if err != nil {
		return err
	}
	stop()
	c.Out.Printf("mcpmuxd %s (%s)\n", done, describeDaemon(current.Daemon))
	for _, problem := range current.Problems {
		c.Warnf("%s", problem)
	}
	return nil
}

func startServers(ctx context.Context, c *ui.Console, caller *pb.Caller, names []string) error {
	stop := c.Spin(activity("Starting", names))
	defer stop()
	daemon, err := ensureDaemon(ctx, ipc.Detached)
	if err != nil {
		return err
	}
	defer daemon.Close()
	started, err := daemon.StartServers(ctx, &pb.StartServersRequest{Caller: caller, Names: names})
	if err != nil {
		return err
	}
	stop()
	if len(started.Servers) == 0 {
		if err := configFault(ctx, daemon, caller); err != nil {
			return err
		}
	}
	return reportStarted(c, started.Servers, len(names) > 0)
}

// configFault explains an empty list of servers by a config file that cannot be read, if there is one.
func configFault(ctx context.Context, daemon *daemonClient, caller *pb.Caller) error {
	current, err := daemon.status(ctx, caller)
	if err == nil && len(current.Problems) > 0 {
		return errors.New(current.Problems[0])
	}
	return err
}
