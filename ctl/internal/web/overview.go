package web

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/doctor"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/inspect"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

func (s *Site) overview(gw *gateway, query url.Values) g.Node {
	return h.Div(key("overview"), h.Class("stack"), h.H1(h.Class("unseen"), text("Overview")),
		s.memoryCard(gw),
		h.Div(h.Class("columns"),
			card("Servers", filters("./", query, nil, searchField(query, "Filter servers")), serverTable(gw, query)),
			h.Div(h.Class("stack"), card("Doctor", nil, s.findings(gw).render("Checking", findingList)), card("Clients", nil, clientTable(gw)))))
}

func (s *Site) memoryCard(gw *gateway) g.Node {
	now := measure(time.Now(), gw)
	used, others := now.servers()+now.own, now.servers()
	var processes int
	for _, server := range gw.servers {
		processes += server.Processes
	}
	var legend g.Group
	points := s.history.all()
	partial := len(points) > 0 && points[0].time.Before(s.began)
	for i, label := range largest(points) {
		legend, others = append(legend, legendItem(serverColours[i], label, ui.Bytes(now.byServer[label]))), others-now.byServer[label]
	}
	without, note := "–", "nothing is saved at the moment"
	if now.saved > 0 {
		without, note = ui.Bytes(used+now.saved), "estimated, in "+ui.Count(processes+gw.Savings.Processes, "process")
		if gw.Savings.Unmeasured > 0 {
			note += "; leaves out " + ui.Count(gw.Savings.Unmeasured, "unused server")
		}
	} else if gw.Savings.SharesBrowser {
		note = "not estimated for a shared browser"
	}
	return h.Section(h.Class("card memory"), h.Aria("label", "Memory"),
		h.Dl(h.Class("figures"),
			field("Memory now", h.Strong(text(ui.Bytes(used))), dim(ui.Count(processes, "process")+" and mcpmux")),
			field("Without mcpmux", h.Strong(h.Class("dim"), text(without)), dim(note))),
		h.Figure(
			chartImage(link("memory.svg", "at", decimal(now.time.Unix()/2)), "Memory by server, over up to the last hour", memoryHeight),
			h.Ul(h.Class("legend"), legend, g.If(others > 0, legendItem(otherColour, "other servers", ui.Bytes(others))),
				legendItem(ownColour, "mcpmux itself", ui.Bytes(now.own)), g.If(now.saved > 0, legendItem(savedColour, "without mcpmux", without)),
				g.If(partial, h.Li(h.Class("remark"), dim("Before "+clock(s.began.UnixMilli())+", when mcpctl ui began, only servers were measured."))))))
}

func serverTable(gw *gateway, query url.Values) g.Node {
	rows := slices.DeleteFunc(slices.Clone(gw.servers), func(s server) bool { return !matches(query, s.Label+" "+s.State+" "+s.Mode) })
	switch {
	case len(gw.servers) == 0:
		return empty(show.NoServers)
	case len(rows) == 0:
		return empty("No server matches.")
	}
	return table(rows, func(s server) g.Node { return key(s.Label) }, []column[server]{
		{"Server", "name grow", func(s server) g.Node { return rowLink(link("server", "name", s.Label), whole(s.Label)) }},
		{"State", "", func(s server) g.Node { return badge(s.StateText().String()) }},
		{"Mode", "wide dim", func(s server) g.Node { return text(s.Mode) }},
		{"Copies", "num wide", func(s server) g.Node { return count(s.Running) }},
		{"Sessions", "num wide", func(s server) g.Node { return count(s.Sessions) }},
		{"Memory", "num", func(s server) g.Node { return orDash(s.MemoryBytes, ui.Bytes) }},
		{"Calls", "num wide", func(s server) g.Node { return count(s.Calls) }},
		{"", "num fit", func(s server) g.Node { return lifecycleButtons(s, quiet) }},
	}...)
}

func lifecycleButtons(s server, class g.Node) g.Node {
	verbs := []string{"Restart", "Stop"}
	switch s.State {
	case control.StateDisabled, control.StateWithheld:
		if s.Running == 0 {
			return nil
		}
	case control.StateStopped:
		verbs = []string{"Start"}
	case control.StateIdle, control.StateAsleep, control.StateFailed:
		verbs = []string{"Start", "Stop"}
	}
	return g.Map(verbs, func(verb string) g.Node {
		// The last button stays in place, and keeps the focus, as Stop turns into Start.
		return button(verb, link(strings.ToLower(verb), "server", s.Label), g.If(verb == verbs[len(verbs)-1], key("last")), class, h.Aria("label", verb+" "+ui.Escape(s.Label)))
	})
}

func clientTable(gw *gateway) g.Node {
	if len(gw.Sessions) == 0 {
		return empty("No client is connected.")
	}
	return table(gw.ByClient(), func(c *inspect.Client) g.Node { return key(c.ID) }, []column[*inspect.Client]{
		{"Client", "name", func(c *inspect.Client) g.Node {
			project := gw.projects[c.Dir]
			if c.Place() != ui.Path(c.Dir) {
				project = ""
			}
			return rowLink(link("calls", "client", c.ClientName, "project", project), whole(cmp.Or(c.ClientName, "unnamed")))
		}},
		{"Folder", "name grow dim", func(c *inspect.Client) g.Node { return whole(c.Place()) }},
		{"PID", "dim", func(c *inspect.Client) g.Node { return orDash(int64(c.PID), decimal) }},
		{"Own memory", "num", func(c *inspect.Client) g.Node { return orDash(c.OwnBytes, ui.Bytes) }},
		{"Calls", "num", func(c *inspect.Client) g.Node { return count(c.Calls) }},
	}...)
}

func (s *Site) findings(gw *gateway) loaded[[]doctor.Finding] {
	states := slices.Clone(gw.Problems)
	for _, server := range gw.servers {
		states = append(states, server.State)
	}
	return fetch(s, source[[]doctor.Finding]{key: "doctor", version: strings.Join(states, " "), maxAge: 30 * time.Second,
		load: func(ctx context.Context) ([]doctor.Finding, error) { return doctor.Examine(ctx, "") }})
}

func findingList(findings []doctor.Finding) g.Node {
	var trouble, passed g.Group
	for _, f := range findings {
		if f.Verdict == "ok" {
			passed = append(passed, field(f.Check, text(f.Message)))
			continue
		}
		trouble = append(trouble, h.Li(badge(string(f.Verdict)), h.P(text(f.Message)), g.If(f.Remedy != "", h.Code(text(f.Remedy)))))
	}
	return g.Group{
		h.Ul(h.Class("findings"), trouble, g.If(trouble == nil, h.Li(badge("ok"), h.P(text("Nothing is wrong."))))),
		h.Details(h.Summary(text(ui.Count(len(passed), "check")+" passed")), h.Dl(h.Class("fields"), passed)),
	}
}
