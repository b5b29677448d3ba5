package web

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

// mostRows bounds a list. A filter finds the rest.
const mostRows = 200

// text spells out controls and invisible marks, as the terminal does. All text passes through it or through prose.
func text(s string) g.Node { return g.Text(ui.Escape(s)) }

// prose is text with its line ends.
func prose(s string) g.Node { return g.Text(ui.Lines(s).String()) }

func dim(s string) g.Node { return h.Span(h.Class("dim"), text(s)) }

// whole is a name, which takes the room that it needs and else wraps.
func whole(s string) g.Node { return h.Span(h.Class("whole"), text(s)) }

// cut is text that gets the room that is left, and may lose its end.
func cut(s string) g.Node { return h.Span(h.Class("cut"), h.Title(ui.Escape(s)), text(s)) }

// key lets an element keep its focus and what was typed into it, while others come and go around it.
func key(parts ...string) g.Node { return h.Data("key", strconv.Quote(strings.Join(parts, "\n"))) }

func shortcut(key string) g.Node { return h.Aria("keyshortcuts", key) }

func current(is bool) g.Node { return g.If(is, h.Aria("current", "true")) }

// soon asks the script to fetch the screen again sooner than usual.
var soon = h.Data("soon", "")

// The script scrolls to an element with reveal when it appears, also focuses one with takesFocus, and scrolls up after a link with toTop.
var reveal, takesFocus, toTop = h.Data("reveal", ""), h.Data("reveal", "focus"), h.Data("top", "")

// pin has the script write a default into the address, so that the screen stays with it.
func pin(name, value string) g.Node { return h.Data("pin", link("", name, value)) }

func loading(activity string) g.Node {
	return h.P(h.Class("empty loading"), soon, text(activity+"…"))
}

func empty(message string, more ...g.Node) g.Node {
	return h.P(h.Class("empty"), text(message), g.Group(more))
}

func problem(message string) g.Node { return h.P(h.Class("note bad"), prose(message)) }

func card(title string, tools g.Node, body ...g.Node) g.Node {
	return h.Section(h.Class("card"), key(title), h.Aria("label", title), h.Header(h.H2(text(title)), tools), g.Group(body))
}

// button posts to an action, with the fields of its form if it is in one.
func button(label, action string, more ...g.Node) g.Node {
	return h.Button(h.Data("post", "do/"+action), g.Group(more), text(label))
}

var (
	primary = h.Class("primary")
	quiet   = h.Class("quiet")
)

func copyButton(label, content string) g.Node {
	return h.Button(h.Type("button"), h.Data("copy", content), text(label))
}

// badge shows a server's state, a call's outcome or a finding's verdict.
func badge(state string) g.Node { return h.Span(h.Class("badge"), h.Data("state", state), text(state)) }

// column is one of a table's. Its classes are name, num, grow, fit, and wide or extra for one that a narrow table leaves out.
type column[T any] struct {
	heading, class string
	cell           func(T) g.Node
}

func table[T any](rows []T, attributes func(T) g.Node, columns ...column[T]) g.Node {
	return h.Table(
		h.THead(h.Tr(g.Map(columns, func(c column[T]) g.Node { return h.Th(h.Class(c.class), h.Scope("col"), text(c.heading)) }))),
		h.TBody(g.Map(rows, func(row T) g.Node {
			return h.Tr(attributes(row), g.Map(columns, func(c column[T]) g.Node { return h.Td(h.Class(c.class), c.cell(row)) }))
		})))
}

// rowLink is the link that a click anywhere on its row follows, and that j and k move to.
func rowLink(address string, children ...g.Node) g.Node {
	return h.A(h.Href(address), h.Data("row", ""), g.Group(children))
}

func field(name string, value ...g.Node) g.Node { return h.Div(h.Dt(text(name)), h.Dd(value...)) }

// filters is a form whose fields are part of the address. It keeps the named others.
func filters(path string, query url.Values, kept []string, fields ...g.Node) g.Node {
	var pairs []string
	for _, name := range kept {
		pairs = append(pairs, name, query.Get(name))
	}
	return h.Form(h.Class("filters"), h.Role("search"), h.Data("filters", link(path, pairs...)), g.Group(fields))
}

func searchField(query url.Values, label string) g.Node {
	return h.Input(h.Type("search"), h.Name("q"), h.Value(query.Get("q")), h.Placeholder(label), h.Aria("label", label), h.AutoComplete("off"), shortcut("/"))
}

func option(value, label string, selected bool) g.Node {
	return h.Option(key(value), h.Value(value), g.If(selected, h.Selected()), text(label))
}

func matches(query url.Values, s string) bool {
	return strings.Contains(strings.ToLower(s), strings.ToLower(strings.TrimSpace(query.Get("q"))))
}

// firstRows returns what to list, and a line about the rest.
func firstRows[T any](rows []T) ([]T, g.Node) {
	if len(rows) <= mostRows {
		return rows, nil
	}
	return rows[:mostRows], empty(fmt.Sprintf("These are the first %d of %s. The filter finds the others.", mostRows, humanize.Comma(int64(len(rows)))))
}

func orDash(n int64, format func(int64) string) g.Node {
	if n == 0 {
		return dim("–")
	}
	return text(format(n))
}

func count[N int | int32 | int64](n N) g.Node { return orDash(int64(n), humanize.Comma) }

func latency(microseconds int64) string {
	return ui.Latency(time.Duration(microseconds) * time.Microsecond)
}

func since(unixMs int64) string { return ui.Age(time.Since(time.UnixMilli(unixMs))) }

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

// number reads a parameter, which is 0 if it is no number.
func number(query url.Values, name string) int64 {
	n, _ := strconv.ParseInt(query.Get(name), 10, 64)
	return n
}
