package inspect

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

func printDetail(out *ui.Printer, snap Snapshot) {
	sessions := map[string]Session{}
	for _, s := range snap.Sessions {
		sessions[s.ID] = s
	}
	for n, s := range snap.ByServer() {
		if n > 0 {
			out.Printf("\n")
		}
		verb := "is"
		if s.State == control.StateFailed {
			verb = "has"
		}
		out.Printf("%s %s %s", ui.Bold(s.Label), verb, show.State(s.State))
		if s.guests > 0 {
			out.Printf(" (%d of %d contexts)", s.InState, len(s.Instances))
		} else if len(s.Instances) > 1 {
			out.Printf(" (%d of %d copies)", s.InState, len(s.Instances))
		} else if started := s.Instances[0].StartedMs; started != 0 {
			out.Printf(", up %s", ui.Age(snap.since(started)))
		}
		out.Printf("\n")
		s.printFields(out)
		if s.Sessions > 0 || s.Running > 0 {
			out.Printf("\n")
			out.Table(s.processTable(sessions))
		}
	}
}

func (s Server) printFields(out *ui.Printer) {
	each := func(label string, of func(Instance) []string) {
		for _, text := range s.distinct(of) {
			show.Field(out, label, text)
		}
	}
	field := func(label string, of func(Instance) string) {
		for _, value := range s.Each(of) {
			show.Field(out, label, value)
		}
	}
	field("Last error", func(i Instance) string { return i.LastError })
	each("Warning", s.warnings)
	field("Mode", func(i Instance) string { return strings.TrimSuffix(i.Mode+": "+i.ModeReason, ": ") })
	field("Awake", func(i Instance) string { return i.AwakeReason })
	field("Runs", func(i Instance) string { return i.Target })
	field("Version", func(i Instance) string { return i.Version })
	field("Config", func(i Instance) string {
		if i.Wrapped {
			return strings.TrimSuffix("wrapped in its client's config, with settings in "+ui.Path(i.ConfigFile), ", with settings in ")
		}
		return ui.Path(i.ConfigFile)
	})
	if len(s.Instances) == 1 {
		show.Field(out, "Folder", ui.Path(s.Instances[0].Dir))
	}
	each("Sandbox", func(i Instance) []string { return i.Sandbox })
	field("Protocol", func(i Instance) string { return i.ProtocolVersion })
	if s.InState == len(s.Instances) && (s.State == control.StateWithheld || s.State == control.StateDisabled) {
		return
	}
	var sum Instance
	for _, i := range s.Instances {
		sum.Resources, sum.Prompts = max(sum.Resources, i.Resources), max(sum.Prompts, i.Prompts)
		sum.FailedCalls, sum.CallsInFlight = sum.FailedCalls+i.FailedCalls, sum.CallsInFlight+i.CallsInFlight
		sum.CallTimeUs, sum.Restarts = sum.CallTimeUs+i.CallTimeUs, sum.Restarts+i.Restarts
		sum.MaxMemoryBytes = max(sum.MaxMemoryBytes, i.MaxMemoryBytes)
	}
	var memory []string
	if s.Processes > 0 {
		memory = append(memory, ui.Bytes(s.MemoryBytes)+" in "+ui.Count(s.Processes, "process"))
	}
	if sum.MaxMemoryBytes > 0 {
		memory = append(memory, "each copy is capped at "+ui.Bytes(sum.MaxMemoryBytes))
	}
	show.Field(out, "Memory", strings.Join(memory, "; "))
	show.Field(out, "Offers", ui.Count(s.Tools, "tool")+", "+ui.Count(sum.Resources, "resource")+", "+ui.Count(sum.Prompts, "prompt"))
	calls := fmt.Sprintf("%d ended, %d failed, %d in flight", s.Calls, sum.FailedCalls, sum.CallsInFlight)
	if s.Calls > 0 {
		calls += "; mean " + meanLatency(sum.CallTimeUs, s.Calls).String()
	}
	show.Field(out, "Calls", calls)
	show.Field(out, "Restarts", fmt.Sprint(sum.Restarts))
	show.Field(out, "Log", ui.Command("logs", s.Name))
}

// processTable has a line for each instance, and another for each of its further sessions.
func (s Server) processTable(sessions map[string]Session) *ui.Table {
	table := ui.NewTable("PID", "STATE", "MEMORY>", "CALLS>", "SESSION", "CLIENT", "PROJECT")
	for _, i := range s.Instances {
		process := []ui.Text{pidText(i.PID), show.State(i.State), memoryText(i.MemoryBytes), ui.Plainf("%d", i.Calls)}
		if len(i.SessionIDs) == 0 {
			table.Row(append(process, show.OrDash(""), show.OrDash(""), ui.Tail(ui.Path(i.Project)))...)
		}
		for _, id := range i.SessionIDs {
			session := sessions[id]
			table.Row(append(process, ui.Plain(id), show.OrDash(session.ClientName), ui.Tail(ui.Path(cmp.Or(i.Project, session.Dir))))...)
			process = make([]ui.Text, len(process))
		}
	}
	return table
}
