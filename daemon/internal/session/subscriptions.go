package session

import (
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/view"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func (s *Session) subscribe(x *request) {
	uri := strings.Clone(x.params.Get("uri").Text())
	if rt, own := s.resolveURI(x, uri); rt != nil {
		_, x.wasSubscribed = s.subscriptions[uri]
		s.watch(uri, rt, own)
		x.forward(rt, &call.Call{Params: renamed(x.params, "uri", own)})
	}
}

func (s *Session) watch(uri string, rt *route, own string) {
	target := view.Target{Server: rt.name, Key: own}
	if earlier, had := s.subscriptions[uri]; had && earlier != target {
		s.unsubscribe(uri)
	}
	if _, had := s.subscriptions[uri]; !had {
		s.subscriptions[uri] = target
		s.spellings[target]++
	}
	rt.binding.Watch(own)
}

func (s *Session) subscribeEnded(x *request, r call.Reply) {
	uri := strings.Clone(x.params.Get("uri").Text())
	// An unsubscribe may have come meanwhile, and must not be undone.
	switch _, wanted := s.subscriptions[uri]; {
	case !wanted || s.closed:
	case r.Result.Exists() && !x.client.Modern():
		s.subscribed[uri] = true
		s.saveState("")
	case !r.Result.Exists() && !x.wasSubscribed:
		s.unsubscribe(uri)
	}
}

// unsubscribe ends a subscription, if there is one. The server's ends unless the client has it under another spelling too.
func (s *Session) unsubscribe(uri string) {
	gone, had := s.subscriptions[uri]
	if delete(s.subscriptions, uri); s.subscribed[uri] {
		delete(s.subscribed, uri)
		s.saveState("")
	}
	if !had {
		return
	}
	if s.spellings[gone]--; s.spellings[gone] > 0 {
		return
	}
	delete(s.spellings, gone)
	if rt := s.route(gone.Server); rt != nil {
		rt.binding.Unwatch(gone.Key)
	}
}

// notifyUpdate names the resource as each subscription that covers it does.
func (rt *route) notifyUpdate(params jsonrpc.Object) {
	updated, spellings := params.Get("uri").Text(), map[string]bool{}
	for uri, subscription := range rt.session.subscriptions {
		if subscription.Server == rt.name && call.Covers(subscription.Key, updated) {
			spellings[uri+updated[len(subscription.Key):]] = true
		}
	}
	for uri := range spellings {
		rt.session.notify(nil, call.ResourceUpdated, params.With("uri", jsonrpc.String(uri)))
	}
}
