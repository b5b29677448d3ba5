package connect

import (
	"cmp"

	"github.com/mcpmux/mcpmux/ctl/internal/importer"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
)

// importJSON is a stable interface.
type importJSON struct {
	Moves []moveJSON `json:"moves"`
	Stays []stayJSON `json:"stays"`
	Notes []string   `json:"notes"`
	Files []string   `json:"files"`
}

type moveJSON struct {
	Name     string          `json:"name"`
	Action   importer.Action `json:"action"`
	File     string          `json:"file"`
	Project  string          `json:"project,omitzero"`
	Mode     config.Mode     `json:"mode"`
	Why      string          `json:"why"`
	Disabled bool            `json:"disabled"`
	Clients  []string        `json:"clients"`
}

type stayJSON struct {
	Name    string `json:"name"`
	Client  string `json:"client"`
	File    string `json:"file"`
	Project string `json:"project,omitzero"`
	Reason  string `json:"reason"`
}

func describeImport(plan *importer.Plan) importJSON {
	described := importJSON{Notes: plan.Notes}
	for _, move := range plan.Moves {
		e := move.Entry
		described.Moves = append(described.Moves, moveJSON{e.Name, move.Action, move.File, e.Project, move.Mode, move.Why, e.Disabled, []string{e.Client.ID}})
	}
	for _, stay := range plan.Stays {
		e := stay.Entry
		described.Stays = append(described.Stays, stayJSON{e.Name, e.Client.ID, e.File, e.Project, stay.Reason})
	}
	for _, change := range plan.Changes {
		described.Files = append(described.Files, change.File)
	}
	return described
}

var actionHeadings = []struct {
	action  importer.Action
	heading string
}{
	{importer.Wrap, "Wrapped in place"},
	{importer.Override, "Overridden in Claude Code's local scope, which follows the .mcp.json"},
	{importer.FollowPlugin, "Overridden by an entry that follows the plugin"},
	{importer.Merge, "Moved to mcpmux's config"},
	{importer.Repair, "Pointed at this shim"},
	{importer.Remove, "Overrides that are removed"},
}

func printImport(out *ui.Printer, plan *importer.Plan) {
	for _, section := range actionHeadings {
		table, rows := ui.NewTable("  SERVER", "MODE", "FROM", "WHY"), 0
		table.CutLastFirst = true
		for _, move := range plan.Moves {
			if move.Action == section.action {
				table.Row(ui.Plain("  "+move.Entry.Name), ui.Plain(cmp.Or(string(move.Mode), "-")), ui.Plain(move.Entry.Origin()), ui.Plain(move.Why))
				rows++
			}
		}
		printSection(out, section.heading, rows, func() { out.Table(table) })
	}
	printSection(out, "Files that change", len(plan.Changes), func() {
		for _, change := range plan.Changes {
			out.Printf("  %s\n", ui.Path(change.File))
		}
	})
	printSection(out, "Good to know", len(plan.Notes), func() { printEffects(out, plan.Notes) })
	printSection(out, "Staying outside", len(plan.Stays), func() {
		for _, stay := range plan.Stays {
			out.Hanging(ui.Plain("  "), ui.Plainf("%s (%s): %s", stay.Entry.Name, stay.Entry.Origin(), stay.Reason))
		}
	})
}

func printSection(out *ui.Printer, heading string, lines int, printLines func()) {
	if lines > 0 {
		out.Printf("%s\n", ui.Bold(heading))
		printLines()
		out.Printf("\n")
	}
}

func printEffects(out *ui.Printer, notes []string) {
	for _, note := range notes {
		out.Hanging(ui.Yellow("- "), ui.Plain(note))
	}
}
