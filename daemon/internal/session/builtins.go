package session

import (
	"context"

	"github.com/mcpmux/mcpmux/daemon/internal/builtin"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// callBuiltin reports whether the request is for one of the gateway's own tools, and then runs it.
func (s *Session) callBuiltin(x *request) bool {
	switch name := x.params.Get("name").Text(); {
	case name == builtin.Status:
		// With no patience this only takes up what the servers have yet to tell.
		s.await(x, nil, func(b *server.Binding, done func()) { b.AwaitHandshake(0, done) }, func() { x.finish(s.gatewayStatus(x.client)) })
	case name == builtin.Search && s.Options.Search:
		s.search(x)
	case name == builtin.Relay && s.Options.Search:
		s.relay(x)
	case name == builtin.Tenant && s.plan.Tenant != nil:
		block := *s.plan.Tenant
		x.inBackground(func(ctx context.Context) call.Reply { return builtin.RunTenant(ctx, block) })
	default:
		return false
	}
	return true
}

// inBackground is for work that would hold up the loop.
func (x *request) inBackground(work func(context.Context) call.Reply) {
	ctx, cancel := context.WithCancel(context.Background())
	x.stop = cancel
	go func() {
		defer cancel()
		reply := work(ctx)
		x.session.loop.Do(func() { x.finish(reply) })
	}()
}

func (s *Session) gatewayStatus(client *call.Client) call.Reply {
	servers := make([]builtin.ServerStatus, len(s.routes))
	for n, rt := range s.routes {
		report := rt.snapshot.Report(client.Tasks)
		servers[n] = builtin.ServerStatus{
			Name: rt.name, Ready: report.State == instance.Ready, State: string(report.State), Mode: string(report.Entry.Mode),
			Tools: report.Tools, Resources: report.Resources, Prompts: report.Prompts, LastError: report.LastError, Warnings: report.AllWarnings,
		}
	}
	return builtin.StatusResult(servers, s.plan.Problems)
}

func (s *Session) search(x *request) {
	query, limit, err := builtin.SearchRequest(x.params.Get("arguments"))
	if err != nil {
		x.finish(builtin.Failure("%v", err))
		return
	}
	s.awaitList(x, catalog.Tools, func() {
		tools := s.viewFor(x.client).List(catalog.Tools)
		// The first search builds the index.
		x.inBackground(func(context.Context) call.Reply {
			var found []jsonrpc.Raw
			for _, n := range tools.Index().Search(query, limit) {
				found = append(found, tools.Items[n].JSON)
			}
			return builtin.SearchResult(found)
		})
	})
}

// relay turns the call into a call of the named tool, so that all else about it stays.
func (s *Session) relay(x *request) {
	inner := x.params.Get("arguments").Object()
	name, arguments := inner.Get("name"), inner.Get("arguments")
	if arguments == "" || arguments == jsonrpc.Null {
		arguments = jsonrpc.EmptyObject
	}
	params := x.params.With("name", name).With("arguments", arguments)
	switch {
	case name.Text() == "" || name.Text() == builtin.Relay:
		x.finish(builtin.Failure("name must be the name of a tool that %s found", builtin.Search))
	case !arguments.IsObject():
		x.finish(builtin.Failure("arguments must be an object"))
	case builtin.Definitions[name.Text()] != "":
		x.params = params
		s.dispatch(x)
	default:
		s.forwardByName(x, catalog.Tools, params)
	}
}
