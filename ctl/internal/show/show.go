// Package show prints servers in the same way in every command.
package show

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

// NoServers is what a list of servers says when it is empty.
const NoServers = "No servers yet. Run mcpctl import and restart your client, or mcpctl add."

// State colours a server's state.
func State(state string) ui.Text {
	switch state {
	case control.StateReady:
		return ui.Green(state)
	case control.StateFailed, control.StateWithheld:
		return ui.Red(state)
	case control.StateIdle, control.StateAsleep, control.StateStopped, control.StateDisabled:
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
	About, Text string
	// Fault is red, and anything else yellow.
	Fault bool
}

// Field prints one labelled line of a detail, unless it has no value.
func Field(out *ui.Printer, label, value string) {
	if value != "" {
		out.Hanging(ui.Dim(fmt.Sprintf("%12s  ", label)), ui.Plain(value))
	}
}

// Notes prints notes after an empty line. What several servers say is printed once, in the words of the first.
func Notes(out *ui.Printer, notes []Note) {
	if len(notes) > 0 {
		out.Printf("\n")
	}
	type group struct {
		first Note
		about []string
	}
	var groups []*group
	byGist := map[Note]*group{}
	for _, n := range notes {
		gist := Note{Text: Gist(logRemedy.ReplaceAllString(n.Text, "")), Fault: n.Fault}
		g := byGist[gist]
		if g == nil {
			g = &group{first: n}
			byGist[gist], groups = g, append(groups, g)
		}
		if !slices.Contains(g.about, n.About) {
			g.about = append(g.about, n.About)
		}
	}
	for _, g := range groups {
		colour := ui.Yellow
		if g.first.Fault {
			colour = ui.Red
		}
		if len(g.about) == 1 {
			out.Hanging(colour(g.first.About+": "), ui.Plain(g.first.Text))
		} else {
			out.Hanging(ui.Text{}, colour(strings.Join(g.about, ", ")+":"))
			out.Hanging(ui.Plain("    "), ui.Plain(g.first.Text))
		}
	}
}

var logRemedy = regexp.MustCompile(`; see mcpctl logs [^"]*$`)

var times = regexp.MustCompile(`\b\d[\d.]*m?s\b|\bpid \d+|\d\d:\d\d:\d\d[\d.,]*`)

// Gist is an error without its times and pids, so that it is equal for instances that failed in the same way.
func Gist(message string) string { return times.ReplaceAllString(message, "") }
