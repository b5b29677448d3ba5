package web

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/tools"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// runningCalls leads back to each call that has not ended, but the one that the screen shows.
func (s *Site) runningCalls(shown string) g.Node {
	running := slices.DeleteFunc(s.runs.latest(), func(r *run) bool { return !r.ended.IsZero() || r.id == shown })
	return h.Ul(h.Class("running"), h.Aria("label", "Running calls"), g.Map(running, func(r *run) g.Node {
		state, verb := " is running", "Show"
		if len(r.questions) > 0 {
			state, verb = " asks a question", "Answer"
		}
		return h.Li(h.Class("banner"), key(r.id), text(r.request.Tool+" of "+r.server+state),
			h.A(h.Class("button"), h.Href(r.address()), text(verb)), button("Cancel", link("cancel", "run", r.id)))
	}))
}

func runView(r *run) g.Node {
	var body g.Group
	outcome, took := "error", ui.Latency(r.ended.Sub(r.began))
	switch fault, _ := errors.AsType[*jsonrpc.Error](r.err); {
	case len(r.questions) > 0:
		outcome, took, body = "running", ui.Age(time.Since(r.began)), g.Group{soon, questionForm(r, r.questions[0])}
	case r.ended.IsZero():
		outcome, took, body = "running", ui.Age(time.Since(r.began)), g.Group{soon, progressView(r.progress)}
	case errors.Is(r.err, context.Canceled):
		outcome, body = "cancelled", g.Group{h.P(dim("You cancelled the call, or closed its page. The server may have done part of it."))}
	case fault != nil:
		body = g.Group{problem(r.err.Error()), h.P(dim("Error code " + decimal(fault.Code))), g.If(fault.Data != "", jsonView(fault.Data))}
	case r.err != nil:
		body = g.Group{problem(r.err.Error())}
	default:
		if body = (g.Group{resultView(r.result, "run", r.id)}); r.result.Get("isError") != jsonrpc.True {
			outcome = "ok"
		}
	}
	return card("Result", h.Span(h.Class("actions"), key(r.id), reveal, badge(outcome), dim(took), g.If(r.ended.IsZero(), button("Cancel", link("cancel", "run", r.id)))),
		h.Div(h.Class("body"), body), h.Details(h.Summary(text("Arguments sent")), jsonView(r.request.Arguments)))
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
	fields, defaults := q.fields(), url.Values{}
	for _, f := range fields {
		writeFields([]tools.Field{f}, jsonrpc.Object{}.With(f.Name, f.Default), defaults)
	}
	answer := func(action string) string {
		return link("answer", "run", r.id, "question", string(q.id), "action", action)
	}
	return h.Form(h.Class("question"), key(r.id, string(q.id)), h.Aria("label", "Question"), takesFocus, h.Data("values", defaults.Encode()),
		h.H3(text(r.server+" asks")), h.P(h.Class("description"), prose(shorten(q.params.Get("message").Text(), 5000))),
		g.Iff(q.params.Get("url") != "", func() g.Node { return addressToOpen(q.params.Get("url").Text()) }),
		formFields(fields),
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
