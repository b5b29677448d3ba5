package web

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/calls"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/tools"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// stats holds the use of a server's tools, or of all. It is fetched again when the number of calls changes.
func (s *Site) stats(name string, calls int64) loaded[*pb.GetCallStatsResponse] {
	return fetch(s, source[*pb.GetCallStatsResponse]{key: "stats " + name, version: decimal(calls), maxAge: time.Minute,
		load: withDaemon(func(ctx context.Context, daemon *control.Client) (*pb.GetCallStatsResponse, error) {
			return daemon.GetCallStats(ctx, &pb.GetCallStatsRequest{Filter: &pb.CallFilter{Server: name}})
		})})
}

func description(tool *pb.Tool) string {
	return strings.TrimSpace(strings.TrimPrefix(jsonrpc.Own(tool.Definition).Get("description").Text(), "["+tool.Server+"]"))
}

func matchingTools(all []*pb.Tool, query url.Values) []*pb.Tool {
	return slices.DeleteFunc(slices.Clone(all), func(tool *pb.Tool) bool { return !matches(query, tool.Name) })
}

func noTools(of server, all []*pb.Tool) g.Node {
	if len(all) > 0 {
		return empty("No tool matches.")
	}
	return empty(of.Label + " is " + of.State + ", and has listed no tools.")
}

func (s *Site) toolTable(of server, settings *config.Entry, query url.Values) g.Node {
	stats, used := s.stats(of.Name, of.Calls), map[string]*pb.ToolStats{}
	for _, tool := range stats.value.GetTools() {
		used[tool.Tool] = tool
	}
	return s.tools(of).render("Waiting for its tools", func(all []*pb.Tool) g.Node {
		rows := matchingTools(all, query)
		if len(rows) == 0 {
			return noTools(of, all)
		}
		// Where not all fit, the tools that matter most are among those shown.
		if len(rows) > mostRows {
			slices.SortStableFunc(rows, func(a, b *pb.Tool) int { return cmp.Compare(used[b.Name].GetCalls(), used[a.Name].GetCalls()) })
		}
		rows, rest := firstRows(rows)
		return g.Group{h.Div(h.Class("scrolls"), table(rows, func(t *pb.Tool) g.Node { return g.Group{key(t.Name), g.If(t.Withheld != "", h.Class("hidden-tool"))} }, []column[*pb.Tool]{
			{"Tool", "name", func(t *pb.Tool) g.Node {
				return h.A(g.If(t.Withheld == "", h.Href(link("try", "server", of.Label, "tool", t.Name))), whole(t.Name))
			}},
			{"Description", "grow wide dim", func(t *pb.Tool) g.Node {
				return cut(shorten(strings.Join(strings.Fields(cmp.Or(t.Withheld, description(t))), " "), 300))
			}},
			{"Tokens", "num", func(t *pb.Tool) g.Node {
				return text("~" + humanize.Comma(tools.EstimateTokens(int64(len(t.Definition)))))
			}},
			{"Calls", "num", func(t *pb.Tool) g.Node { return count(used[t.Name].GetCalls()) }},
			{"Errors", "num failures", func(t *pb.Tool) g.Node { return count(used[t.Name].GetErrors()) }},
			{"Median", "num wide", func(t *pb.Tool) g.Node { return orDash(used[t.Name].GetMedianUs(), latency) }},
			{"p95", "num wide", func(t *pb.Tool) g.Node { return orDash(used[t.Name].GetP95Us(), latency) }},
			{"", "num fit", func(t *pb.Tool) g.Node { return hideButton(of, settings, t) }},
		}...), rest), stats.render("Counting the calls", func(*pb.GetCallStatsResponse) g.Node { return nil })}
	})
}

// hideButton offers to show only a tool that is hidden by its own name, since a pattern is the user's to change.
func hideButton(of server, settings *config.Entry, tool *pb.Tool) g.Node {
	verb := "Hide"
	switch {
	case of.inOther:
		return nil
	case slices.Contains(settings.ExcludeTools, calls.ExactPattern(tool.Name)):
		verb = "Show"
	case tool.Withheld != "":
		return nil
	}
	return button(verb, link(strings.ToLower(verb), "server", of.Label, "tool", tool.Name), quiet, h.Aria("label", verb+" "+ui.Escape(tool.Name)))
}
