package ctl

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// The states of a server that mcpctl tells apart.
const (
	stateIdle       = "idle"
	stateStarting   = "starting"
	stateReady      = "ready"
	stateRestarting = "restarting"
	stateStopped    = "stopped"
	stateFailed     = "failed"
	stateWithheld   = "withheld"
	stateDisabled   = "disabled"
)

func stateText(state string) ui.Text {
	switch state {
	case stateReady:
		return ui.Green(state)
	case stateFailed, stateWithheld:
		return ui.Red(state)
	case stateIdle, stateStopped, stateDisabled:
		return ui.Dim(state)
	}
	return ui.Yellow(state)
}

// lifecycleCommand completes start, stop or restart, which act on the daemon
// unless they are given names or a file.
func lifecycleCommand(cmd *cobra.Command,
	onDaemon func(context.Context, *ui.Console) error,
	onServers func(context.Context, *ui.Console, *pb.Caller, []string) error,
) *cobra.Command {
	var configFile string
	configFlag(cmd, &configFile)
	cmd.ValidArgsFunction = completeServers
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		// An unset shell variable must not turn a stop of one file's servers into a stop of all.
		if cmd.Flags().Changed("config") && configFile == "" {
			return usageErrorf("--config needs a file")
		}
		if len(names) == 0 && configFile == "" {
			return onDaemon(cmd.Context(), console(cmd))
		}
		caller, err := newCaller(configFile)
		if err != nil {
			return err
		}
		return onServers(cmd.Context(), console(cmd), caller, names)
	}
	return cmd
}

func activity(verb string, names []string) string {
	if len(names) == 0 {
		return verb + " the servers"
	}
	return verb + " " + strings.Join(names, ", ")
}

// reportStarted says how each start went. A disabled server is a failure only if it was asked for by name.
func reportStarted(c *ui.Console, servers []*pb.Server, named bool) error {
	if len(servers) == 0 {
		c.Out.Printf("No server needs starting; lazy ones start on first use.\n")
	}
	var err error
	for _, s := range servers {
		switch {
		case s.Mode == string(config.PerSession) && s.LastError == "" && (s.State == stateReady || s.State == stateIdle) && s.Tools > 0:
			c.Out.Printf("%s is %s (%s); each session starts its own\n", s.Name, stateText(s.State), ui.Count(s.Tools, "tool"))
		case s.State == stateReady && s.Pid != 0:
			c.Out.Printf("%s is %s (pid %d, %s)\n", s.Name, stateText(s.State), s.Pid, ui.Count(s.Tools, "tool"))
		case s.State == stateReady:
			c.Out.Printf("%s is %s (%s)\n", s.Name, stateText(s.State), ui.Count(s.Tools, "tool"))
		case s.State == stateDisabled && named:
			c.Err.Printf("%s is disabled; run mcpctl enable %s\n", s.Name, ui.ShellWord(s.Name))
			err = errReported
		case s.LastError != "" && s.State != stateDisabled:
			c.Err.Hanging(ui.Red(s.Name+": "), ui.Lines(withoutName(s.Name, s.LastError)))
			err = errReported
		default:
			c.Out.Printf("%s is %s\n", s.Name, stateText(s.State))
		}
	}
	return err
}

// withoutName drops the server's name from the front of a message that is printed under that name.
func withoutName(server, message string) string { return strings.TrimPrefix(message, server+": ") }

func describeDaemon(d *pb.Daemon) string {
	return fmt.Sprintf("pid %d, version %s", d.GetPid(), d.GetVersion())
}
