package web

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/tools"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

func (s *Site) tryScreen(gw *gateway, query url.Values) g.Node {
	if len(gw.servers) == 0 {
		return empty(show.NoServers)
	}
	withTools := max(0, slices.IndexFunc(gw.servers, func(s server) bool { return s.Tools > 0 }))
	of, err := gw.find(cmp.Or(query.Get("server"), gw.servers[withTools].Label))
	listed := loaded[[]*pb.Tool]{err: err}
	if err == nil {
		listed = s.tools(of)
	}
	run := s.runs.find(query.Get("run"))
	form := empty("Choose a tool. Its server keeps what your calls leave in it for as long as this page is open.")
	if tool, err := findTool(listed.value, query.Get("tool")); err == nil {
		form = toolForm(of, tool, query)
	} else if query.Has("tool") {
		form = listed.render("Waiting for its tools", func([]*pb.Tool) g.Node { return problem(err.Error()) })
	}
	return h.Div(key("try"), h.Class("split"), pin("server", of.Label),
		h.Div(h.Class("picker"),
			filters("try", query, nil, h.Select(h.Name("server"), h.Aria("label", "Server"), g.If(err != nil, option("", "", true)), g.Map(gw.servers, func(other server) g.Node {
				return option(other.Label, other.Label, other.Label == of.Label)
			}))),
			filters("try", query, []string{"server", "tool", "run", "as"}, searchField(query, "Filter tools")),
			listed.render("Waiting for its tools", func(all []*pb.Tool) g.Node { return toolList(of, all, query) })),
		h.Div(h.Class("halves"), form, g.If(run == nil && query.Has("run"), problem(errNoRun.Error())), g.Iff(run != nil, func() g.Node { return runView(run) })))
}

func findTool(all []*pb.Tool, name string) (*pb.Tool, error) {
	switch at := slices.IndexFunc(all, func(tool *pb.Tool) bool { return tool.Name == name }); {
	case at < 0:
		return nil, fmt.Errorf("the server lists no tool %q", name)
	case all[at].Withheld != "":
		return nil, fmt.Errorf("%q is withheld: %s", name, all[at].Withheld)
	default:
		return all[at], nil
	}
}

func toolList(of server, all []*pb.Tool, query url.Values) g.Node {
	rows, rest := firstRows(slices.DeleteFunc(matchingTools(all, query), func(tool *pb.Tool) bool { return tool.Withheld != "" }))
	if len(rows) == 0 {
		return noTools(of, all)
	}
	return h.Nav(h.Class("list"), h.Aria("label", "Tools"), g.Map(rows, func(tool *pb.Tool) g.Node {
		return rowLink(link("try", "server", of.Label, "tool", tool.Name, "q", query.Get("q")), key(tool.Name), current(tool.Name == query.Get("tool")), whole(tool.Name))
	}), rest)
}

func inputSchema(tool *pb.Tool) jsonrpc.Raw { return jsonrpc.Own(tool.Definition).Get("inputSchema") }

func toolForm(of server, tool *pb.Tool, query url.Values) g.Node {
	fields, as := tools.Fields(inputSchema(tool)), query.Get("as")
	inputs := formFields(fields)
	if as == "json" {
		inputs = h.Textarea(h.Name("json"), h.Aria("label", "Arguments as JSON"), h.Rows("8"), h.SpellCheck("false"), h.Placeholder("{}"))
	} else if len(fields) == 0 {
		inputs = h.P(dim("It takes no arguments."))
	}
	tab := func(label, its string) g.Node {
		return button(label, relink("edit", query, "server", of.Label, "as", its), h.Type("button"), h.Aria("pressed", fmt.Sprint(its == as)))
	}
	return h.Form(h.Class("card"), key(of.Label, tool.Name), h.Data("draft", as), h.Aria("label", "Arguments"),
		h.Header(h.H1(text(tool.Name), dim(" of "+of.Label)), h.Span(h.Class("tabs"), tab("Form", ""), tab("JSON", "json"))),
		h.Div(h.Class("body"),
			g.If(description(tool) != "", h.P(h.Class("description"), prose(shorten(description(tool), 5000)))),
			inputs,
			h.Div(h.Class("actions"), key("call"), button("Call", relink("call", query, "server", of.Label), primary, h.Title("Ctrl+Enter")), dim("in"),
				h.Select(h.Name("folder"), h.Aria("label", "Folder"), g.Map(of.folders, func(dir string) g.Node { return option(dir, ui.Path(dir), false) })))),
		h.Details(h.Summary(text("Schema")), jsonView(inputSchema(tool))))
}
