// Package inspect has the commands that show what the daemon does and did.
package inspect

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// StatusCommand returns mcpctl status.
func StatusCommand() *cobra.Command {
	var configFile string
	var asJSON, commandLines bool
	cmd := &cobra.Command{
		SuggestFor: []string{"list", "ls", "ps"},
		Use:        "status [SERVER]",
		Short:      "Show the daemon, its servers and its clients",
		Long: `Show the daemon, a line for each server, and a line for each running client with
the memory of the servers that it alone uses. With a name, show that server in
detail, with its copies. The wrapped servers, and those that a client started in
this folder would get, are listed even if they do not run.

It never starts the daemon, and exits with 3 when that is down.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: complete.Server,
		RunE: func(cmd *cobra.Command, args []string) error {
			out := cli.Console(cmd).Out
			caller, err := control.NewCaller(configFile)
			if err != nil {
				return err
			}
			snap, err := Status(cmd.Context(), &pb.GetStatusRequest{Caller: caller, CommandLines: commandLines})
			if errors.Is(err, control.ErrDown) {
				return reportDown(out, asJSON)
			} else if err != nil {
				return err
			}
			if len(args) == 1 {
				if snap, err = snap.named(cmd.Context(), args[0], string(caller.Dir)); err != nil {
					return err
				}
			}
			switch {
			case asJSON:
				return out.JSON(snap)
			case len(args) == 1:
				printDetail(out, snap)
			default:
				printStatus(out, snap)
			}
			return nil
		},
	}
	cli.ConfigFlag(cmd, &configFile)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&commandLines, "command-line", false, "show whole command lines, which may hold a secret")
	return cmd
}

// named also takes the longer ways to write a server's id.
func (s Snapshot) named(ctx context.Context, name, dir string) (Snapshot, error) {
	if own := s.only(name); len(own.Servers) > 0 {
		return own, nil
	}
	list, _ := complete.Inventory(ctx, dir)
	if server, err := list.Find(name, dir); err == nil && len(s.only(list.IDs(dir)[server]).Servers) > 0 {
		return s.only(list.IDs(dir)[server]), nil
	}
	return s, control.NotFoundf("no server is named %q; mcpctl status lists them", name)
}

func reportDown(out *ui.Printer, asJSON bool) error {
	if !asJSON {
		out.Printf("%s\n", control.ErrDown)
	} else if err := out.JSON(Snapshot{}); err != nil {
		return err
	}
	return &cli.ExitError{Code: cli.ExitDown}
}

func printStatus(out *ui.Printer, snap Snapshot) {
	printDaemonLine(out, snap)
	out.Printf("\n")
	servers := snap.ByServer()
	if len(servers) == 0 {
		out.Printf("%s\n", show.NoServers)
	} else {
		out.Table(serverTable(servers, len(snap.Sessions)))
	}
	show.Notes(out, snap.Notes(servers...))
	out.Printf("\n")
	printClients(out, snap)
	if len(servers) > 0 {
		out.Printf("\n")
		out.Hanging(ui.Text{}, ui.Plain(describeSavings(snap.Savings)))
	}
}

func serverTable(servers []Server, sessions int) *ui.Table {
	table := ui.NewTable("SERVER", "STATE", "MODE", "COPIES>", "SESSIONS>", "MEMORY>", "TOOLS>", "CALLS>")
	table.Optional = []string{"CALLS", "TOOLS"}
	row := func(name, state ui.Text, s Server) {
		table.Row(name, state, ui.Plain(s.Mode), ui.Plainf("%d", s.Running), ui.Plainf("%d", s.Sessions), memoryText(s.MemoryBytes),
			ui.Plainf("%d", s.Tools), ui.Plainf("%d", s.Calls))
	}
	total := Server{Sessions: sessions}
	for _, s := range servers {
		row(ui.Plain(s.Label), s.StateText(), s)
		total.Running, total.Tools = total.Running+s.Running, total.Tools+s.Tools
		total.MemoryBytes, total.Calls = total.MemoryBytes+s.MemoryBytes, total.Calls+s.Calls
	}
	if len(servers) > 1 {
		row(ui.Bold("total"), ui.Text{}, total)
	}
	return table
}

func describeSavings(saved Savings) string {
	if saved.Processes == 0 {
		return "mcpmux saves no process or memory at the moment (an estimate)."
	}
	text := "mcpmux saves about " + ui.Count(saved.Processes, "server process")
	if saved.MemoryBytes > 0 {
		text += " and " + ui.Bytes(saved.MemoryBytes) + " of memory"
	} else if saved.Unmeasured == 0 && !saved.SharesBrowser {
		text += ", but no memory yet"
	}
	if text += " (an estimate)."; saved.Unmeasured > 0 {
		text += " That leaves out the memory of " + ui.Count(saved.Unmeasured, "server") + " not yet started."
	}
	if saved.SharesBrowser {
		text += " It does not count the memory that a shared browser saves."
	}
	return text
}

func printDaemonLine(out *ui.Printer, snap Snapshot) {
	d, state := snap.Daemon, ui.Green("running")
	if d.Stopping {
		state = ui.Yellow("stopping")
	}
	out.Printf("%s %s is %s (%s, pid %d), up %s, %s\n", ui.Bold("mcpmuxd"), d.Version, state, d.Origin, d.PID,
		ui.Age(snap.since(d.StartedMs)), memoryText(d.MemoryBytes))
	if d.HTTP != nil && d.HTTP.URL != "" {
		out.Printf("It serves HTTP at %s\n", d.HTTP.URL)
	}
}

// Notes is what deserves a look, about the daemon, the configs and these servers.
func (s Snapshot) Notes(servers ...Server) (notes []show.Note) {
	if mismatch := control.VersionMismatch(s.Daemon.Version); mismatch != "" {
		notes = append(notes, show.Note{About: "mcpmuxd", Text: mismatch})
	}
	if pid := s.Daemon.CrashedPID; pid != 0 {
		notes = append(notes, show.Note{About: "mcpmuxd", Text: fmt.Sprintf("the daemon before this one (pid %d) crashed or was killed; see mcpctl logs", pid)})
	}
	if listener := s.Daemon.HTTP; listener != nil && listener.Error != "" {
		notes = append(notes, show.Note{About: "http", Fault: true, Text: listener.Error})
	}
	for _, problem := range s.Problems {
		notes = append(notes, show.Note{About: "config", Fault: true, Text: problem})
	}
	for _, server := range servers {
		for _, text := range server.Each(func(i Instance) string { return i.LastError }) {
			if isHealthy(server.State) {
				notes = append(notes, show.Note{About: server.Label, Text: "last error: " + text})
			} else {
				notes = append(notes, show.Note{About: server.Label, Fault: true, Text: text})
			}
		}
		for _, text := range server.distinct(server.warnings) {
			notes = append(notes, show.Note{About: server.Label, Text: text})
		}
	}
	return notes
}

// warnings leaves out what differs where the mode is reason enough for several copies.
func (s Server) warnings(i Instance) []string {
	projects := map[string]bool{}
	if i.Mode == string(config.PerProject) {
		for _, other := range s.Instances {
			if other.PID != 0 {
				projects[other.Project] = true
			}
		}
	}
	if i.Differs == "" || i.Mode == string(config.PerSession) || s.Running <= max(1, len(projects)) {
		return i.Warnings
	}
	return append([]string{fmt.Sprintf("has %d copies; %s", s.Running, i.Differs)}, i.Warnings...)
}

// Each gives a field's values, each of them once.
func (s Server) Each(field func(Instance) string) []string {
	return s.distinct(func(i Instance) []string { return []string{field(i)} })
}

// distinct gives each text once, however many of the instances say it.
func (s Server) distinct(of func(Instance) []string) (texts []string) {
	said := map[string]bool{"": true}
	for _, i := range s.Instances {
		for _, text := range of(i) {
			if gist := show.Gist(text); !said[gist] {
				texts, said[gist] = append(texts, control.WithoutName(s.Name, text)), true
			}
		}
	}
	return texts
}

func printClients(out *ui.Printer, snap Snapshot) {
	if len(snap.Sessions) == 0 {
		out.Printf("No sessions.\n")
		return
	}
	table := ui.NewTable("CLIENT", "PID>", "AGE>", "SESSIONS>", "OWN MEMORY>", "TOOLS>", "CALLS>", "FOLDER")
	table.Optional = []string{"TOOLS", "AGE"}
	for _, c := range snap.ByClient() {
		table.Row(show.OrDash(c.ClientName), pidText(c.PID), ui.Plain(ui.Age(snap.since(c.StartedMs))), ui.Plainf("%d", len(c.Sessions)),
			memoryText(c.OwnBytes), ui.Plainf("%d", c.Tools), ui.Plainf("%d", c.Calls), ui.Tail(c.Place()))
	}
	out.Table(table)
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
