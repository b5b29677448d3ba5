package session

import (
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/view"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// dispatch takes a request that is the same in both eras.
func (s *Session) dispatch(x *request) {
	switch x.method {
	case call.CallTool:
		if !s.merges() || !s.callBuiltin(x) {
			s.forwardByName(x, catalog.Tools, x.params)
		}
	case call.GetPrompt:
		s.forwardByName(x, catalog.Prompts, x.params)
	case call.PollEvents, call.StreamEvents, call.SubscribeEvents, call.UnsubscribeEvents:
		s.forwardByName(x, catalog.Events, x.params)
	case call.ReadResource, call.GetSkill, call.ReadDirectory:
		if rt, own := s.resolveURI(x, x.params.Get("uri").Text()); rt != nil {
			x.forward(rt, &call.Call{Params: renamed(x.params, "uri", own)})
		}
	case call.Subscribe:
		s.subscribe(x)
	case call.Complete:
		s.complete(x)
	case call.ListTasks:
		s.listTasks(x)
	case call.GetTask, call.TaskResult, call.CancelTask, call.UpdateTask, call.Listen:
		s.forwardToTask(x)
	default:
		if kind, isList := catalog.KindOf(x.method); isList && !s.leavesListToServer(x, kind) {
			s.list(x, kind)
		} else if !s.merges() && len(s.routes) > 0 {
			x.forward(s.routes[0], &call.Call{Params: x.params})
		} else {
			x.refuse(jsonrpc.CodeMethodNotFound, "method not found: %s", x.method)
		}
	}
}

// resolve finds the server of a tool or prompt. A passed-through server is left to say which names it knows.
func (s *Session) resolve(x *request, kind catalog.Kind, name string) (rt *route, own string, listed bool) {
	if !s.merges() && len(s.routes) > 0 {
		return s.routes[0], strings.Clone(name), true
	}
	v := s.viewFor(x.client)
	target, listed := v.List(kind).Targets[name]
	if !listed {
		target.Server = v.LikelyServer(name)
	}
	return s.route(target.Server), target.Key, listed
}

func (s *Session) forwardByName(x *request, kind catalog.Kind, params jsonrpc.Object) {
	name := params.Get("name").Text()
	rt, own, listed := s.resolve(x, kind, name)
	switch {
	case name == "":
		x.refuse(jsonrpc.CodeInvalidParams, "%s needs a name", x.method)
	case rt == nil:
		refusal := call.Fail(kind.NotFound(), "unknown %s %q", kind.Noun(), name)
		s.registry.Refused(&call.Call{Method: x.method, Params: params, Client: x.client, Record: call.Record{Origin: &s.origin}, Unlisted: true}, refusal)
		x.end(refusal)
	case !listed:
		x.forward(rt, &call.Call{Params: params, Unlisted: true})
	case kind == catalog.Tools:
		x.forward(rt, &call.Call{Params: renamed(params, "name", own), Record: call.Record{Tool: own}})
	default:
		x.forward(rt, &call.Call{Params: renamed(params, "name", own)})
	}
}

// renamed puts the server's own name in place of the client's, and in place of any repeat of that member.
func renamed(params jsonrpc.Object, member, own string) jsonrpc.Object {
	return params.With(member, jsonrpc.String(own))
}

// resolveURI finds a resource's server. If it finds none, the request has been answered.
func (s *Session) resolveURI(x *request, uri string) (rt *route, own string) {
	if uri == "" {
		x.refuse(jsonrpc.CodeInvalidParams, "%s needs a uri", x.method)
		return nil, ""
	}
	if rt, own = s.findURI(uri); rt == nil {
		fault := jsonrpc.Errorf(mcp.RESOURCE_NOT_FOUND, "resource not found: no server offers %q", uri)
		if _, exposed := s.viewFor(s.client).SkillSources(uri); len(exposed) > 1 {
			fault = jsonrpc.Errorf(mcp.RESOURCE_NOT_FOUND, "several servers offer %q; ask for one of %q", uri, exposed)
		}
		fault.Data = `{"uri":` + jsonrpc.String(uri) + `}`
		x.finish(call.Reply{Error: fault.Raw()})
	}
	return rt, own
}

func (s *Session) findURI(uri string) (rt *route, own string) {
	if s.merges() && view.IsWebLink(uri) {
		return s.route(s.links.Server(uri)), uri
	}
	target, _ := s.viewFor(s.client).FindURI(uri)
	return s.route(target.Server), target.Key
}

func (s *Session) complete(x *request) {
	ref := x.params.Get("ref").Object()
	forward := func(rt *route, member, own string) {
		x.forward(rt, &call.Call{Params: x.params.With("ref", renamed(ref, member, own).Raw())})
	}
	if ref.Get("type").Text() == "ref/resource" {
		if rt, own := s.resolveURI(x, ref.Get("uri").Text()); rt != nil {
			forward(rt, "uri", own)
		}
		return
	}
	name := ref.Get("name").Text()
	if rt, own, listed := s.resolve(x, catalog.Prompts, name); listed {
		forward(rt, "name", own)
		return
	}
	s.awaitList(x, catalog.Prompts, func() {
		if rt, own, listed := s.resolve(x, catalog.Prompts, name); listed {
			forward(rt, "name", own)
		} else {
			x.refuse(jsonrpc.CodeInvalidParams, "unknown prompt %q", name)
		}
	})
}

// forward puts a call in its server's queue.
func (x *request) forward(rt *route, c *call.Call) {
	s := x.session
	c.Method, c.Client, c.Origin = x.method, x.client, &s.origin
	x.call, x.route, x.binding, s.byCall[c] = c, rt, rt.binding, x
	s.ensureRoots(x)
	rt.binding.Call(c)
}

// Reply implements call.Peer. It is the way back of every call.
func (rt *route) Reply(c *call.Call, r call.Reply) {
	s := rt.session
	s.loop.Do(func() {
		x := s.byCall[c]
		delete(s.byCall, c)
		s.counts.Add(c.Record)
		if c.Sent.IsZero() && r.Error != "" {
			s.showFailure(false)
		}
		r = rt.expose(x, c, r)
		if c.Method == call.CallTool && rt.stake.State() != rt.stake.saved {
			s.saveState("")
		}
		x.finish(r)
	})
}

// expose puts a reply in the session's own terms.
func (rt *route) expose(x *request, c *call.Call, r call.Reply) call.Reply {
	s, uris := rt.session, rt.rewriter()
	switch {
	case c.Method == call.CallTool:
		r.Result = rt.adoptTask(c, uris.Result(r.Result))
	case c.Method == call.GetPrompt:
		r.Result = uris.Result(r.Result)
	case c.Method == call.ReadResource:
		r.Result, r.Error = uris.Contents(r.Result, r.Error, x.params.Get("uri"), c.Params.Get("uri").Text())
	case c.Method == call.PollEvents:
		r.Result = view.Occurrences(r.Result, c.Params.Get("name"), x.params.Get("name"))
	case (c.Method == call.GetSkill || c.Method == call.ReadDirectory) && c.Params.Get("uri").Text() != x.params.Get("uri").Text():
		r.Result = uris.Files(r.Result)
	case c.Method == call.Subscribe:
		s.subscribeEnded(x, r)
	case c.Method == call.Complete && s.merges() && r.Code() == jsonrpc.CodeMethodNotFound:
		// The gateway declares completions for all servers, so one that has none has nothing to suggest.
		return call.Reply{Result: jsonrpc.Object{}.With("completion", `{"values":[]}`)}
	case call.IsAboutTask(c.Method, c.Params):
		r.Result = rt.exposeTaskIDs(rt.exposeTaskResult(uris.Result(r.Result)))
	}
	return r
}

func (rt *route) rewriter() view.Rewriter {
	return view.Rewriter{URIs: rt.uris, Server: rt.name, Links: &rt.session.links}
}
