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
			printStats(c.Out, stats)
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
	called, err := daemon.GetCallStats(ctx, &pb.GetCallStatsRequest{Filter: filter})
	if err != nil {
		return Stats{}, err
	}
	listed, err := daemon.ListTools(ctx, &pb.ListToolsRequest{Caller: caller, Server: filter.GetServer(), Wrapped: true})
	// A server that has gone still has its calls.
	if err != nil && (len(called.Tools) == 0 || status.Code(err) != codes.NotFound) {
		return Stats{}, err
	}
	byServer, files := map[string]map[string]ToolStats{}, map[string]string{}
	put := func(server string, tool ToolStats) {
		if byServer[server] == nil {
			byServer[server] = map[string]ToolStats{}
		}
		byServer[server][tool.Name] = tool
	}
	for _, t := range called.Tools {
		if t.Server != "" {
			put(t.Server, ToolStats{Name: t.Tool, Calls: t.Calls, Errors: t.Errors, MedianUs: t.MedianUs, P95Us: t.P95Us})
		}
	}
	for _, t := range listed.GetTools() {
		if tool := byServer[t.Server][t.Name]; t.Withheld == "" {
			tool.Name, tool.EstimatedTokens = t.Name, tools.EstimateTokens(int64(len(t.Definition)))
			put(t.Server, tool)
		}
	}
	for _, s := range listed.GetServers() {
		files[s.Name] = s.ConfigFile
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

func printStats(out *ui.Printer, stats Stats) {
	if stats.SinceMs == 0 {
		out.Printf("No tool call is on record yet.\n")
		return
	}
	table := ui.NewTable("SERVER", "TOOL", "CALLS>", "ERRORS>", "MEDIAN>", "P95>", "TOKENS>")
	for _, s := range stats.Servers {
		for _, t := range s.Tools {
			failures, tokens := ui.Dim("0"), show.OrDash("")
			if t.Errors > 0 {
				failures = ui.Red(fmt.Sprint(t.Errors))
			}
			if t.EstimatedTokens > 0 {
				tokens = ui.Plainf("~%d", t.EstimatedTokens)
			}
			if t.Calls > 0 {
				table.Row(ui.Plain(s.Name), ui.Plain(t.Name), ui.Plainf("%d", t.Calls), failures, latency(t.MedianUs), latency(t.P95Us), tokens)
			}
		}
	}
	out.Table(table)
	out.Printf("%s\n", ui.Dim("Calls since "+time.UnixMilli(stats.SinceMs).Format("2006-01-02 15:04")+". Tokens are an estimate."))
	for _, s := range stats.Servers {
		if names, tokens := s.neverCalled(); names != nil {
			out.Printf("\n%s: %s never called (~%d tokens). To hide:\n  %s\n", ui.Bold(s.Name), ui.Count(len(names), "tool"), tokens, s.HideCommand)
		}
	}
}
