package web

import (
	"errors"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/inspect"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

var screens = []struct{ name, address, key string }{{"Overview", "./", "1"}, {"Servers", "server", "2"}, {"Calls", "calls", "3"}, {"Try", "try", "4"}}

func document(screen string, status loaded[*gateway], running, body g.Node) g.Node {
	var tabs g.Group
	for _, s := range screens {
		tabs = append(tabs, h.A(h.Href(s.address), shortcut(s.key), current(s.name == screen), text(s.name)))
	}
	return h.Doctype(h.HTML(h.Lang("en"),
		h.Head(
			h.Meta(h.Charset("utf-8")), h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.TitleEl(text(screen+" · mcpmux")), h.Link(h.Rel("icon"), h.Href("static/icon.svg")),
			g.Map([]string{"base", "parts", "screens"}, func(name string) g.Node { return h.Link(h.Rel("stylesheet"), h.Href("static/"+name+".css")) }),
			h.Script(h.Type("module"), h.Src("static/main.js")),
		),
		h.Body(
			h.Header(h.ID("header"),
				h.Div(h.Class("bar"),
					h.Span(h.Class("brand"), h.Img(h.Src("static/icon.svg"), h.Alt("")), h.Span(text("mcpmux"))),
					h.Nav(h.Aria("label", "Screens"), tabs), g.Iff(status.ready && status.err == nil, func() g.Node { return daemonLine(status.value.Daemon) })),
				g.Iff(status.err != nil, func() g.Node { return daemonBanner(status.err) }), running),
			h.P(h.ID("offline"), h.Class("banner"), h.Role("alert"), g.Attr("hidden")),
			h.Main(h.ID("view"), h.TabIndex("-1"), body),
			h.Footer(h.Class("bar dim"), keyHint("screens", "1", "2", "3", "4"), keyHint("filter", "/"), keyHint("next and previous row", "j", "k"), keyHint("close", "Esc")),
			h.Div(h.ID("toast"), h.Role("status")),
		)))
}

func keyHint(effect string, keys ...string) g.Node {
	return h.Span(g.Map(keys, func(key string) g.Node { return h.Kbd(text(key)) }), text(" "+effect))
}

func daemonLine(d *inspect.Daemon) g.Node {
	return h.Span(h.Class("daemon dim"), text("mcpmuxd "+d.Version+" · up "+ui.Age(time.Duration(d.UptimeMs)*time.Millisecond)))
}

func daemonBanner(err error) g.Node {
	if !errors.Is(err, control.ErrDown) {
		return h.P(h.Class("banner"), h.Role("alert"), text(err.Error()))
	}
	return h.P(h.Class("banner"), h.Role("alert"),
		h.Span(text("The daemon is not running. Any MCP client starts it, and this page then goes on by itself.")), button("Start the daemon", "start-daemon"))
}
