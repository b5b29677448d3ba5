package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/lifecycle/service"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/manager"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/version"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

const startsAnyway = "mcpmux works without a service: the first client starts the daemon"

// ServiceCommand returns mcpctl service.
func ServiceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Run the daemon as a service that starts at login",
		Long: `The service is a systemd user unit on Linux and a LaunchAgent on macOS, and
needs no root. It keeps your servers warm between clients. Without it, the
first client starts the daemon, which exits when it is idle.`,
	}
	var asJSON bool
	status := &cobra.Command{
		Use:   "status",
		Short: "Say whether the service is installed and running",
		Long:  "Say whether the service is installed and running. The exit code is 3 if the daemon does not run as the service.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return showService(cmd, asJSON) },
	}
	status.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(status, &cobra.Command{
		Use:   "install",
		Short: "Install and start the service, or bring it up to date",
		Long: `Install and start the service, with this shell's PATH, proxy and certificate
variables. Run it again when those change. Open sessions go on.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return installService(cmd) },
	}, &cobra.Command{
		Use:   "uninstall",
		Short: "Stop and remove the service, and keep your config",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return uninstallService(cmd) },
	})
	return cmd
}

// FindManager returns this system's service manager, or why there is none.
func FindManager() (manager.Manager, paths.Layout, error) {
	layout, err := paths.Find()
	if err != nil {
		return nil, layout, err
	}
	if layout.Separate {
		return nil, layout, fmt.Errorf("%s selects a separate daemon, which has no service; unset it first", paths.HomeVariable)
	}
	m := manager.Find()
	if m == nil {
		return nil, layout, errors.New("there is no per-user service on this system; " + startsAnyway)
	}
	return m, layout, nil
}

func installService(cmd *cobra.Command) error {
	ctx, c := cmd.Context(), cli.Console(cmd)
	m, layout, err := FindManager()
	if err != nil {
		return err
	}
	if err := m.Check(ctx); err != nil {
		return fmt.Errorf("no service manager is at hand, as is usual in a container or WSL (%w); %s", err, startsAnyway)
	}
	programs, err := service.Programs(layout)
	if err != nil {
		return err
	}
	if err := service.Install(m, programs); err != nil {
		return err
	}
	var names []string
	for _, entry := range programs.Env {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	c.Out.Printf("Installed %s, with this shell's %s.\n", m.File(), strings.Join(names, ", "))

	stop := c.Spin("Starting the service")
	defer stop()
	var daemon *pb.Daemon
	if err = m.Restart(ctx); err == nil {
		daemon, err = awaitService(ctx)
	}
	if err != nil {
		return fmt.Errorf("the service did not start: %w; to see why, run %s", err, ui.ShellWord(programs.Daemon))
	}
	stop()
	c.Out.Printf("mcpmuxd runs under %s (pid %d), and starts at login.\n", m.Name(), daemon.GetPid())
	if advice := m.Advice(); advice != "" {
		c.Out.Printf("%s\n", advice)
	}
	if !version.Installed() {
		c.Warnf("the service runs the development build %s; after make install, run mcpctl service install again", programs.Daemon)
	}
	return nil
}

// awaitService dials, since a manager's word that it started the daemon is no proof.
func awaitService(ctx context.Context) (*pb.Daemon, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*ipc.ExitWait, errors.New("it does not answer"))
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		current, _ := control.StatusIfRunning(ctx, &pb.GetStatusRequest{})
		if daemon := current.GetDaemon(); daemon.GetOrigin() == string(ipc.Service) && !daemon.GetStopping() {
			return daemon, nil
		}
	}
	return nil, context.Cause(ctx)
}

func uninstallService(cmd *cobra.Command) error {
	c := cli.Console(cmd)
	m, layout, err := FindManager()
	if err != nil {
		return err
	}
	if !m.Installed() {
		c.Out.Printf("The service is not installed.\n")
		return nil
	}
	stop := c.Spin("Stopping the service")
	err = service.Uninstall(cmd.Context(), m)
	if stop(); err != nil {
		return err
	}
	c.Out.Printf("Removed the service, and kept %s.\n%s.\n", layout.ConfigFile, startsAnyway)
	return nil
}

type serviceStatus struct {
	Manager   string `json:"manager"`
	Available bool   `json:"available"`
	Installed bool   `json:"installed"`
	Running   bool   `json:"running"`
	// Origin and PID are those of whatever daemon runs.
	Origin string `json:"origin,omitempty"`
	PID    int32  `json:"pid,omitzero"`
}

func showService(cmd *cobra.Command, asJSON bool) error {
	ctx, out := cmd.Context(), cli.Console(cmd).Out
	m, _, err := FindManager()
	if err != nil {
		return err
	}
	current, err := control.StatusIfRunning(ctx, &pb.GetStatusRequest{})
	if err != nil && !errors.Is(err, control.ErrDown) {
		return err
	}
	daemon, unavailable := current.GetDaemon(), m.Check(ctx)
	status := serviceStatus{Manager: m.Name(), Available: unavailable == nil, Installed: m.Installed(),
		Running: daemon.GetOrigin() == string(ipc.Service), Origin: daemon.GetOrigin(), PID: daemon.GetPid()}
	switch {
	case asJSON:
		if err := out.JSON(status); err != nil {
			return err
		}
	case status.Running:
		out.Printf("The service runs (pid %d; %s: %s).\n", status.PID, m.Name(), m.State(ctx))
	case !status.Available:
		out.Printf("No service manager is at hand (%s).\n%s.\n", unavailable, startsAnyway)
	case !status.Installed:
		out.Printf("The service is not installed; run mcpctl service install.\n%s.\n", startsAnyway)
	case daemon != nil:
		out.Printf("The service is installed (%s: %s), but mcpmuxd runs outside it (pid %d, %s); run mcpctl service install.\n",
			m.Name(), m.State(ctx), status.PID, status.Origin)
	default:
		out.Printf("The service is installed and not running (%s: %s); an MCP client starts it, or run mcpctl start.\n", m.Name(), m.State(ctx))
	}
	if !status.Running {
		return &cli.ExitError{Code: cli.ExitDown}
	}
	return nil
}
