package ctl

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/ctl/internal/usage"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/paths"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// exitTimeout is well above the daemon's drain time and its patience with a stubborn server.
const exitTimeout = 45 * time.Second

func newStopCommand() *cobra.Command {
	return lifecycleCommand(&cobra.Command{
		Use:   "stop [SERVER...]",
		Short: "Stop the daemon, or servers",
		Long: `Stop the daemon and all its servers, after running calls have finished. An open
client starts it again with its next request.

A named server stays stopped until mcpctl start. With --config and no name, that
file's servers stop until a session next needs them.`,
	}, stopDaemon, stopServers)
}

func stopDaemon(ctx context.Context, c *ui.Console) error {
	old, err := shutDown(ctx, c, false)
	if errors.Is(err, errDown) {
		c.Out.Printf("mcpmuxd is not running\n")
		return nil
	} else if err != nil {
		return err
	}
	c.Out.Printf("mcpmuxd stopped (pid %d)\n", old.GetPid())
	return nil
}

// shutDown returns the daemon that ran, once its process has gone.
func shutDown(ctx context.Context, c *ui.Console, restart bool) (*pb.Daemon, error) {
	defer c.Spin("Stopping mcpmuxd; running calls may finish")()
	layout, err := paths.Find()
	if err != nil {
		return nil, err
	}
	var daemon *daemonClient
	// A daemon that is starting or already stopping has no socket, but holds its lock.
	if waitErr := awaitDaemon(ctx, "mcpmuxd", func() bool {
		daemon, err = dialDaemon(ctx)
		return !errors.Is(err, errDown) || !ipc.Locked(layout)
	}); waitErr != nil {
		return nil, waitErr
	}
	if err != nil {
		return nil, err
	}
	defer daemon.Close()
	asking, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	ending, err := daemon.Shutdown(asking, &pb.ShutdownRequest{Restart: restart})
	if status.Code(err) == codes.Unavailable {
		// It may have ended by itself, between the dial and the call.
		again, down := dialDaemon(ctx)
		if down != nil {
			return nil, down
		}
		again.Close()
	}
	if err != nil {
		return nil, err
	}
	daemon.Close()
	return ending.Daemon, awaitExit(ctx, ending.Daemon)
}

func awaitExit(ctx context.Context, daemon *pb.Daemon) error {
	return awaitDaemon(ctx, fmt.Sprintf("mcpmuxd (pid %d)", daemon.GetPid()), func() bool { return !usage.Running(ctx, daemon.GetPid()) })
}

func awaitDaemon(ctx context.Context, name string, settled func() bool) error {
	for deadline := time.Now().Add(exitTimeout); !settled(); {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s has not ended after %s; see mcpctl logs, or kill it: its servers end with it", name, exitTimeout)
		}
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func stopServers(ctx context.Context, c *ui.Console, caller *pb.Caller, names []string) error {
	daemon, err := dialDaemon(ctx)
	if errors.Is(err, errDown) {
		c.Out.Printf("mcpmuxd is not running, so no server is\n")
		return nil
	} else if err != nil {
		return err
	}
	defer daemon.Close()
	stop := c.Spin(activity("Stopping", names))
	stopped, err := daemon.StopServers(ctx, &pb.StopServersRequest{Caller: caller, Names: names})
	stop()
	if err != nil {
		return err
	}
	if len(stopped.Servers) == 0 {
		c.Out.Printf("No server was running.\n")
	}
	for _, s := range stopped.Servers {
		c.Out.Printf("%s is %s\n", s.Name, stateText(s.State))
	}
	return nil
}
