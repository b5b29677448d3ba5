package router

import (
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Dispatch takes a call, and returns without waiting for anything.
func (r *Router) Dispatch(c *call.Call) {
	if kind, ok := listKind(c.Method); ok {
		for _, rt := range r.seated() {
			rt.instance.Recheck(kind)
		}
	}
	r.dispatch(c)
}

// dispatch runs again for a call that was parked.
func (r *Router) dispatch(c *call.Call) {
	switch c.Method {
	case call.CallTool:
		r.callTool(c)
	case call.GetPrompt:
		r.getPrompt(c)
	case call.ReadResource:
		r.readResource(c)
	case call.Subscribe:
		r.subscribe(c)
	case call.Complete:
		r.complete(c)
	case call.Discover:
		r.describe(c)
	case call.ListTasks:
		r.listTasks(c)
	case call.GetTask, call.TaskResult, call.CancelTask, call.UpdateTask, call.Listen:
		r.forwardToTask(c)
	default:
		if kind, ok := listKind(c.Method); ok {
			r.list(c, kind)
		} else if rt := r.passthroughRoute(); rt != nil {
			rt.forward(c, strings.Clone(c.Method))
		} else {
			c.Finish(call.Fail(jsonrpc.CodeMethodNotFound, "method not found: %s", c.Method))
		}
	}
}

func listKind(method string) (catalog.Kind, bool) {
	for _, kind := range catalog.Kinds {
		if kind.Terms().Method == method {
			return kind, true
		}
	}
	return 0, false
}

func (r *Router) passthroughRoute() *route {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.route(r.options.Passthrough)
}

func (r *Router) list(c *call.Call, kind catalog.Kind) {
	if cursor := c.Params.Get("cursor"); cursor.Text() != "" {
		c.Finish(call.Fail(jsonrpc.CodeInvalidParams, "unknown cursor %s: the list comes in one page", cursor))
		return
	}
	r.mu.Lock()
	hidden := kind == catalog.Tools && r.options.Search && r.merges()
	if !hidden && r.parkUntil(c, r.listReadyAt(kind)) {
		r.mu.Unlock()
		return
	}
	items := searchTools()
	if !hidden {
		items = r.listing(kind, c.Client).json
	}
	r.announced[kind] = r.marks[kind]
	r.mu.Unlock()
	c.Finish(call.Reply{Result: jsonrpc.Object{}.With(kind.Terms().Member, items)})
}

func (r *Router) callTool(c *call.Call) {
	name := c.Params.Get("name").Text()
	if r.merges() && r.callBuiltin(c, name) {
		return
	}
	rt, tool, ok := r.resolve(c, catalog.Tools, name)
	if !ok {
		return
	}
	if r.merges() {
		c.Params = c.Params.With("name", jsonrpc.String(tool))
	}
	// The server that starts for this call may not be the one that was listed.
	c.Admit = func() (call.Reply, bool) { return r.admit(rt.name, tool, c.Client) }
	c.Then(func(reply call.Reply) call.Reply {
		reply.Result = r.adoptTask(c, rt.exposeResult(reply.Result))
		return reply
	})
	rt.forward(c, tool)
}

func (r *Router) getPrompt(c *call.Call) {
	rt, prompt, ok := r.resolve(c, catalog.Prompts, c.Params.Get("name").Text())
	if !ok {
		return
	}
	c.Params = c.Params.With("name", jsonrpc.String(prompt))
	c.Then(func(reply call.Reply) call.Reply {
		reply.Result = rt.exposeResult(reply.Result)
		return reply
	})
	rt.forward(c, call.GetPrompt)
}

func (r *Router) complete(c *call.Call) {
	ref := c.Params.Get("ref").Object()
	var rt *route
	var own string
	var ok bool
	member := "name"
	if ref.Get("type").Text() == "ref/resource" {
		member = "uri"
		rt, own, ok = r.resolveURI(c, ref.Get(member).Text())
	} else {
		rt, own, ok = r.resolve(c, catalog.Prompts, ref.Get(member).Text())
	}
	if !ok {
		return
	}
	c.Params = c.Params.With("ref", ref.With(member, jsonrpc.String(own)).Raw())
	c.Then(func(reply call.Reply) call.Reply {
		// The gateway offers completions for all servers, so one that has none has nothing to suggest.
		if r.merges() && reply.Code() == jsonrpc.CodeMethodNotFound {
			return call.Reply{Result: jsonrpc.Object{}.With("completion", `{"values":[]}`)}
		}
		return reply
	})
	rt.forward(c, call.Complete)
}

// resolve finds the server of a tool or prompt. If it reports false, the call has been parked or answered.
func (r *Router) resolve(c *call.Call, kind catalog.Kind, name string) (rt *route, own string, ok bool) {
	if name == "" {
		c.Finish(call.Fail(jsonrpc.CodeInvalidParams, "%s needs a name", c.Method))
		return nil, "", false
	}
	if !r.merges() {
		return r.resolveOwnName(c, kind, strings.Clone(name))
	}
	r.mu.Lock()
	found, ok := r.listing(kind, c.Client).targets[name]
	rt = r.route(found.server)
	r.mu.Unlock()
	if !ok {
		r.awaitName(c, kind, name)
	}
	return rt, found.key, ok
}

// resolveOwnName leaves it to the passed-through server to say which names it knows.
func (r *Router) resolveOwnName(c *call.Call, kind catalog.Kind, name string) (*route, string, bool) {
	rt := r.passthroughRoute()
	if rt == nil {
		c.Finish(call.Unavailable("no server is named %q", r.options.Passthrough))
		return nil, "", false
	}
	if kind == catalog.Tools {
		if refusal, ok := r.admit(rt.name, name, c.Client); !ok {
			c.Finish(refusal)
			return nil, "", false
		}
	}
	return rt, name, true
}

// admit refuses a tool that the session may not call.
func (r *Router) admit(server, tool string, client *call.Client) (call.Reply, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	rt := r.route(server)
	if rt == nil {
		return call.Unavailable("%s: was removed before the call could run", server), false
	}
	if reason := rt.source.refuses(tool, client); reason != "" {
		return call.Fail(jsonrpc.CodeInvalidParams, "%s: tool %q is withheld: %s", server, tool, reason), false
	}
	return call.Reply{}, true
}

// Usage counts a session's calls to servers.
type Usage struct {
	Calls    int64
	InFlight int
	CallTime time.Duration
}

func (r *Router) count(change func(*Usage)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.usage)
}
