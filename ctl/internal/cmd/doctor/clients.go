package doctor

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// clientLimit is what a client is known to take; 0 is no known limit.
type clientLimit struct {
	client *clients.Client
	// word is part of the name that the client gives in its handshake, in lower case.
	word  string
	tools int
	// nameLength counts the client's own prefix: the name of the shim's entry, and prefixLength more.
	nameLength, prefixLength int
}

var clientLimits = []clientLimit{
	{client: clients.Cursor, word: "cursor", nameLength: 60, prefixLength: len(":")},
	{client: clients.Windsurf, word: "windsurf", tools: 100},
	{client: clients.VSCode, word: "visual studio code", tools: 128},
	{client: clients.Gemini, word: "gemini", nameLength: 63, prefixLength: len("mcp__")},
	{client: clients.ClaudeCode, word: "claude-code", nameLength: 128, prefixLength: len("mcp____")},
}

func (e *examination) checkClients(ctx context.Context) {
	machine, err := clients.Here()
	if err != nil {
		e.fail("clients", err.Error(), "")
		return
	}
	entries := map[*clients.Client]clients.Shim{}
	anyEntry := false
	scopes, moves := machine.Scopes(), e.planImport(ctx, machine)
	for _, scope := range scopes {
		if scope.Project != "" && !scope.Current {
			continue
		}
		client, file := scope.Client, ui.Path(scope.File)
		if scope.Err != nil {
			e.fail("clients", fmt.Sprintf("%s: %v", client.Name, scope.Err), "correct the file")
		} else if fault := scope.Misplaced(); fault != "" {
			e.warn("clients", file+" "+fault, "put the servers under that key")
		}
		for _, shim := range scope.Shims() {
			anyEntry = true
			if !shim.Found() {
				e.fail("clients", fmt.Sprintf("%s: the entry %s in %s starts %s, which is missing", client.Name, shim.Name, file, shim.Command), missingShimRemedy(shim, moves))
				continue
			}
			e.ok("clients", client.Name+" uses mcpmux ("+file+")")
			if shim.Gateway() {
				entries[client] = shim
				e.checkRules(machine, scopes, shim)
			}
		}
	}
	e.adviseImport(moves)
	if !anyEntry && len(moves) == 0 && len(e.status.GetSessions()) == 0 {
		e.warn("clients", "no known client is set up to use mcpmux", "mcpctl connect CLIENT")
	}
	offered := sync.OnceValue(func() []*pb.Tool { return e.listTools(ctx) })
	for _, limit := range clientLimits {
		e.checkLimit(limit, entries[limit.client], offered)
	}
}

// listTools acts as a new session, which retries a failed server, so it must follow the status.
func (e *examination) listTools(ctx context.Context) []*pb.Tool {
	if e.status == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, control.AnswerTimeout)
	defer cancel()
	var listed *pb.ListToolsResponse
	daemon, err := control.Dial(ctx)
	if err == nil {
		defer daemon.Close()
		listed, err = daemon.ListTools(ctx, &pb.ListToolsRequest{Caller: e.caller})
	}
	if err != nil {
		e.warn("limits", "not checked: "+err.Error(), "")
	}
	return listed.GetTools()
}

// checkLimit looks at the client's open sessions or, if it has none, at what its entry would get here.
func (e *examination) checkLimit(limit clientLimit, entry clients.Shim, offered func() []*pb.Tool) {
	tools, longest := 0, ""
	note := func(count int, name string) {
		if tools = max(tools, count); len(name) > len(longest) {
			longest = name
		}
	}
	for _, s := range e.status.GetSessions() {
		if strings.Contains(strings.ToLower(s.ClientName), limit.word) {
			note(int(s.Tools), s.LongestToolName)
		}
	}
	if tools == 0 && entry.Entry != nil && len(entry.Args) == 0 {
		tools = 1 // gateway_status
		for _, tool := range offered() {
			if tool.Withheld == "" {
				note(tools+1, tool.ExposedName)
			}
		}
	}
	if limit.tools > 0 && tools > limit.tools {
		e.warn("limits", fmt.Sprintf("%s takes %d tools, and is offered %d", limit.client.Name, limit.tools, tools),
			"hide some with excludeTools, or add --search or --only to the args of its mcpmux entry")
	}
	name := clients.ShimName
	if entry.Entry != nil {
		name = entry.Name
	}
	if room := limit.nameLength - limit.prefixLength - len(name); limit.nameLength > 0 && len(longest) > max(room, 0) {
		e.warn("limits", fmt.Sprintf("%s has room for tool names of %d characters, and %s has %d", limit.client.Name, room, longest, len(longest)),
			fmt.Sprintf(`set "maxNameLength": %d in the config`, room))
	}
}
