package backend

import (
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// subscription is the one that the server holds for a URI, however many sessions want it.
type subscription struct {
	confirmed   bool
	waiting     []*call.Call
	unsubscribe func()
}

func (b *Backend) subscribe(c *call.Call) {
	uri := strings.Clone(c.Params.Get("uri").Text())
	b.mu.Lock()
	s, known := b.subscriptions[uri]
	if !known {
		s = &subscription{}
		b.subscriptions[uri] = s
	}
	confirmed, era := s.confirmed, b.era
	if !confirmed {
		s.waiting = append(s.waiting, c)
	}
	b.mu.Unlock()

	if confirmed {
		c.Finish(call.Done)
	}
	if known {
		return
	}
	unsubscribe := era.subscribe(jsonrpc.String(uri), c.Session, func(r call.Reply) { b.subscribed(uri, s, r) })
	b.mu.Lock()
	s.unsubscribe = unsubscribe
	b.mu.Unlock()
}

func (b *Backend) subscribed(uri string, s *subscription, r call.Reply) {
	b.mu.Lock()
	waiting := s.waiting
	s.waiting, s.confirmed = nil, r.Error == ""
	if r.Error != "" && b.subscriptions[uri] == s {
		delete(b.subscriptions, uri)
	}
	b.mu.Unlock()
	for _, c := range waiting {
		c.Finish(r)
	}
}

// Subscribe asks for a resource's updates on behalf of a session that waits for no reply.
func (b *Backend) Subscribe(uri string) {
	b.subscribe(call.New(call.Subscribe, jsonrpc.Object{}.With("uri", jsonrpc.String(uri)), b.config.Client, func(r call.Reply) {
		if r.Error != "" {
			b.config.Events.Note("mcpmux", "could not subscribe to "+uri+" again: "+r.Message())
		}
	}))
}

// Unsubscribe ends the updates of a resource that no session wants any more.
func (b *Backend) Unsubscribe(uri string) {
	b.mu.Lock()
	var ended subscription
	if s := b.subscriptions[uri]; s != nil {
		ended, s.waiting = *s, nil
		delete(b.subscriptions, uri)
	}
	b.mu.Unlock()
	if ended.unsubscribe != nil {
		ended.unsubscribe()
	}
	for _, c := range ended.waiting {
		c.Finish(call.Done)
	}
}
