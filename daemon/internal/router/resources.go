package router

import (
	"maps"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// findURI returns the route of a session's URI, or nil. The lock is held.
func (r *Router) findURI(uri string) (rt *route, own string) {
	switch {
	case !r.merges():
		return r.route(r.options.Passthrough), uri
	case isWebLink(uri):
		return r.route(r.links.server(uri)), uri
	}
	scheme, own := splitURI(uri)
	if at := slices.IndexFunc(r.routes, func(rt *route) bool { return rt.uris.scheme == scheme }); at >= 0 {
		return r.routes[at], own
	}
	return nil, ""
}

// resolveURI finds a resource's server. If it reports false, the call has been answered.
func (r *Router) resolveURI(c *call.Call, uri string) (rt *route, own string, ok bool) {
	if uri == "" {
		c.Finish(call.Fail(jsonrpc.CodeInvalidParams, "%s needs a uri", c.Method))
		return nil, "", false
	}
	r.mu.Lock()
	rt, own = r.findURI(uri)
	r.mu.Unlock()
	if rt == nil {
		fault := jsonrpc.Errorf(mcp.RESOURCE_NOT_FOUND, "resource not found: no server offers %q", uri)
		fault.Data = `{"uri":` + jsonrpc.String(uri) + `}`
		c.Finish(call.Reply{Error: fault.Raw()})
	}
	return rt, own, rt != nil
}

func (r *Router) readResource(c *call.Call) {
	asked := c.Params.Get("uri")
	rt, own, ok := r.resolveURI(c, asked.Text())
	if !ok {
		return
	}
	if r.merges() {
		c.Params = c.Params.With("uri", jsonrpc.String(own))
		// The resource that was asked for comes back under the client's own spelling.
		expose := func(uri jsonrpc.Raw) jsonrpc.Raw {
			if uri.Text() == own {
				return asked
			}
			return rt.exposeLink(uri)
		}
		c.Then(func(reply call.Reply) call.Reply {
			reply.Error = reply.Error.Edit(expose, "data", "uri")
			reply.Result = reply.Result.Edit(eachElement(expose, "uri"), "contents")
			return reply
		})
	}
	rt.forward(c, call.ReadResource)
}

func (r *Router) subscribe(c *call.Call) {
	uri := strings.Clone(c.Params.Get("uri").Text())
	rt, own, ok := r.resolveURI(c, uri)
	if !ok {
		return
	}
	r.mu.Lock()
	_, had := r.subscriptions[uri]
	r.subscriptions[uri] = target{rt.name, own}
	r.mu.Unlock()
	if rt.instance != nil {
		rt.instance.Watch(rt, own)
	}
	c.Params = c.Params.With("uri", jsonrpc.String(own))
	c.Then(func(reply call.Reply) call.Reply {
		if !had && (reply.Error != "" || reply.Cancelled) {
			r.Unsubscribe(uri)
		}
		return reply
	})
	rt.forward(c, call.Subscribe)
}

// Unsubscribe ends a subscription, if there is one.
func (r *Router) Unsubscribe(uri string) {
	r.mu.Lock()
	gone := r.subscriptions[uri]
	delete(r.subscriptions, uri)
	rt, spelledOtherwise := r.route(gone.server), slices.Contains(slices.Collect(maps.Values(r.subscriptions)), gone)
	r.mu.Unlock()
	if rt != nil && rt.instance != nil && !spelledOtherwise {
		rt.instance.Unwatch(rt, gone.key)
	}
}

// Resubscribe restores a subscription that an earlier daemon had confirmed.
func (r *Router) Resubscribe(uri string) {
	r.mu.Lock()
	rt, own := r.findURI(uri)
	if rt != nil {
		r.subscriptions[uri] = target{rt.name, own}
	}
	r.mu.Unlock()
	if rt != nil {
		rt.renew([]target{{rt.name, own}})
	}
}

// renew sets up those of the subscriptions that are this route's.
func (rt *route) renew(subscriptions []target) {
	for _, s := range subscriptions {
		if s.server == rt.name && rt.instance != nil {
			rt.instance.Renew(rt, s.key)
		}
	}
}

// notifyUpdate names the resource as each subscription that covers it does.
func (rt *route) notifyUpdate(params jsonrpc.Object) {
	r, updated := rt.router, params.Get("uri").Text()
	spellings := map[string]bool{}
	r.mu.Lock()
	for uri, s := range r.subscriptions {
		if s.server == rt.name && call.Covers(s.key, updated) {
			spellings[uri+updated[len(s.key):]] = true
		}
	}
	r.mu.Unlock()
	for uri := range spellings {
		r.peer.Notify(call.ResourceUpdated, params.With("uri", jsonrpc.String(uri)))
	}
}
