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
	// HideCommand hides the tools that were never called. It is empty if there are none.
	HideCommand string `json:"hideCommand"`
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
calls, beside the tokens that its definition takes. The tools that were never
called follow, with the command that hides them.`,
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
			stats, err := GetStats(cmd.Context(), daemon, caller, filter)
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

// GetStats joins the calls that match with the tools that the caller is offered.
func GetStats(ctx context.Context, daemon *control.Client, caller *pb.Caller, filter *pb.CallFilter) (Stats, error) {
	listed, listErr := daemon.ListTools(ctx, &pb.ListToolsRequest{Caller: caller, Server: filter.GetServer(), Wrapped: true})
	// The record has a server's own name, and so one count for all servers of that name.
	ids := map[string][]string{}
	for _, s := range listed.GetServers() {
		if ids[s.Name] = append(ids[s.Name], control.ID(s)); filter.GetServer() != "" {
			filter.Server = s.Name
		}
	}
	called, err := daemon.GetCallStats(ctx, &pb.GetCallStatsRequest{Filter: filter})
	if err != nil {
		return Stats{}, err
	}
	// A server that has gone still has its calls.
	if listErr != nil && (len(called.Tools) == 0 || status.Code(listErr) != codes.NotFound) {
		return Stats{}, listErr
	}
	byServer, files := map[string]map[string]ToolStats{}, map[string]string{}
	put := func(server string, tool ToolStats) {
		if byServer[server] == nil {
			byServer[server] = map[string]ToolStats{}
		}
		byServer[server][tool.Name] = tool
	}
	for _, t := range called.Tools {
		if ids[t.Server] == nil && t.Server != "" {
			ids[t.Server] = []string{t.Server}
		}
		for _, id := range ids[t.Server] {
			put(id, ToolStats{Name: t.Tool, Calls: t.Calls, Errors: t.Errors, MedianUs: t.MedianUs, P95Us: t.P95Us})
		}
	}
	for _, t := range listed.GetTools() {
		id := cmp.Or(t.ServerId, t.Server)
		if tool := byServer[id][t.Name]; t.Withheld == "" {
			tool.Name, tool.EstimatedTokens = t.Name, tools.EstimateTokens(int64(len(t.Definition)))
			put(id, tool)
		}
	}
	for _, s := range listed.GetServers() {
		files[control.ID(s)] = s.ConfigFile
	}
	stats := Stats{SinceMs: called.SinceUnixMs}
	for _, name := range slices.Sorted(maps.Keys(byServer)) {
		s := ServerStats{Name: name, Tools: slices.SortedFunc(maps.Values(byServer[name]), func(a, b ToolStats) int {
			return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Name, b.Name))
		})}
		if names, _ := s.neverCalled(); names != nil {
			s.HideCommand = HideCommand(name, files[name], names)
		}
		stats.Servers = append(stats.Servers, s)
	}
	return stats, nil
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

// HideCommand is the command line that hides just these tools of a server.
func HideCommand(server, configFile string, names []string) string {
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

	// On a terminal, many servers that nobody uses would push all else off the screen.
	const mostSpeltOut = 3
	unused := slices.DeleteFunc(slices.Clone(stats.Servers), ServerStats.wasCalled)
	sumUp := out.IsBounded() && len(unused) > mostSpeltOut
	for _, s := range stats.Servers {
		if names, tokens := s.neverCalled(); names != nil && (s.wasCalled() || !sumUp) {
			out.Printf("\n")
			out.Hanging(ui.Bold(s.Name+": "), ui.Plainf("%s never called (~%d tokens). To hide:", ui.Count(len(names), "tool"), tokens))
			out.Printf("  %s\n", s.HideCommand)
		}
	}
	if sumUp {
		printUnusedServers(out, unused)
	}
}

func (s ServerStats) wasCalled() bool { return s.Tools[0].Calls > 0 }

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

func printUnusedServers(out *ui.Printer, servers []ServerStats) {
	var names []string
	var total int64
	for _, s := range servers {
		_, tokens := s.neverCalled()
		names, total = append(names, s.Name), total+tokens
	}
	out.Printf("\nNo tool was called of these %d servers (~%d tokens):\n", len(names), total)
	out.Hanging(ui.Plain("  "), ui.Plain(strings.Join(names, ", ")))
	out.Printf("For a server's tools and the command that hides them, run mcpctl stats SERVER.\n")
}
