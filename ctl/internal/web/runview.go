package web

import (
	"net/url"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/tools"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func runView(r *run) g.Node {
	state := r.state()
	outcome := "ok"
	var body g.Node
	switch {
	case state.began.IsZero():
		return nil
	case state.running():
		return card("Result", h.Span(h.Class("actions"), reveal, badge("running"), dim(ui.Age(time.Since(state.began))), button("Cancel", link("cancel", "run", r.id))),
			h.Div(h.Class("body"), soon, g.If(len(state.questions) == 0, progressView(state.progress)),
				g.Iff(len(state.questions) > 0, func() g.Node { return questionForm(r, state.questions[0]) })))
	case state.cancelled:
		outcome, body = "cancelled", h.P(dim("You cancelled the call. The server may have done part of it."))
	case state.err != nil:
		outcome, body = "error", problem(state.err.Error())
	default:
		if body = resultView(state.result, "run", r.id); state.result.Get("isError") == jsonrpc.True {
			outcome = "error"
		}
	}
	return card("Result", h.Span(h.Class("actions"), reveal, badge(outcome), dim(ui.Latency(state.ended.Sub(state.began)))), h.Div(h.Class("body"), body))
}

func progressView(progress jsonrpc.Object) g.Node {
	done, total := progress.Get("progress"), progress.Get("total")
	label := "Waiting for the server"
	if done.IsNumber() {
		label = string(done)
	}
	known := done.IsNumber() && total.IsNumber()
	if known {
		label += " of " + string(total)
	}
	if message := progress.Get("message").Text(); message != "" {
		label += ": " + shorten(message, 1000)
	}
	return g.Group{h.Progress(h.Aria("label", "Progress"), g.If(known, g.Group{h.Value(string(done)), h.Max(string(total))})), h.P(dim(label))}
}

func (q question) fields() []tools.Field { return tools.Fields(q.params.Get("requestedSchema")) }

func questionForm(r *run, q question) g.Node {
	fields, defaults := q.fields(), jsonrpc.EmptyObject.Object()
	for _, f := range fields {
		if f.Default != "" {
			defaults = defaults.With(f.Name, f.Default)
		}
	}
	answer := func(action string) string {
		return link("answer", "run", r.id, "question", string(q.id), "action", action)
	}
	return h.Form(h.Class("question"), key(string(q.id)), h.Aria("label", "Question"),
		h.H3(text(r.request.Server+" asks")), h.P(h.Class("description"), prose(shorten(q.params.Get("message").Text(), 5000))),
		g.Iff(q.params.Get("url") != "", func() g.Node { return addressToOpen(q.params.Get("url").Text()) }),
		formFields(fields, defaults),
		h.Div(h.Class("actions"), button("Accept", answer("accept"), primary), button("Decline", answer("decline"), h.Type("button"))))
}

// addressToOpen shows the whole address, and links only to a web page.
func addressToOpen(address string) g.Node {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return problem("This is no web address, so it is not linked: " + address)
	}
	return h.P(h.Class("note"), h.A(h.Href(parsed.String()), h.Target("_blank"), h.Rel("noreferrer"), text(parsed.String())))
}
