package router

import (
	"github.com/mcpmux/mcpmux/daemon/internal/builtin"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func searchTools() jsonrpc.Raw {
	return jsonrpc.Array([]jsonrpc.Raw{
		builtin.Definitions[builtin.Status], builtin.Definitions[builtin.Search], builtin.Definitions[builtin.Relay],
	})
}

// callBuiltin reports whether the name is one of the gateway's own tools, and then runs it.
func (r *Router) callBuiltin(c *call.Call, name string) bool {
	switch {
	case name == builtin.Status:
		c.Finish(r.gatewayStatus(c.Client))
	case name == builtin.Search && r.options.Search:
		r.search(c)
	case name == builtin.Relay && r.options.Search:
		r.relay(c)
	case name == builtin.Tenant:
		r.mu.Lock()
		block := r.plan.Tenant
		r.mu.Unlock()
		if block == nil {
			return false
		}
		builtin.RunTenant(c, *block)
	default:
		return false
	}
	return true
}

func (r *Router) gatewayStatus(client *call.Client) call.Reply {
	reports, problems := r.reports(client)
	servers := make([]builtin.ServerStatus, len(reports))
	for n, report := range reports {
		servers[n] = builtin.ServerStatus{
			Name: report.Name, Ready: report.Ready(), State: string(report.State), Mode: string(report.Mode),
			Tools: report.Tools, Resources: report.Resources, Prompts: report.Prompts,
			LastError: report.LastError, Warnings: report.Warnings,
		}
	}
	return builtin.StatusResult(servers, problems)
}

func (r *Router) search(c *call.Call) {
	query, limit, err := builtin.SearchRequest(c.Params.Get("arguments"))
	if err != nil {
		c.Finish(builtin.Failure("%v", err))
		return
	}
	r.mu.Lock()
	if r.parkUntil(c, r.listReadyAt(catalog.Tools)) {
		r.mu.Unlock()
		return
	}
	tools := r.listing(catalog.Tools, c.Client)
	r.mu.Unlock()
	// The first search builds the index, and this may be a goroutine that other sessions wait for.
	go func() {
		var found []jsonrpc.Raw
		for _, n := range tools.index().Search(query, limit) {
			found = append(found, tools.entries[n].json)
		}
		c.Finish(builtin.SearchResult(found))
	}()
}

// relay turns the call into a call of the named tool, so that all else about it stays.
func (r *Router) relay(c *call.Call) {
	inner := c.Params.Get("arguments").Object()
	name, arguments := inner.Get("name"), inner.Get("arguments")
	if arguments == "" || arguments == jsonrpc.Null {
		arguments = jsonrpc.EmptyObject
	}
	switch {
	case name.Text() == "" || name.Text() == builtin.Relay:
		c.Finish(builtin.Failure("name must be the name of a tool that %s found", builtin.Search))
	case !arguments.IsObject():
		c.Finish(builtin.Failure("arguments must be an object"))
	default:
		c.Params = c.Params.With("name", name).With("arguments", arguments)
		r.callTool(c)
	}
}
