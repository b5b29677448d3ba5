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
	"github.com/mcpmux/mcpmux/ctl/internal/control"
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
	return h.Div(key("server"), h.Class("split"),
		h.Nav(h.Class("list"), h.Aria("label", "Servers"), g.Map(gw.servers, func(other server) g.Node {
			return rowLink(link("server", "name", other.Label), key(other.Label), current(other.Label == chosen.Label), cut(other.Label), badge(other.State))
		})),
		detail)
}

func (s *Site) serverDetail(gw *gateway, of server, query url.Values) g.Node {
	settings := s.settings(of)
	return h.Div(key(of.Label), h.Class("stack"),
		h.Header(h.Class("title"), h.H1(text(of.Label)), badge(of.State),
			h.Span(h.Class("actions"), h.A(h.Class("button"), h.Href(link("calls", "server", of.Name)), text("Calls")), lifecycleButtons(of, nil))),
		g.Map(distinct(of, func(i inspect.Instance) []string { return []string{control.WithoutName(of.Name, i.LastError)} }), func(message string) g.Node {
			return problem("Last error: " + message)
		}),
		g.Map(distinct(of, func(i inspect.Instance) []string { return i.Warnings }), func(message string) g.Node {
			return h.P(h.Class("note warn"), text(message))
		}),
		h.Div(h.Class("halves"), card("About", nil, serverFields(of, settings)), card("Processes", nil, processTable(gw, of))),
		card("Tools", filters("server", query, []string{"name"}, searchField(query, "Filter tools")), s.toolTable(of, settings, query)),
		card("Log", nil, s.log(of.Name).render("Reading the log", logView)))
}

// distinct gives each text once, however many of the instances say it.
func distinct(of server, texts func(inspect.Instance) []string) (all []string) {
	said := map[string]bool{"": true}
	for _, i := range of.Instances {
		for _, message := range texts(i) {
			if gist := show.Gist(message); !said[gist] {
				all, said[gist] = append(all, message), true
			}
		}
	}
	return all
}

func serverFields(of server, settings *config.Entry) g.Node {
	each := func(name string, value func(inspect.Instance) string) g.Node {
		values := distinct(of, func(i inspect.Instance) []string { return []string{value(i)} })
		return g.If(values != nil, field(name, text(strings.Join(values, ", "))))
	}
	place := ui.Path(of.file)
	if of.wrapped {
		place = "wrapped in its client's config, with settings in " + place
	}
	recording, label, next := "Arguments and results are not kept.", "Record calls", "true"
	if settings.RecordCalls {
		recording, label, next = "Arguments and results are kept.", "Stop recording", "false"
	}
	return h.Dl(h.Class("fields"),
		each("Mode", func(i inspect.Instance) string { return strings.TrimSuffix(i.Mode+": "+i.ModeReason, ": ") }),
		g.If(!of.inOther, field("", modeForm(of, settings))),
		field("Calls", h.Span(h.Class("actions"), text(recording), g.If(!of.inOther, button(label, link("record", "server", of.Label, "on", next))))),
		each("Runs", func(i inspect.Instance) string { return i.Target }),
		each("Version", func(i inspect.Instance) string { return i.Version }),
		each("Protocol", func(i inspect.Instance) string { return i.ProtocolVersion }),
		field("Config", text(place)))
}

func modeForm(of server, settings *config.Entry) g.Node {
	written := string(settings.Written.Mode)
	return h.Form(h.Class("actions"), key(written),
		h.Select(h.Name("mode"), h.Aria("label", "Mode"), option("", "chosen by mcpmux", written == ""),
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
		return g.Map(slices.Compact(names), cut)
	}
	return h.Div(h.Class("scrolls"), table(rows, func(i inspect.Instance) g.Node { return key(i.InstanceID) }, []column[inspect.Instance]{
		{"PID", "", func(i inspect.Instance) g.Node { return orDash(int64(i.PID), decimal) }},
		{"State", "", func(i inspect.Instance) g.Node { return badge(i.State) }},
		{"Up", "num wide", func(i inspect.Instance) g.Node { return orDash(i.StartedMs, since) }},
		{"Memory", "num", func(i inspect.Instance) g.Node { return orDash(i.MemoryBytes, ui.Bytes) }},
		{"Used by", "grow dim", users},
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
		lines, err := log.Read()
		lines = append(lines, log.Rest()...)
		return slices.Concat(log.Earlier(max(0, mostRows-len(lines))), lines[max(0, len(lines)-mostRows):]), err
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
