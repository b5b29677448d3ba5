package gateway

import (
	"cmp"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/record"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/toolname"
)

// observe is told of every call that ends.
func (g *Gateway) observe(c server.Ended) {
	method, tool := strings.Clone(c.Method), toolOf(c)
	g.history.Add(events.Event{
		Kind: events.Call, Server: c.Server, Session: c.Origin.SessionID,
		Detail: cmp.Or(tool, method), Duration: c.Done.Sub(c.Queued), Outcome: string(c.Outcome),
	})
	if g.options.Record != nil {
		ended := recordOf(c, method, tool)
		if c.Outcome == call.Failed {
			ended.Explain = g.explainer(c.Launch)
		}
		g.options.Record.Add(ended)
		g.memory.Used(c.Server, c.PID, c.Done)
	}
}

// toolOf takes the client's word for a tool that no server lists, up to a length.
func toolOf(c server.Ended) string {
	if c.Method != call.CallTool || !c.Unlisted {
		return c.Tool
	}
	const longest = 256
	name := strings.TrimPrefix(c.Params.Get("name").Text(), toolname.Safe(c.Server)+toolname.Separator)
	return strings.Clone(name[:min(len(name), longest)])
}

func recordOf(c server.Ended, method, tool string) record.Ended {
	sent := c.Sent
	if sent.IsZero() {
		sent = c.Done
	}
	ended := record.Ended{Secrets: c.Secrets, Call: record.Call{
		Arrived: c.Queued, Session: c.Origin.SessionID, Client: c.Client.Info.Get("name").Text(),
		Project: c.Origin.Project, ConfigFile: c.Origin.ConfigFile, Wrapped: c.Origin.Wrapped,
		Server: c.Server, Method: method, Tool: tool, Queued: sent.Sub(c.Queued), Running: c.Done.Sub(sent),
		RequestBytes: c.Params.Size(), ResponseBytes: len(c.Reply.Error), Outcome: string(c.Outcome), Recorded: c.Policy.RecordCalls,
	}}
	if c.Reply.Result.Exists() {
		ended.ResponseBytes = c.Reply.Result.Size()
	}
	if ended.Reply = c.Reply.Error; c.Reply.Result.Exists() && (ended.Recorded || c.Outcome == call.Failed) {
		ended.Reply = c.Reply.Result.Raw()
	}
	switch {
	case ended.Recorded && method == call.CallTool:
		ended.Arguments = cmp.Or(c.Params.Get("arguments"), jsonrpc.EmptyObject)
	case ended.Recorded && c.Params.Exists():
		ended.Arguments = c.Params.Without("_meta").Raw()
	}
	return ended
}
