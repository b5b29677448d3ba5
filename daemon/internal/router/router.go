// Package router is one session's view of its servers: it names and filters what
// they offer, merges their lists, and sends each call to the right instance. It
// does not know the client's protocol era.
package router

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/pool"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Shared is what all routers of a daemon have in common.
type Shared struct {
	Pool    *pool.Pool
	Pins    *pins.Store
	History *events.History

	listings listingCache
}

// Options say what a session is to see.
type Options struct {
	Facts plan.Session
	// Passthrough names the one server to serve under its own names.
	Passthrough string
	// Search hides the tools behind search_tools and call_tool.
	Search bool
}

// Router serves one session. Its methods may be called concurrently.
type Router struct {
	shared  *Shared
	options Options
	peer    call.Peer
	claim   *pool.Claim

	// No instance is given an order while mu is held: it would call back.
	mu     sync.Mutex
	plan   plan.Plan
	routes []*route // by name
	client *call.Client
	// marks tell one state of each list from another; announced are those that the client knows of.
	marks, announced  [len(catalog.Kinds)]uint64
	listings          [len(catalog.Kinds)]*listing
	parked            []*call.Call
	alarm             *time.Timer
	alarmAt           time.Time
	subscriptions     map[string]target // by the client's URI
	tasks             map[string]taskRef
	links             links
	usage             Usage
	described, closed bool
}

// Open claims the session's instances. Notifications and questions outside a call go to peer.
func Open(shared *Shared, options Options, peer call.Peer) *Router {
	if options.Passthrough != "" {
		options.Facts.Only = []string{options.Passthrough}
	}
	r := &Router{shared: shared, options: options, peer: peer, subscriptions: map[string]target{}, tasks: map[string]taskRef{}}
	r.claim = shared.Pool.Claim(options.Facts, r)
	return r
}

// Greet tells the router who the client is. From then on changes are announced.
func (r *Router) Greet(client *call.Client) {
	r.shared.Pool.Greet(r.claim, client)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.client, r.announced = client, r.marks
}

// Close gives up the session's instances.
func (r *Router) Close() {
	r.mu.Lock()
	routes := r.routes
	r.closed, r.parked = true, nil
	if r.alarm != nil {
		r.alarm.Stop()
	}
	r.mu.Unlock()
	for _, rt := range routes {
		rt.detach()
	}
	r.shared.Pool.Release(r.claim)
}

// Replan moves the session to the instances of a new plan.
func (r *Router) Replan(fresh plan.Plan, seats []pool.Seat) {
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return
	}
	old := map[string]*route{}
	for _, rt := range r.routes {
		old[rt.name] = rt
	}
	r.plan, r.routes, r.marks = fresh, make([]*route, len(seats)), [len(catalog.Kinds)]uint64{}
	if fresh.Tenant != nil && r.merges() {
		r.marks[catalog.Tools] = 1
	}
	var added []*route
	for n, scheme := range schemes(seats) {
		rt := old[seats[n].Name]
		if rt != nil && rt.instance == seats[n].Instance && rt.uris.scheme == r.schemeOrNone(scheme) {
			delete(old, rt.name)
		} else {
			rt = r.newRoute(seats[n], r.schemeOrNone(scheme))
			added = append(added, rt)
		}
		rt.server, rt.source, r.routes[n] = seats[n].Server, source{}, rt
		r.refresh(rt, true)
	}
	subscriptions := slices.Collect(maps.Values(r.subscriptions))
	r.announce()
	r.mu.Unlock()

	for _, rt := range old {
		rt.detach()
	}
	for _, rt := range added {
		rt.renew(subscriptions)
	}
	r.resume()
}

// merges reports whether servers appear under the gateway's names.
func (r *Router) merges() bool { return r.options.Passthrough == "" }

func (r *Router) schemeOrNone(scheme string) string {
	if r.merges() {
		return scheme
	}
	return ""
}

// refresh takes up a route's current catalog. The lock is held.
func (r *Router) refresh(rt *route, replanned bool) {
	rt.offer = rt.currentOffer()
	if !replanned && rt.offer.Catalog == rt.source.catalog {
		return
	}
	before := rt.source.marks
	rt.source = r.shared.newSource(rt.server, rt.offer.Catalog, rt.uris)
	for kind := range r.marks {
		r.marks[kind] ^= before[kind] ^ rt.source.marks[kind]
	}
}

// announce tells the client of lists that have changed. The lock is held.
func (r *Router) announce() {
	told := ""
	for _, kind := range catalog.Kinds {
		terms := kind.Terms()
		// A list that is about to be answered needs no notice.
		awaited := slices.ContainsFunc(r.parked, func(c *call.Call) bool { return c.Method == terms.Method || c.Method == call.Discover })
		if r.client == nil || r.marks[kind] == r.announced[kind] || awaited {
			continue
		}
		r.announced[kind] = r.marks[kind]
		if told != terms.Changed && (kind != catalog.Tools || !r.options.Search) {
			told = terms.Changed
			r.peer.Notify(told, jsonrpc.Object{})
		}
	}
}

func (r *Router) route(name string) *route {
	at, found := slices.BinarySearchFunc(r.routes, name, func(rt *route, name string) int { return strings.Compare(rt.name, name) })
	if !found {
		return nil
	}
	return r.routes[at]
}

// Notify passes a client's notification to the servers that are this session's alone to tell.
func (r *Router) Notify(method string, params jsonrpc.Object) {
	if method == call.CallTool {
		return // some servers would run it without an id, past filters and pins
	}
	for _, rt := range r.seated() {
		if rt.instance.Launch.Mode == config.PerSession || !r.merges() && method != call.RootsChanged {
			rt.instance.Notify(method, params)
		}
	}
}

// AdmitLogs has the running servers send log messages of that level.
func (r *Router) AdmitLogs(level string) {
	for _, rt := range r.seated() {
		rt.instance.AdmitLogs(level)
	}
}

// seated returns the routes that have an instance.
func (r *Router) seated() []*route {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.routes), func(rt *route) bool { return rt.instance == nil })
}
