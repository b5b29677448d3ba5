package web

import (
	"cmp"
	"context"
	"net/url"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/calls"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/toolname"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

func loadCall(id int64) func(context.Context) (*pb.GetCallResponse, error) {
	return withDaemon(func(ctx context.Context, daemon *control.Client) (*pb.GetCallResponse, error) {
		return daemon.GetCall(ctx, &pb.GetCallRequest{Id: id})
	})
}

func (s *Site) callPanel(gw *gateway, query url.Values) g.Node {
	id := number(query, "id")
	whole := fetch(s, source[*pb.GetCallResponse]{key: "call " + decimal(id), maxAge: time.Hour, load: loadCall(id)})
	return h.Aside(h.Class("card panel"), key(decimal(id)), h.Aria("label", "Call"),
		h.Header(takesFocus, h.H2(text("Call "+decimal(id))), h.A(h.Class("button quiet"), h.Href(relink("calls", query, "id", "")), shortcut("Escape"), text("Close"))),
		h.Div(h.Class("body"), whole.render("Reading the call", func(whole *pb.GetCallResponse) g.Node {
			return g.Group{callFields(whole.Call, gw.labelOf(whole.Call)), s.callContents(gw, whole)}
		})))
}

func callFields(c *pb.Call, server string) g.Node {
	return g.Group{
		h.Div(h.Class("title"), h.H3(text(cmp.Or(c.Tool, c.Method))), badge(c.Outcome)),
		g.If(c.Error != "", problem(c.Error)),
		h.Dl(h.Class("fields"),
			field("Server", h.A(h.Href(link("server", "name", server)), text(server))),
			field("Client", text(c.Client), dim(" in "+ui.Path(c.Project))),
			field("Time", text(time.UnixMilli(c.UnixMs).Format("2006-01-02 15:04:05.000"))),
			field("Took", text(latency(c.QueuedUs+c.RunningUs)), dim(" · queued "+latency(c.QueuedUs)+", ran "+latency(c.RunningUs))),
			field("Sizes", text(ui.Bytes(c.RequestBytes)+" in, "+ui.Bytes(c.ResponseBytes)+" out"))),
	}
}

func (s *Site) callContents(gw *gateway, whole *pb.GetCallResponse) g.Node {
	c, server, notKept := whole.Call, gw.labelOf(whole.Call), h.P(dim("Not kept: absent, too large or too old."))
	if !c.Recorded {
		return h.P(h.Class("note"), text("Its arguments and result were not kept. For later calls, turn on “Record calls” for "),
			h.A(h.Href(link("server", "name", server)), text(server)), text("."))
	}
	arguments, result, again := notKept, notKept, button("Run again", link("replay", "call", decimal(c.Id), "server", server), h.Data("confirm", "Run "+ui.Escape(c.Tool+" of "+server)+" again, with the same arguments?"))
	if len(whole.Arguments) > 0 {
		arguments = jsonView(jsonrpc.Own(whole.Arguments))
	}
	if len(whole.Result) > 0 {
		result = resultView(jsonrpc.Own(whole.Result), "call", decimal(c.Id))
	}
	if _, err := calls.Replay(whole); err != nil {
		again = dim(err.Error())
	}
	return g.Group{
		h.Div(h.Class("actions"), g.Iff(c.Tool != "" && len(whole.Arguments) > 0, func() g.Node { return copyButton("Copy as mcpctl call", s.commandLine(gw, whole)) }), again),
		h.H4(text("Arguments")), arguments, h.H4(text("Result")), result,
	}
}

// commandLine repeats a call in a POSIX shell, in the call's project.
func (s *Site) commandLine(gw *gateway, whole *pb.GetCallResponse) string {
	c := whole.Call
	verb, name := "call", gw.labelOf(c)+toolname.Separator+c.Tool
	if c.ConfigFile != "" {
		verb += " --config " + ui.ShellWord(c.ConfigFile)
	}
	// Only the daemon knows the name of a tool whose own is long or has odd characters.
	if of, err := gw.find(gw.labelOf(c)); err == nil && !c.Wrapped {
		for _, tool := range s.tools(of).value {
			if tool.Name == c.Tool {
				name = cmp.Or(tool.ExposedName, name)
			}
		}
	}
	return "cd " + ui.ShellWord(c.Project) + " && " + ui.Command(verb, name, string(whole.Arguments))
}
