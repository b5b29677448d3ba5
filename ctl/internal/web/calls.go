package web

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// The timeline covers more calls than the list shows.
const listedCalls, chartedCalls = 100, 1000

var outcomes = []string{"ok", "error", "cancelled"}

func (s *Site) calls(query url.Values) loaded[*pb.ListCallsResponse] {
	text := strings.TrimSpace(query.Get("q"))
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(text, filepath.FromSlash("~/")) {
		text = home + text[1:]
	}
	request := &pb.ListCallsRequest{Limit: chartedCalls, BeforeId: number(query, "before"), Filter: &pb.CallFilter{
		Server: query.Get("server"), Client: query.Get("client"), Project: query.Get("project"), Outcome: query.Get("outcome"), Text: text,
	}}
	key := relink("calls", query, "id", "", "at", "", "width", "", "newer", "")
	return fetch(s, source[*pb.ListCallsResponse]{key: key, maxAge: live,
		load: withDaemon(func(ctx context.Context, daemon *control.Client) (*pb.ListCallsResponse, error) {
			// Few calls may match, so the whole record is searched only once.
			known := cached[*pb.ListCallsResponse](s, key)
			request.AfterId = known.GetLastId()
			listed, err := daemon.ListCalls(ctx, request)
			if err != nil {
				return nil, err
			}
			if listed.LastId < request.AfterId { // The record has been deleted.
				request.AfterId = 0
				return daemon.ListCalls(ctx, request)
			}
			listed.Calls = append(listed.Calls, known.GetCalls()...)
			listed.Calls = listed.Calls[:min(len(listed.Calls), chartedCalls)]
			return listed, nil
		})})
}

func (s *Site) callsScreen(gw *gateway, query url.Values) g.Node {
	listed := s.calls(query)
	pause := h.A(h.Class("button"), h.Href(relink("calls", query, "before", decimal(listed.value.GetLastId()+1))), text("Pause"))
	if query.Has("before") {
		pause = h.A(h.Class("button primary"), h.Href(relink("calls", query, "before", "", "newer", "")), text("Go live"))
	}
	return h.Div(key("calls"), h.Class("stack"), h.H1(h.Class("unseen"), text("Calls")),
		h.Div(h.Class("title"), s.callFilters(gw, listed.value.GetCalls(), query), h.Span(h.Class("actions"), pause)),
		h.Div(h.Class("calls"),
			h.Section(h.Class("card"), h.Aria("label", "Calls"), listed.render("Reading the record", func(l *pb.ListCallsResponse) g.Node { return callList(l, query) })),
			g.Iff(query.Has("id"), func() g.Node { return s.callPanel(gw, query) })))
}

func (s *Site) callFilters(gw *gateway, calls []*pb.Call, query url.Values) g.Node {
	past := s.stats("", 0).value
	servers, clients, projects := []string{}, slices.Clone(past.GetClients()), slices.Clone(past.GetProjects())
	for _, tool := range past.GetTools() {
		servers = append(servers, tool.Server)
	}
	for _, s := range gw.servers {
		servers = append(servers, s.Name)
	}
	for _, s := range gw.Sessions {
		clients, projects = append(clients, s.ClientName), append(projects, gw.projects[s.Dir])
	}
	for _, c := range calls {
		servers, clients, projects = append(servers, c.Server), append(clients, c.Client), append(projects, c.Project)
	}
	choose := func(name string, values []string) g.Node {
		values = slices.Concat(values, []string{"", query.Get(name)})
		slices.Sort(values)
		return h.Select(h.Name(name), h.Aria("label", name), g.Map(slices.Compact(values), func(value string) g.Node {
			return option(value, cmp.Or(shorten(ui.Path(value), 80), "Any "+name), value == query.Get(name))
		}))
	}
	return filters("calls", query, []string{"before"}, searchField(query, "Search tools and errors"),
		choose("server", servers), choose("client", clients), choose("project", projects), choose("outcome", outcomes))
}

func callList(listed *pb.ListCallsResponse, query url.Values) g.Node {
	switch {
	case listed.LastId == 0:
		return empty("No call is on record yet. Calls appear here as your clients make them, or you can ", h.A(h.Href("try"), text("try a tool")), text("."))
	case len(listed.Calls) == 0:
		return empty("No call matches. ", h.A(h.Href("calls"), text("Show all calls")))
	}
	rows, totals := listed.Calls[:min(len(listed.Calls), listedCalls)], map[string]int64{}
	for _, c := range listed.Calls {
		totals[c.Outcome]++
	}
	// The address remembers where each newer page began.
	older := relink("calls", query, "before", decimal(rows[len(rows)-1].Id), "newer", query.Get("before")+"."+query.Get("newer"))
	before, trail, hasNewer := strings.Cut(query.Get("newer"), ".")
	return g.Group{
		h.Figure(chartImage(relink("timeline.svg", query, "id", "", "at", decimal(rows[0].Id)), "The number of calls over time, by outcome", timelineHeight),
			h.Ul(h.Class("legend"), h.Li(dim("The last "+humanize.Comma(int64(len(listed.Calls)))+":")), legendItem(okColour, "ok", humanize.Comma(totals["ok"])),
				legendItem(errorColour, "error", humanize.Comma(totals["error"])), legendItem(cancelledColour, "cancelled", humanize.Comma(totals["cancelled"])))),
		callTable(rows, query),
		h.P(h.Class("pages"), g.If(hasNewer, h.A(key("newer"), h.Href(relink("calls", query, "before", before, "newer", trail)), toTop, text("Newer calls"))),
			g.If(len(rows) < len(listed.Calls), h.A(h.Href(older), toTop, text("Older calls")))),
	}
}

func callTable(rows []*pb.Call, query url.Values) g.Node {
	return table(rows, func(c *pb.Call) g.Node { return g.Group{key(decimal(c.Id)), current(c.Id == number(query, "id"))} }, []column[*pb.Call]{
		{"Time", "dim", func(c *pb.Call) g.Node { return text(clock(c.UnixMs)) }},
		{"Server", "name", func(c *pb.Call) g.Node { return whole(c.Server) }},
		{"Tool", "name grow", func(c *pb.Call) g.Node {
			return g.Group{rowLink(relink("calls", query, "id", decimal(c.Id)), whole(cmp.Or(c.Tool, c.Method))),
				g.If(c.Error != "", cut(shorten(strings.Join(strings.Fields(c.Error), " "), 200)))}
		}},
		{"Client", "minor extra dim", func(c *pb.Call) g.Node { return whole(c.Client) }},
		{"Project", "minor extra dim", func(c *pb.Call) g.Node { return whole(filepath.Base(c.Project)) }},
		{"Result", "num extra dim", func(c *pb.Call) g.Node { return orDash(c.ResponseBytes, ui.Bytes) }},
		{"Took", "num", func(c *pb.Call) g.Node { return text(latency(c.QueuedUs + c.RunningUs)) }},
		{"Outcome", "", func(c *pb.Call) g.Node { return badge(c.Outcome) }},
	}...)
}

// clock leaves out today's date.
func clock(unixMs int64) string {
	return strings.TrimPrefix(time.UnixMilli(unixMs).Format("Jan 2 15:04:05"), time.Now().Format("Jan 2 "))
}
