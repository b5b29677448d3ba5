// Package inspect has the commands that show what the daemon does and did.
package inspect

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

// StatusCommand returns mcpctl status.
func StatusCommand() *cobra.Command {
	var configFile string
	var asJSON bool
	cmd := &cobra.Command{
		SuggestFor: []string{"list", "ls", "ps"},
		Use:        "status [SERVER]",
		Short:      "Show the daemon, its servers and its sessions",
		Long: `Show the daemon, its servers and its sessions, or one server in detail. Servers
that a client started in this folder would get are listed even if they do not run.

It never starts the daemon, and exits with 3 when that is down.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: complete.Server,
		RunE: func(cmd *cobra.Command, args []string) error {
			out := cli.Console(cmd).Out
			caller, err := control.NewCaller(configFile)
			if err != nil {
				return err
			}
			daemon, err := control.Dial(cmd.Context())
			if errors.Is(err, control.ErrDown) {
				return reportDown(out, asJSON)
			} else if err != nil {
				return err
			}
			defer daemon.Close()
			snap, err := takeSnapshot(cmd.Context(), daemon, caller)
			if err != nil {
				return err
			}
			if len(args) == 1 {
				if snap = snap.only(args[0]); len(snap.Servers) == 0 {
					return fmt.Errorf("no server is named %q; mcpctl status lists them", args[0])
				}
			}
			switch {
			case asJSON:
				return out.JSON(snap)
			case len(args) == 1:
				printServerDetail(out, snap)
			default:
				printStatus(out, snap)
			}
			return nil
		},
	}
	cli.ConfigFlag(cmd, &configFile)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func reportDown(out *ui.Printer, asJSON bool) error {
	if !asJSON {
		out.Printf("%s\n", control.ErrDown)
	} else if err := out.JSON(snapshot{}); err != nil {
		return err
	}
	return &cli.ExitError{Code: cli.ExitDown}
}

func printStatus(out *ui.Printer, snap snapshot) {
	printDaemonLine(out, snap)
	out.Printf("\n")
	if len(snap.Servers) == 0 {
		out.Printf("%s\n", show.NoServers)
	} else {
		table := ui.NewTable("SERVER", "STATE", "MODE", "PID>", "MEMORY>", "TOOLS>", "CALLS>", "RESTARTS>")
		for _, s := range snap.Servers {
			table.Row(ui.Plain(s.Name), show.State(s.State), ui.Plain(s.Mode), pidText(s.PID), memoryText(s.MemoryBytes),
				ui.Plainf("%d", s.Tools), ui.Plainf("%d", s.Calls), ui.Plainf("%d", s.Restarts))
		}
		out.Table(table)
	}
	show.Notes(out, statusNotes(snap))
	out.Printf("\n")
	printSessions(out, snap)
	if saved := snap.Savings; saved.Processes > 0 {
		what := ui.Count(saved.Processes, "server process")
		if saved.MemoryBytes > 0 {
			what += " and " + ui.Bytes(saved.MemoryBytes) + " of memory"
		}
		out.Printf("\nSharing saves about %s (an estimate).\n", what)
	}
}

func printDaemonLine(out *ui.Printer, snap snapshot) {
	d, state := snap.Daemon, ui.Green("running")
	if d.Stopping {
		state = ui.Yellow("stopping")
	}
	out.Printf("%s %s is %s (%s, pid %d), up %s, %s\n", ui.Bold("mcpmuxd"), d.Version, state, d.Origin, d.PID,
		ui.Age(snap.since(d.StartedMs)), memoryText(d.MemoryBytes))
}

// statusNotes is what does not fit a cell. The instances of one server often say the same, which is said once.
func statusNotes(snap snapshot) []show.Note {
	var notes []show.Note
	said := map[show.Note]bool{}
	add := func(label ui.Text, text string) {
		if n := (show.Note{Label: label, Text: text}); text != "" && !said[n] {
			notes, said[n] = append(notes, n), true
		}
	}
	add(ui.Yellow("mcpmuxd: "), control.VersionMismatch(snap.Daemon.Version))
	for _, problem := range snap.Problems {
		add(ui.Red("config: "), problem)
	}
	for _, s := range snap.Servers {
		label := s.Name + ": "
		if s.State == control.StateReady && s.LastError != "" {
			add(ui.Yellow(label), "last error: "+control.WithoutName(s.Name, s.LastError))
		} else {
			add(ui.Red(label), control.WithoutName(s.Name, s.LastError))
		}
		if s.Differs != "" {
			add(ui.Yellow(label), fmt.Sprintf("has %d instances; %s", len(snap.only(s.Name).Servers), s.Differs))
		}
		for _, warning := range s.Warnings {
			add(ui.Yellow(label), control.WithoutName(s.Name, warning))
		}
	}
	return notes
}

func printSessions(out *ui.Printer, snap snapshot) {
	if len(snap.Sessions) == 0 {
		out.Printf("No sessions.\n")
		return
	}
	table := ui.NewTable("SESSION", "CLIENT", "PID>", "AGE>", "TOOLS>", "CALLS>", "FOLDER")
	for _, s := range snap.Sessions {
		table.Row(ui.Plain(s.ID), show.OrDash(s.ClientName), pidText(s.PID), ui.Plain(ui.Age(snap.since(s.StartedMs))),
			ui.Plainf("%d", s.Tools), ui.Plainf("%d", s.Calls), ui.Tail(ui.Path(s.Dir)))
	}
	out.Table(table)
}

func printServerDetail(out *ui.Printer, snap snapshot) {
	field := func(label, value string) {
		if value != "" {
			out.Hanging(ui.Dim(fmt.Sprintf("%12s  ", label)), ui.Lines(value))
		}
	}
	for _, s := range snap.Servers {
		out.Printf("%s is %s", ui.Bold(s.Name), show.State(s.State))
		if s.StartedMs != 0 {
			out.Printf(", up %s", ui.Age(snap.since(s.StartedMs)))
		}
		out.Printf("\n")
		field("Last error", control.WithoutName(s.Name, s.LastError))
		for _, warning := range s.Warnings {
			field("Warning", control.WithoutName(s.Name, warning))
		}
		field("Not shared", control.WithoutName(s.Name, s.Differs))
		field("Config", ui.Path(s.ConfigFile))
		field("Mode", s.Mode)
		field("Runs", ui.Escape(s.Target))
		field("Folder", ui.Path(s.Dir))
		if s.PID != 0 {
			field("Process", fmt.Sprintf("pid %d; %s in %s", s.PID, ui.Bytes(s.MemoryBytes), ui.Count(s.Processes, "process")))
		}
		field("Protocol", s.ProtocolVersion)
		if s.State != control.StateWithheld && s.State != control.StateDisabled {
			field("Offers", ui.Count(s.Tools, "tool")+", "+ui.Count(s.Resources, "resource")+", "+ui.Count(s.Prompts, "prompt"))
			field("Calls", describeCalls(s))
			field("Restarts", fmt.Sprint(s.Restarts))
			field("Sessions", strings.Join(s.SessionIDs, ", "))
			field("Log", "mcpctl logs "+ui.ShellWord(s.Name))
		}
		out.Printf("\n")
	}
	printSessions(out, snap)
}

func describeCalls(s serverStatus) string {
	text := fmt.Sprintf("%d ended, %d failed, %d in flight", s.Calls, s.FailedCalls, s.CallsInFlight)
	if s.Calls > 0 {
		text += "; mean " + ui.Latency(time.Duration(s.CallTimeUs/s.Calls)*time.Microsecond)
	}
	return text
}

func pidText(pid int32) ui.Text {
	if pid == 0 {
		return show.OrDash("")
	}
	return ui.Plainf("%d", pid)
}

func memoryText(bytes int64) ui.Text {
	if bytes == 0 {
		return show.OrDash("")
	}
	return ui.Plain(ui.Bytes(bytes))
}
