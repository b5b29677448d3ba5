package web

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/inspect"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/tail"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
)

func (s *Site) serverScreen(gw *gateway, query url.Values) g.Node {
	if len(gw.servers) == 0 {
		return empty(show.NoServers)
	}
	chosen, err := gw.find(cmp.Or(query.Get("name"), gw.servers[0].Label))
	var detail g.Node
	if err != nil {
		detail = problem(err.Error())
	} else {
		detail = s.serverDetail(gw, chosen, query)
	}
	return h.Div(key("server"), h.Class("split"), pin("name", chosen.Label),
		h.Nav(h.Class("list"), h.Aria("label", "Servers"), g.Map(gw.servers, func(other server) g.Node {
			return rowLink(link("server", "name", other.Label), key(other.Label), current(other.Label == chosen.Label), whole(other.Label), badge(other.StateText().String()))
		})),
		detail)
}

func (s *Site) serverDetail(gw *gateway, of server, query url.Values) g.Node {
	settings := s.settings(of)
	return h.Div(key(of.Label), h.Class("stack"),
		h.Header(h.Class("title"), h.H1(text(of.Label)), badge(of.StateText().String()),
			h.Span(h.Class("actions"), h.A(h.Class("button"), h.Href(link("calls", "server", of.Name)), text("Calls")), lifecycleButtons(of, nil))),
		g.Map(gw.Notes(of.Server), func(note show.Note) g.Node {
			message := strings.TrimPrefix(note.About+": ", of.Label+": ") + note.Text
			return g.Group{g.If(note.Fault, problem(message)), g.If(!note.Fault, h.P(h.Class("note warn"), prose(message)))}
		}),
		h.Div(h.Class("halves"), card("About", nil, serverFields(of, settings)), card("Copies", nil, processTable(gw, of))),
		card("Tools", filters("server", query, []string{"name"}, searchField(query, "Filter tools")), s.toolTable(of, settings, query)),
		card("Log", nil, s.log(of.Name).render("Reading the log", logView)))
}

func serverFields(of server, settings *config.Entry) g.Node {
	each := func(name string, value func(inspect.Instance) string) g.Node {
		values := of.Each(value)
		return g.If(values != nil, field(name, text(strings.Join(values, ", "))))
	}
	place := ui.Path(of.file)
	if of.wrapped {
		place = "wrapped in its client's config, with settings in " + place
	}
	recording, label, next := "Arguments and results are not kept.", "Record calls", "true"
	if settings.RecordCalls {
		recording, label, next = "Arguments and results are kept.", "Stop recording", ""
	}
	return h.Dl(h.Class("fields"),
		each("Mode", func(i inspect.Instance) string { return strings.TrimSuffix(i.Mode+": "+i.ModeReason, ": ") }),
		g.If(!of.inOther, field("", modeForm(of, settings))),
		field("Calls", h.Span(h.Class("actions"), text(recording), g.If(!of.inOther, button(label, link("record", "server", of.Label, "recordCalls", next))))),
		each("Awake", func(i inspect.Instance) string { return i.AwakeReason }),
		each("Runs", func(i inspect.Instance) string { return i.Target }),
		each("Version", func(i inspect.Instance) string { return i.Version }),
		each("Protocol", func(i inspect.Instance) string { return i.ProtocolVersion }),
		field("Config", text(place)))
}

func modeForm(of server, settings *config.Entry) g.Node {
	written := string(settings.Written.Mode)
	return h.Form(h.Class("actions"),
		h.Select(key(written), h.Name("mode"), h.Aria("label", "Mode"), option("", "chosen by mcpmux", written == ""),
			g.Map([]config.Mode{config.Shared, config.PerProject, config.PerSession}, func(mode config.Mode) g.Node {
				return option(string(mode), string(mode), written == string(mode))
			})),
		button("Change mode", link("mode", "server", of.Label)))
}

func processTable(gw *gateway, of server) g.Node {
	rows := slices.DeleteFunc(slices.Clone(of.Instances), func(i inspect.Instance) bool { return i.PID == 0 && len(i.SessionIDs) == 0 })
	if len(rows) == 0 {
		return empty("No process runs, and no session uses it.")
	}
	users := func(i inspect.Instance) g.Node {
		var names []string
		for _, id := range i.SessionIDs {
			session := gw.sessions[id]
			names = append(names, cmp.Or(session.ClientName, "a client")+" in "+ui.Path(cmp.Or(i.Project, gw.projects[session.Dir])))
		}
		slices.Sort(names)
		return g.Map(slices.Compact(names), whole)
	}
	return h.Div(h.Class("scrolls"), table(rows, func(i inspect.Instance) g.Node { return key(i.InstanceID) }, []column[inspect.Instance]{
		{"PID", "", func(i inspect.Instance) g.Node { return orDash(int64(i.PID), decimal) }},
		{"State", "", func(i inspect.Instance) g.Node { return badge(i.State) }},
		{"Up", "num wide", func(i inspect.Instance) g.Node { return orDash(i.StartedMs, since) }},
		{"Memory", "num", func(i inspect.Instance) g.Node { return orDash(i.MemoryBytes, ui.Bytes) }},
		{"Used by", "name grow dim", users},
	}...))
}

func (s *Site) log(name string) loaded[[]string] {
	path, version := s.layout.ServerLog(name), ""
	if info, err := os.Stat(path); err == nil {
		version = fmt.Sprint(info.Size(), info.ModTime())
	}
	return fetch(s, source[[]string]{key: "log " + name, version: version, maxAge: time.Minute, load: func(context.Context) ([]string, error) {
		log := tail.New(path)
		defer log.Close()
		return log.Last(mostRows, true)
	}})
}

func logView(lines []string) g.Node {
	if len(lines) == 0 {
		return empty("It has logged nothing yet.")
	}
	return h.Div(h.Class("log"), h.TabIndex("0"), h.Pre(g.Map(lines, func(line string) g.Node {
		stamp, message, _ := strings.Cut(line, " ")
		when, err := time.Parse(time.RFC3339, stamp)
		if err != nil {
			message = line
		}
		return h.Div(key(shorten(line, 100)), g.If(err == nil, dim(clock(when.UnixMilli())+"  ")), prose(shorten(strings.TrimSuffix(message, "\r"), 2000)))
	})))
}
