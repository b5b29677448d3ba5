package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/stakes"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/usage"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// exitTimeout is well above the daemon's drain time and its patience with a stubborn server.
const exitTimeout = 45 * time.Second

// StopCommand returns mcpctl stop.
func StopCommand() *cobra.Command {
	return lifecycleCommand(&cobra.Command{
		Use:   "stop [SERVER...]",
		Short: "Stop the daemon, or servers",
		Long: `Stop the daemon and all its servers, after running calls have finished. An open
client starts it again with its next request.

A named server stays stopped until mcpctl start. With --config and no name, that
file's servers stop until a session next needs them.`,
	}, stopDaemon, Stop)
}

func stopDaemon(ctx context.Context, c *ui.Console) error {
	old, err := shutDown(ctx, c, false)
	if errors.Is(err, control.ErrDown) {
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
	stakes.WarnOfDaemonsEnd(ctx, c, restart)
	defer c.Spin("Stopping mcpmuxd; running calls may finish")()
	layout, err := paths.Find()
	if err != nil {
		return nil, err
	}
	var daemon *control.Client
	// A daemon that is starting or already stopping has no socket, but holds its lock.
	if waitErr := awaitDaemon(ctx, "mcpmuxd", func() bool {
		daemon, err = control.Dial(ctx)
		return !errors.Is(err, control.ErrDown) || !ipc.Locked(layout)
	}); waitErr != nil {
		return nil, waitErr
	}
	if err != nil {
		return nil, err
	}
	defer daemon.Close()
	asking, cancel := context.WithTimeout(ctx, control.AnswerTimeout)
	defer cancel()
	ending, err := daemon.Shutdown(asking, &pb.ShutdownRequest{Restart: restart})
	if status.Code(err) == codes.Unavailable {
		// It may have ended by itself, between the dial and the call.
		again, down := control.Dial(ctx)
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
			return fmt.Errorf("%s has not ended after %s; see mcpctl logs, or kill it, which ends the servers that sessions share", name, exitTimeout)
		}
		if err := cli.Pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// Stop is mcpctl stop with names.
func Stop(ctx context.Context, c *ui.Console, caller *pb.Caller, names []string) error {
	defer stakes.Watch(ctx, c)()
	daemon, err := control.Dial(ctx)
	if errors.Is(err, control.ErrDown) {
		c.Out.Printf("mcpmuxd is not running, so no server is\n")
		return nil
	} else if err != nil {
		return err
	}
	defer daemon.Close()
	stop := c.Spin(activity("Stopping", names))
	stopped, err := daemon.StopServers(ctx, &pb.StopServersRequest{Caller: caller, Names: names})
	if stop(); err != nil {
		return err
	}
	if len(stopped.Servers) == 0 {
		c.Out.Printf("No server was running.\n")
	}
	for _, s := range slices.CompactFunc(stopped.Servers, func(a, b *pb.Server) bool { return a.Name == b.Name && a.State == b.State }) {
		c.Out.Printf("%s is %s\n", s.Name, show.State(s.State))
	}
	return nil
}
