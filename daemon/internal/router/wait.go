package router

import (
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// How long a server with no stored catalog is waited for, from its start, and one that is asked again.
const (
	handshakeWait = 2 * time.Second
	listWait      = 10 * time.Second
	refreshWait   = time.Second
)

// awaitedUntil is when the last server without a catalog will have had that long. The lock is held.
func (r *Router) awaitedUntil(wait time.Duration) (until time.Time) {
	for _, rt := range r.routes {
		until = later(until, rt.offer.AwaitedSince, wait)
	}
	return until
}

func (r *Router) listReadyAt(kind catalog.Kind) time.Time {
	until := r.awaitedUntil(listWait)
	for _, rt := range r.routes {
		until = later(until, rt.offer.StaleSince[kind], refreshWait)
	}
	return until
}

func later(until, since time.Time, wait time.Duration) time.Time {
	if !since.IsZero() && since.Add(wait).After(until) {
		return since.Add(wait)
	}
	return until
}

// parkUntil sets a call aside until then, or until a server changes. It reports
// false if that time has passed. The lock is held.
func (r *Router) parkUntil(c *call.Call, until time.Time) bool {
	if until.IsZero() || r.closed || !time.Now().Before(until) {
		return false
	}
	if !c.Hold(func(string) { r.unpark(c) }) {
		return true
	}
	r.parked = append(r.parked, c)
	if r.alarmAt.IsZero() || until.Before(r.alarmAt) {
		if r.alarm != nil {
			r.alarm.Stop()
		}
		r.alarm, r.alarmAt = time.AfterFunc(time.Until(until), r.resume), until
	}
	return true
}

// unpark forgets a call that was given up. A list that the client will not get must not count as its notice.
func (r *Router) unpark(c *call.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.parked = slices.DeleteFunc(r.parked, func(other *call.Call) bool { return other == c })
	r.announce()
}

// resume tries the parked calls again, in order, and then announces what they have not carried.
func (r *Router) resume() {
	r.mu.Lock()
	parked := r.parked
	r.parked, r.alarmAt = nil, time.Time{}
	r.mu.Unlock()
	for _, c := range parked {
		r.dispatch(c)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.announce()
}

// awaitName handles a name that no list has. A server that it may belong to is
// waited for, or is given as the cause; the call itself goes by the table alone.
func (r *Router) awaitName(c *call.Call, kind catalog.Kind, name string) {
	mayOwn := func(rt *route) bool {
		prefix := safeName(rt.name) + separator
		return strings.HasPrefix(name, prefix[:min(len(prefix), max(1, len(name)-hashSuffixLength))])
	}
	for _, rt := range r.seated() {
		if mayOwn(rt) && rt.instance.Offer().Catalog == nil {
			rt.instance.Rouse()
		}
	}

	r.mu.Lock()
	listing := r.listing(kind, c.Client)
	if _, listed := listing.targets[name]; listed {
		r.mu.Unlock()
		r.dispatch(c)
		return
	}
	candidates := slices.DeleteFunc(slices.Clone(r.routes), func(rt *route) bool { return !mayOwn(rt) })
	var absent *route
	for _, rt := range candidates {
		until := later(time.Time{}, rt.offer.StaleSince[kind], refreshWait)
		if rt.offer.Catalog == nil {
			absent = rt
			if rt.offer.State == instance.Starting || !rt.offer.AwaitedSince.IsZero() {
				until = time.Now().Add(time.Hour)
			}
		}
		if r.parkUntil(c, until) {
			c.Limit(rt.server.Launch.Policy.RequestTimeout, rt.name)
			r.mu.Unlock()
			return
		}
	}
	r.mu.Unlock()

	noun := strings.TrimSuffix(kind.Terms().Member, "s")
	switch reason := listing.withheld[name]; {
	case reason != "":
		c.Finish(call.Fail(jsonrpc.CodeInvalidParams, "%s %q is withheld: %s", noun, name, reason))
	case absent != nil:
		c.Finish(call.Fail(jsonrpc.CodeInvalidParams, "%s %q is unavailable: %s", noun, name, r.explain(absent)))
	default:
		c.Finish(call.Fail(jsonrpc.CodeInvalidParams, "unknown %s %q", noun, name))
	}
}
