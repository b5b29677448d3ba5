package calls

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/tools"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// A tool that was never called may only not have been needed yet, until its server has had this much use.
const enoughCalls, enoughDays = 100, 7

// Stats is the use of each tool beside its cost. Its JSON is a stable interface.
type Stats struct {
	// SinceMs is when the oldest call that counts arrived, or 0.
	SinceMs int64         `json:"sinceUnixMs"`
	Servers []ServerStats `json:"servers"`
}

// ServerStats holds a server's tools, the most called first.
type ServerStats struct {
	Name  string      `json:"name"`
	Tools []ToolStats `json:"tools"`
	// HideCommand hides the tools that were never called. It is empty if there are none, or too little use to tell.
	HideCommand string `json:"hideCommand"`

	// The server has had that many calls, the first of them that long ago.
	calls int64
	span  time.Duration
}

// ToolStats is one tool, under its server's own name for it. One that is no longer offered has no tokens.
type ToolStats struct {
	Name            string `json:"name"`
	Calls           int64  `json:"calls"`
	Errors          int64  `json:"errors"`
	MedianUs        int64  `json:"medianUs"`
	P95Us           int64  `json:"p95Us"`
	EstimatedTokens int64  `json:"estimatedTokens"`
}

// StatsCommand returns mcpctl stats.
func StatsCommand() *cobra.Command {
	var configFile, since string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "stats [SERVER]",
		Short: "Show how much each tool is used, and what it costs",
		Long: `Show each tool's calls, errors, median and 95th percentile, from the record of
calls, beside the tokens that its definition takes. Once a server has had 100
calls over 7 days, the command follows that hides its uncalled tools.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: complete.Server,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			c, filter := cli.Console(cmd), &pb.CallFilter{Server: strings.Join(args, "")}
			if filter.SinceUnixMs, err = parseSince(since); err != nil {
				return err
			}
			stop := c.Spin("Waiting for the servers' tools")
			defer stop()
			daemon, caller, err := control.ConnectAs(cmd.Context(), configFile)
			if err != nil {
				return err
			}
			defer daemon.Close()
			stats, err := getStats(cmd.Context(), daemon, caller, filter)
			switch stop(); {
			case err != nil:
				return err
			case asJSON:
				return c.Out.JSON(stats)
			}
			printStats(c.Out, stats, len(args) == 1)
			return nil
		},
	}
	cli.ConfigFlag(cmd, &configFile)
	sinceFlag(cmd, &since)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// getStats joins the calls that match with the tools that the caller is offered.
func getStats(ctx context.Context, daemon *control.Client, caller *pb.Caller, filter *pb.CallFilter) (Stats, error) {
	listed, listErr := daemon.ListTools(ctx, &pb.ListToolsRequest{Caller: caller, Server: filter.Server, Wrapped: true})
	if filter.Server != "" && len(listed.GetServers()) > 0 {
		filter.Server = listed.Servers[0].Name
	}
	called, err := daemon.GetCallStats(ctx, &pb.GetCallStatsRequest{Filter: filter})
	// A server that has gone still has its calls.
	if err == nil && (len(called.Tools) == 0 || status.Code(listErr) != codes.NotFound) {
		err = listErr
	}
	return joinStats(listed, called), err
}

func joinStats(listed *pb.ListToolsResponse, called *pb.GetCallStatsResponse) Stats {
	// The record has a server's own name, and so one count for all servers of that name.
	used, offered := map[string][]*pb.ToolStats{}, map[string][]*pb.Tool{}
	servers := map[string]*pb.Server{}
	for _, t := range called.GetTools() {
		used[t.Server], servers[t.Server] = append(used[t.Server], t), &pb.Server{Name: t.Server}
	}
	for _, s := range listed.GetServers() {
		delete(servers, s.Name)
	}
	for _, s := range listed.GetServers() {
		servers[control.ID(s)] = s
	}
	for _, t := range listed.GetTools() {
		if id := cmp.Or(t.ServerId, t.Server); t.Withheld == "" {
			offered[id] = append(offered[id], t)
		}
	}
	stats := Stats{SinceMs: called.GetSinceUnixMs()}
	for _, id := range slices.Sorted(maps.Keys(servers)) {
		if s := newServerStats(servers[id], used[servers[id].Name], offered[id]); id != "" && s.Tools != nil {
			stats.Servers = append(stats.Servers, s)
		}
	}
	return stats
}

func newServerStats(server *pb.Server, used []*pb.ToolStats, offered []*pb.Tool) ServerStats {
	s, byName := ServerStats{Name: control.ID(server)}, map[string]ToolStats{}
	for _, t := range used {
		byName[t.Tool] = ToolStats{Name: t.Tool, Calls: t.Calls, Errors: t.Errors, MedianUs: t.MedianUs, P95Us: t.P95Us}
		if s.calls += t.Calls; t.SinceUnixMs != 0 {
			s.span = max(s.span, time.Since(time.UnixMilli(t.SinceUnixMs)))
		}
	}
	for _, t := range offered {
		tool := byName[t.Name]
		tool.Name, tool.EstimatedTokens = t.Name, tools.EstimateTokens(int64(len(t.Definition)))
		byName[t.Name] = tool
	}
	s.Tools = slices.SortedFunc(maps.Values(byName), func(a, b ToolStats) int { return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Name, b.Name)) })
	if names, _ := s.neverCalled(); names != nil && s.calls >= enoughCalls && s.span >= enoughDays*24*time.Hour {
		s.HideCommand = hideCommand(s.Name, server.ConfigFile, names)
	}
	return s
}

func (s ServerStats) neverCalled() (names []string, tokens int64) {
	for _, tool := range s.Tools {
		if tool.Calls == 0 {
			names, tokens = append(names, tool.Name), tokens+tool.EstimatedTokens
		}
	}
	return names, tokens
}

var wildcards = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`)

// ExactPattern is the item of excludeTools that matches one name.
func ExactPattern(name string) string { return wildcards.Replace(name) }

// hideCommand is the command line that hides just these tools of a server.
func hideCommand(server, configFile string, names []string) string {
	patterns := make([]string, len(names))
	for i, name := range names {
		patterns[i] = ExactPattern(name)
	}
	list := strings.Join(patterns, ",")
	if strings.ContainsAny(strings.Join(names, ""), ",[") {
		list = string(edit.Marshal(patterns))
	}
	return ui.Command(control.InScope("set", configFile), server, "excludeTools+="+list)
}

// printStats gives the tools that were never called a row only if one server was asked for.
func printStats(out *ui.Printer, stats Stats, oneServer bool) {
	since := "No tool call is on record."
	if stats.SinceMs != 0 {
		since = "Calls since " + time.UnixMilli(stats.SinceMs).Format("2006-01-02 15:04") + "."
	} else if !oneServer || len(stats.Servers) == 0 {
		out.Printf("%s\n", since)
		return
	}
	out.Table(statsTable(out, stats, oneServer))
	out.Printf("%s\n", ui.Dim(since+" Tokens are an estimate."))

	var notes []show.Note
	for _, s := range stats.Servers {
		names, tokens := s.neverCalled()
		finding := fmt.Sprintf("%s (~%d tokens) never called, in %s over %s.", ui.Count(len(names), "tool"), tokens, ui.Count(s.calls, "call"), ui.Age(s.span))
		switch {
		case s.HideCommand != "":
			out.Printf("\n")
			out.Hanging(ui.Bold(s.Name+": "), ui.Plain(finding+" To hide:"))
			out.Printf("  %s\n", s.HideCommand)
		case s.calls == 0:
			notes = append(notes, show.Note{About: s.Name, Text: "no tool was called."})
		case names != nil:
			notes = append(notes, show.Note{About: s.Name, Text: finding + fmt.Sprintf(" Advice on hiding needs %d calls over %d days.", enoughCalls, enoughDays)})
		}
	}
	show.Notes(out, notes)
}

// statsTable puts each server's name above its tools where it does not fit beside them.
func statsTable(out *ui.Printer, stats Stats, withUncalled bool) *ui.Table {
	headings := []string{"SERVER", "TOOL", "CALLS>", "ERRORS>", "MEDIAN>", "P95>", "TOKENS>"}
	beside, above := ui.NewTable(headings...), ui.NewTable(headings[1:]...)
	for _, s := range stats.Servers {
		for n, t := range s.Tools {
			if t.Calls == 0 && !withUncalled {
				break
			}
			if n == 0 {
				above.Row(ui.Bold(s.Name))
			}
			beside.Row(append([]ui.Text{ui.Plain(s.Name), ui.Plain(t.Name)}, t.figures()...)...)
			above.Row(append([]ui.Text{ui.Plain("  " + t.Name)}, t.figures()...)...)
		}
	}
	if out.Fits(beside) {
		return beside
	}
	return above
}

func (t ToolStats) figures() []ui.Text {
	none := show.OrDash("")
	failures, median, p95, tokens := ui.Dim("0"), none, none, none
	if t.Errors > 0 {
		failures = ui.Red(fmt.Sprint(t.Errors))
	}
	if t.Calls > 0 {
		median, p95 = latency(t.MedianUs), latency(t.P95Us)
	}
	if t.EstimatedTokens > 0 {
		tokens = ui.Plainf("~%d", t.EstimatedTokens)
	}
	return []ui.Text{ui.Plainf("%d", t.Calls), failures, median, p95, tokens}
}
