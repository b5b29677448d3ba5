// Package tools has the commands that list and call tools.
package tools

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// bytesPerToken is the usual rule of thumb; each model's tokenizer differs.
const bytesPerToken = 4

// serverTools is one server in the output of tools. Its JSON is a stable interface.
type serverTools struct {
	Name            string         `json:"name"`
	State           string         `json:"state"`
	LastError       string         `json:"lastError"`
	Bytes           int64          `json:"bytes"`
	EstimatedTokens int64          `json:"estimatedTokens"`
	Tools           []offeredTool  `json:"tools"`
	Withheld        []withheldTool `json:"withheld"`
}

type offeredTool struct {
	Name       string      `json:"name"`
	OwnName    string      `json:"ownName"`
	Bytes      int64       `json:"bytes"`
	Definition jsonrpc.Raw `json:"definition"`
}

type withheldTool struct {
	OwnName string `json:"ownName"`
	Reason  string `json:"reason"`
}

// ListCommand returns mcpctl tools.
func ListCommand() *cobra.Command {
	var configFile, query string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "tools [SERVER]",
		Short: "List the tools, and what they cost in context",
		Long: `List the tools that a client started in this folder would get, those withheld
from it, and the size of each server's definitions. With a server's name, show
each tool's arguments too. It starts the daemon if none runs, and a server whose
tools are not known yet.`,
		Example: `  mcpctl tools files
  mcpctl tools --search 'take a screenshot'`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: complete.Server,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("search") && strings.TrimSpace(query) == "" {
				return cli.UsageErrorf("--search needs the words to look for")
			}
			c := cli.Console(cmd)
			stop := c.Spin("Waiting for the servers' tools")
			defer stop()
			daemon, caller, err := control.ConnectAs(cmd.Context(), configFile)
			if err != nil {
				return err
			}
			defer daemon.Close()
			listed, err := daemon.ListTools(cmd.Context(), &pb.ListToolsRequest{Caller: caller, Server: strings.Join(args, ""), Wrapped: true, Imported: true, Query: query})
			if err == nil && len(listed.Servers) == 0 {
				err = control.ConfigFault(cmd.Context(), daemon, caller)
			}
			if err != nil {
				return err
			}
			stop()
			servers := groupTools(listed)
			switch {
			case asJSON:
				err = c.Out.JSON(struct {
					Servers []serverTools `json:"servers"`
				}{servers})
			case query != "":
				err = printFound(c, listed, query)
			default:
				printTools(c.Out, servers, len(args) == 1)
			}
			if err == nil && len(args) == 1 && query == "" && slices.ContainsFunc(servers, serverTools.unavailable) {
				return cli.ErrReported
			}
			return err
		},
	}
	cli.ConfigFlag(cmd, &configFile)
	cmd.Flags().StringVar(&query, "search", "", "show the tools that fit these `WORDS` best")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with the whole definitions")
	return cmd
}

// printFound shows each tool with its arguments, the best first, and names the servers that could not be searched.
func printFound(c *ui.Console, listed *pb.ListToolsResponse, query string) error {
	for _, tool := range listed.Tools {
		for _, s := range groupTools(&pb.ListToolsResponse{Servers: listed.Servers, Tools: []*pb.Tool{tool}}) {
			for _, found := range s.Tools {
				printTool(c.Out, found, found.description(s.Name))
			}
		}
	}
	for _, s := range groupTools(listed) {
		if s.unavailable() && s.State != control.StateReady {
			c.Warnf("%s was not searched: %s", s.Name, control.WithoutName(s.Name, s.LastError))
		}
	}
	if len(listed.Tools) == 0 {
		return fmt.Errorf("no tool fits %q; mcpctl tools lists them all", query)
	}
	return nil
}

func (t offeredTool) description(server string) string {
	return strings.TrimSpace(strings.TrimPrefix(t.Definition.Get("description").Text(), "["+server+"]"))
}

func (s serverTools) unavailable() bool { return len(s.Tools) == 0 && s.LastError != "" }

func groupTools(listed *pb.ListToolsResponse) []serverTools {
	byServer := map[string][]*pb.Tool{}
	for _, tool := range listed.GetTools() {
		id := cmp.Or(tool.ServerId, tool.Server)
		byServer[id] = append(byServer[id], tool)
	}
	var servers []serverTools
	for _, server := range listed.GetServers() {
		s := serverTools{Name: control.ID(server), State: server.State, LastError: server.LastError}
		for _, tool := range byServer[s.Name] {
			if tool.Withheld != "" {
				s.Withheld = append(s.Withheld, withheldTool{tool.Name, tool.Withheld})
				continue
			}
			name, size := tool.ExposedName, int64(len(tool.Definition))
			if server.Wrapped || s.Name != server.Name {
				name = shownName(s.Name, tool.Name)
			}
			s.Tools, s.Bytes = append(s.Tools, offeredTool{name, tool.Name, size, jsonrpc.Own(tool.Definition)}), s.Bytes+size
		}
		s.EstimatedTokens = EstimateTokens(s.Bytes)
		servers = append(servers, s)
	}
	return servers
}

// EstimateTokens guesses what JSON of that size costs in a model's context.
func EstimateTokens(bytes int64) int64 { return (bytes + bytesPerToken - 1) / bytesPerToken }

func printTools(out *ui.Printer, servers []serverTools, detailed bool) {
	if len(servers) == 0 {
		out.Printf("%s\n", show.NoServers)
		return
	}
	list, costs := ui.NewTable("TOOL", "SIZE>", "DESCRIPTION"), ui.NewTable("SERVER", "STATE", "TOOLS>", "WITHHELD>", "SIZE>", "TOKENS>")
	list.CutLastFirst = true
	var tools, withheld int
	var bytes int64
	var notes []show.Note
	for _, s := range servers {
		for _, tool := range s.Tools {
			description := tool.description(s.Name)
			if detailed {
				printTool(out, tool, description)
			}
			summary, _, _ := strings.Cut(description, "\n")
			list.Row(ui.Plain(tool.Name), ui.Plain(ui.Bytes(tool.Bytes)), ui.Plain(strings.TrimSpace(summary)))
		}
		costs.Row(costRow(ui.Plain(s.Name), show.State(s.State), len(s.Tools), len(s.Withheld), s.Bytes)...)
		tools, withheld, bytes = tools+len(s.Tools), withheld+len(s.Withheld), bytes+s.Bytes
		notes = append(notes, s.notes()...)
	}
	if tools > 0 && !detailed {
		out.Table(list)
		out.Printf("\n")
	}
	if len(servers) > 1 {
		costs.Row(costRow(ui.Bold("total"), ui.Text{}, tools, withheld, bytes)...)
	}
	out.Table(costs)
	out.Printf("%s\n", ui.Dim("Tokens are an estimate, at one for every four bytes."))
	show.Notes(out, notes)
}

func costRow(name, state ui.Text, tools, withheld int, bytes int64) []ui.Text {
	return []ui.Text{name, state, ui.Plainf("%d", tools), ui.Plainf("%d", withheld), ui.Plain(ui.Bytes(bytes)), ui.Plainf("~%d", EstimateTokens(bytes))}
}

// notes says why the server is unavailable, and names its withheld tools by reason.
func (s serverTools) notes() []show.Note {
	var notes []show.Note
	if s.State != control.StateReady && s.LastError != "" {
		notes = append(notes, show.Note{About: s.Name, Fault: true, Text: control.WithoutName(s.Name, s.LastError)})
	}
	var reasons []string
	names := map[string][]string{}
	for _, tool := range s.Withheld {
		if names[tool.Reason] == nil {
			reasons = append(reasons, tool.Reason)
		}
		names[tool.Reason] = append(names[tool.Reason], ui.Escape(cmp.Or(tool.OwnName, "a tool")))
	}
	for _, reason := range reasons {
		notes = append(notes, show.Note{About: s.Name, Text: "withheld " + strings.Join(names[reason], ", ") + ": " + reason})
	}
	return notes
}

func printTool(out *ui.Printer, tool offeredTool, description string) {
	out.Printf("%s  %s\n", ui.Bold(tool.Name), ui.Dim(ui.Bytes(tool.Bytes)))
	if description != "" {
		out.Hanging(ui.Plain("  "), ui.Lines(description))
	}
	for _, f := range Fields(tool.Definition.Get("inputSchema")) {
		about := strings.Join(strings.Fields(f.Description), " ")
		out.Hanging(ui.Plain("  - "), ui.Plain(strings.TrimSpace(f.Name+" ("+f.Traits()+") "+about)))
	}
	out.Printf("\n")
}
