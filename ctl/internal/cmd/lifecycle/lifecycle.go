// Package lifecycle has the commands that start and stop the daemon, its service and its servers.
package lifecycle

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// lifecycleCommand completes start, stop or restart, which act on the daemon
// unless they are given names or a file.
func lifecycleCommand(cmd *cobra.Command,
	onDaemon func(context.Context, *ui.Console) error,
	onServers func(context.Context, *ui.Console, *pb.Caller, []string) error,
) *cobra.Command {
	var configFile string
	cli.ConfigFlag(cmd, &configFile)
	cmd.ValidArgsFunction = complete.Servers
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		// An unset shell variable must not turn a stop of one file's servers into a stop of all.
		if cmd.Flags().Changed("config") && configFile == "" {
			return cli.UsageErrorf("--config needs a file")
		}
		if len(names) == 0 && configFile == "" {
			return onDaemon(cmd.Context(), cli.Console(cmd))
		}
		caller, err := control.NewCaller(configFile)
		if err != nil {
			return err
		}
		return onServers(cmd.Context(), cli.Console(cmd), caller, names)
	}
	return cmd
}

func activity(verb string, names []string) string {
	if len(names) == 0 {
		return verb + " the servers"
	}
	return verb + " " + strings.Join(names, ", ")
}

// ReportStarted says how each start went. A disabled server is a failure only if it was asked for by name.
func ReportStarted(c *ui.Console, servers []*pb.Server, named bool) error {
	if len(servers) == 0 {
		c.Out.Printf("No server needs starting; lazy ones start on first use.\n")
	}
	var err error
	said := map[string]bool{}
	for _, s := range servers {
		if fault := s.Name + show.Gist(s.LastError); s.LastError != "" {
			if said[fault] {
				continue
			}
			said[fault] = true
		}
		switch {
		case s.Mode == string(config.PerSession) && s.LastError == "" && (s.State == control.StateReady || s.State == control.StateIdle || s.State == control.StateAsleep) && s.Tools > 0:
			c.Out.Printf("%s is %s (%s); each session starts its own\n", s.Name, show.State(s.State), ui.Count(s.Tools, "tool"))
		case s.State == control.StateReady && s.Pid != 0:
			c.Out.Printf("%s is %s (pid %d, %s)\n", s.Name, show.State(s.State), s.Pid, ui.Count(s.Tools, "tool"))
		case s.State == control.StateReady:
			c.Out.Printf("%s is %s (%s)\n", s.Name, show.State(s.State), ui.Count(s.Tools, "tool"))
		case s.State == control.StateDisabled && named:
			c.Err.Printf("%s is disabled; run %s\n", s.Name, ui.Command(control.InScope("enable", s.ConfigFile), s.Name))
			err = cli.ErrReported
		case s.LastError != "" && s.State != control.StateDisabled:
			c.Err.Hanging(ui.Red(s.Name+": "), ui.Plain(control.WithoutName(s.Name, s.LastError)))
			err = cli.ErrReported
		default:
			c.Out.Printf("%s is %s\n", s.Name, show.State(s.State))
		}
	}
	return err
}

func describeDaemon(d *pb.Daemon) string {
	return fmt.Sprintf("pid %d, version %s", d.GetPid(), d.GetVersion())
}
