package connect

import (
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/approve"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/importer"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// importJSON is a stable interface.
type importJSON struct {
	Moves []moveJSON `json:"moves"`
	Stays []stayJSON `json:"stays"`
	Notes []string   `json:"notes"`
	Files []string   `json:"files"`
}

type moveJSON struct {
	Name     string      `json:"name"`
	File     string      `json:"file"`
	Mode     config.Mode `json:"mode"`
	Why      string      `json:"why"`
	Disabled bool        `json:"disabled"`
	Clients  []string    `json:"clients"`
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
	for _, s := range plan.Servers {
		described.Moves = append(described.Moves, moveJSON{s.Name, s.File, s.Spec.Mode, s.Why, s.Spec.Disabled, sourceIDs(s)})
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

func sourceIDs(s *importer.Server) []string {
	var ids []string
	for _, e := range s.Sources {
		ids = append(ids, e.Client.ID)
	}
	return slices.Compact(ids)
}

func printImport(out *ui.Printer, plan *importer.Plan, reveal bool) {
	for rest := plan.Servers; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(s *importer.Server) bool { return s.File != rest[0].File })
		if end < 0 {
			end = len(rest)
		}
		printMoves(out, rest[:end])
		rest = rest[end:]
	}
	printApprovals(out, plan, reveal)
	if len(plan.Stays) > 0 {
		out.Printf("%s\n", ui.Bold("Staying where they are"))
		for _, stay := range plan.Stays {
			where := stay.Entry.Client.Name
			if stay.Entry.Project != "" {
				where += ", " + ui.Path(stay.Entry.Project)
			}
			out.Printf("  %s (%s)\n", stay.Entry.Name, where)
			out.Hanging(ui.Plain("    "), ui.Plain(stay.Reason))
		}
		out.Printf("\n")
	}
	if len(plan.Changes) > 0 {
		out.Printf("%s\n", ui.Bold("Files that change"))
		for _, change := range plan.Changes {
			out.Printf("  %s\n", ui.Path(change.File))
		}
		out.Printf("\n")
	}
	if len(plan.Notes) > 0 {
		out.Printf("%s\n", ui.Bold("Good to know"))
		printEffects(out, plan.Notes)
		out.Printf("\n")
	}
}

// printApprovals shows in full what comes from a file in a project, which could be a stranger's.
func printApprovals(out *ui.Printer, plan *importer.Plan, reveal bool) {
	for _, approval := range plan.Approvals {
		items := slices.DeleteFunc(trust.Approvals(nil).Review(approval.File), func(item trust.Item) bool {
			return !slices.ContainsFunc(plan.Servers, func(s *importer.Server) bool {
				return s.File == approval.File.Path && s.Name == item.Name && item.Entry != nil && slices.ContainsFunc(s.Sources, (*clients.Entry).InProjectFile)
			})
		})
		if len(items) > 0 {
			approve.PrintReview(out, approval.File, items, reveal)
		}
	}
}

func printEffects(out *ui.Printer, notes []string) {
	for _, note := range notes {
		out.Hanging(ui.Yellow("- "), ui.Plain(note))
	}
}

func printMoves(out *ui.Printer, servers []*importer.Server) {
	out.Printf("%s\n", ui.Bold("Moving to "+ui.Path(servers[0].File)))
	table := ui.NewTable("  SERVER", "MODE", "WHY", "FROM")
	for _, s := range servers {
		mode, why := string(s.Spec.Mode), s.Why
		if s.Spec.Disabled {
			mode, why = control.StateDisabled, "was switched off"
		}
		ids := sourceIDs(s)
		from := strings.Join(ids, ", ")
		if len(ids) > 2 {
			from = ui.Count(len(ids), "client")
		}
		table.Row(ui.Plain("  "+s.Name), ui.Plain(mode), ui.Plain(why), ui.Plain(from))
	}
	out.Table(table)
	out.Printf("\n")
}
