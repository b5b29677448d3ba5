package router

import (
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// A server may be added at any time, so the gateway offers everything from the start.
const mergedCapabilities jsonrpc.Raw = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"subscribe":true,"listChanged":true},"logging":{},"completions":{}}`

// describe answers either handshake with capabilities, serverInfo and instructions.
func (r *Router) describe(c *call.Call) {
	r.mu.Lock()
	if r.parkUntil(c, r.awaitedUntil(handshakeWait)) {
		r.mu.Unlock()
		return
	}
	routes, sources, problems := r.routes, r.sources(), r.plan.Problems
	if !r.described {
		// The client has yet to list anything.
		r.described, r.announced = true, r.marks
	}
	r.mu.Unlock()

	info, capabilities := call.Gateway(), merge(sources, c.Client)
	var instructions string
	if !r.merges() && len(sources) == 1 && sources[0].catalog != nil {
		own := sources[0].catalog
		capabilities, instructions = ownCapabilities(own, c.Client), sources[0].instructions()
		if own.Info.IsObject() {
			info = own.Info
		}
	} else {
		instructions = mergeInstructions(r.preamble(sources), notices(routes, sources, problems), sources)
	}
	result := jsonrpc.Object{}.With("capabilities", capabilities).With("serverInfo", info)
	if instructions != "" {
		result = result.With("instructions", jsonrpc.String(instructions))
	}
	c.Finish(call.Reply{Result: result})
}

func merge(sources []source, client *call.Client) jsonrpc.Raw {
	capabilities := mergedCapabilities.Object()
	var extensions jsonrpc.Object
	for _, src := range sources {
		if src.catalog == nil {
			continue
		}
		if apps := src.catalog.Capabilities.Get("extensions", call.AppsExtension); apps != "" {
			extensions = extensions.With(call.AppsExtension, apps)
		}
		switch {
		case src.catalog.Tasks != client.Tasks:
		case client.Tasks == call.CoreTasks:
			capabilities = capabilities.With("tasks", `{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`)
		case client.Tasks == call.ExtensionTasks:
			extensions = extensions.With(call.TasksExtension, jsonrpc.EmptyObject)
		}
	}
	return capabilities.With("extensions", extensions.Raw()).Raw()
}

// ownCapabilities are a passed-through server's. Its lists can change with a restart even if it says that they never do.
func ownCapabilities(own *catalog.Catalog, client *call.Client) jsonrpc.Raw {
	capabilities := own.Capabilities.Object()
	if !capabilities.IsObject() {
		return jsonrpc.EmptyObject
	}
	for _, kind := range catalog.Kinds {
		capabilities = capabilities.Edit(func(list jsonrpc.Raw) jsonrpc.Raw {
			return list.Object().With("listChanged", jsonrpc.True).Raw()
		}, kind.Terms().Capability)
	}
	if own.Tasks != client.Tasks {
		capabilities = capabilities.Without("tasks").Edit(func(extensions jsonrpc.Raw) jsonrpc.Raw {
			return extensions.Object().Without(call.TasksExtension).Raw()
		}, "extensions")
	}
	return capabilities.Raw()
}

// notices say what is wrong, and which command mends it.
func notices(routes []*route, sources []source, problems []string) []string {
	all := slices.Clone(problems)
	for n, src := range sources {
		if routes[n].instance != nil && routes[n].instance.Offer().State == instance.Ready && len(src.unapproved) == 0 {
			continue
		}
		name := src.server.Name
		if trouble := src.report(routes[n].instance, anyClient).trouble(); trouble != "" && !src.server.Disabled {
			all = append(all, name+" is unavailable: "+trouble)
		} else if len(src.unapproved) > 0 {
			all = append(all, name+" has changed since it was pinned; what changed is withheld until mcpctl approve "+name)
		}
	}
	return all
}
