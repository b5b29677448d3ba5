package router

import (
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/pool"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// route joins one session to one server, for as long as that has the same instance.
type route struct {
	router *Router
	name   string
	// instance is nil for a server that is withheld or disabled.
	instance *instance.Instance
	uris     uriMap

	// The router's lock guards the rest.
	server plan.Server
	offer  *instance.Offer
	source source
	// renamedTasks holds the client's id for each task whose own id another server had taken.
	renamedTasks map[string]string
}

// target is a tool, prompt or resource under its server's own name for it.
type target struct{ server, key string }

func (r *Router) newRoute(seat pool.Seat, scheme string) *route {
	rt := &route{router: r, name: seat.Name, instance: seat.Instance, uris: uriMap{scheme}}
	if rt.instance != nil {
		rt.instance.Attach(rt)
	}
	return rt
}

func (rt *route) detach() {
	if rt.instance != nil {
		rt.instance.Detach(rt)
	}
}

var noOffer = &instance.Offer{}

func (rt *route) currentOffer() *instance.Offer {
	if rt.instance == nil {
		return noOffer
	}
	return rt.instance.Offer()
}

func (rt *route) seat() pool.Seat { return pool.Seat{Server: rt.server, Instance: rt.instance} }

func (rt *route) Changed() {
	r := rt.router
	r.mu.Lock()
	if r.route(rt.name) == rt {
		r.refresh(rt, false)
		if state := rt.offer.State; rt.seat().Outdated() && state != instance.Ready && state != instance.Starting {
			// The pool may be the very caller.
			go r.shared.Pool.Replace(rt.instance)
		}
	}
	r.mu.Unlock()
	r.resume()
}

func (rt *route) Notify(method string, params jsonrpc.Object) {
	if method == call.ResourceUpdated {
		rt.notifyUpdate(params)
		return
	}
	if method == call.TaskNews {
		params = rt.exposeTaskResult(params)
	}
	rt.router.peer.Notify(method, rt.exposeTaskIDs(params))
}

func (rt *route) Ask(q call.Question, answer func(call.Reply)) func() {
	return taskCaller{rt, rt.router.peer}.Ask(q, answer)
}

// forward sends a call whose params are in the server's own terms. The label is for the history.
func (rt *route) forward(c *call.Call, label string) {
	r, began := rt.router, time.Now()
	r.count(func(u *Usage) { u.InFlight++ })
	counted := c.Then(func(reply call.Reply) call.Reply {
		event := events.Event{
			Kind: events.Call, Server: rt.name, Session: r.options.Facts.ID,
			Detail: label, Duration: time.Since(began), Outcome: outcome(reply),
		}
		r.count(func(u *Usage) { u.InFlight, u.Calls, u.CallTime = u.InFlight-1, u.Calls+1, u.CallTime+event.Duration })
		r.shared.History.Add(event)
		return reply
	})
	if !counted {
		r.count(func(u *Usage) { u.InFlight-- })
		return
	}
	rt.deliver(c)
}

func outcome(reply call.Reply) string {
	switch {
	case reply.Cancelled:
		return "cancelled"
	case reply.Failed():
		return "error"
	}
	return "ok"
}

func (rt *route) deliver(c *call.Call) {
	if rt.instance == nil {
		c.Finish(call.Unavailable("%s", rt.router.explain(rt)))
		return
	}
	c.Session = rt
	rt.instance.Call(c)
}

// Reroute gives a call to the instance that has replaced this route's.
func (rt *route) Reroute(c *call.Call) {
	r := rt.router
	r.mu.Lock()
	successor := r.route(rt.name)
	r.mu.Unlock()
	if successor == nil || successor == rt {
		c.Finish(call.Unavailable("%s: was removed before the call could run", rt.name))
		return
	}
	if c.Admit != nil {
		if refusal, ok := c.Admit(); !ok {
			c.Finish(refusal)
			return
		}
	}
	successor.deliver(c)
}
