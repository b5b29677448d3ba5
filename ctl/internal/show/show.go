// Package show prints servers in the same way in every command.
package show

import (
	"fmt"
	"regexp"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

// NoServers is what a list of servers says when it is empty.
const NoServers = "No servers yet. Run mcpctl import, or mcpctl add NAME -- COMMAND."

// State colours a server's state.
func State(state string) ui.Text {
	switch state {
	case control.StateReady:
		return ui.Green(state)
	case control.StateFailed, control.StateWithheld:
		return ui.Red(state)
	case control.StateIdle, control.StateStopped, control.StateDisabled:
		return ui.Dim(state)
	}
	return ui.Yellow(state)
}

// OrDash fills an empty cell.
func OrDash(s string) ui.Text {
	if s == "" {
		return ui.Dim("-")
	}
	return ui.Plain(s)
}

// Note is a labelled line for what does not fit a cell.
type Note struct {
	Label ui.Text
	Text  string
}

// Field prints one labelled line of a detail, unless it has no value.
func Field(out *ui.Printer, label, value string) {
	if value != "" {
		out.Hanging(ui.Dim(fmt.Sprintf("%12s  ", label)), ui.Plain(value))
	}
}

// Notes prints notes after an empty line.
func Notes(out *ui.Printer, notes []Note) {
	if len(notes) > 0 {
		out.Printf("\n")
	}
	for _, n := range notes {
		out.Hanging(n.Label, ui.Plain(n.Text))
	}
}

var times = regexp.MustCompile(`\b\d[\d.]*m?s\b|\bpid \d+|\d\d:\d\d:\d\d[\d.,]*`)

// Gist is an error without its times and pids, so that it is equal for instances that failed in the same way.
func Gist(message string) string { return times.ReplaceAllString(message, "") }
