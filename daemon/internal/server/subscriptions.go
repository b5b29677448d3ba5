package server

import (
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
)

// subscription is the one that a process holds for a URI, however many sessions want it.
type subscription struct {
	confirmed   bool
	waiting     []*job
	unsubscribe func()
}

// Watch asks for a resource's updates, from this process and all later ones. A call of resources/subscribe tells how that went.
func (b *Binding) Watch(uri string) {
	s, uri := b.Server, strings.Clone(uri)
	s.loop.Do(func() {
		if b.uris[uri] {
			return
		}
		b.uris[uri] = true
		s.watchers[uri]++
		if s.demand(); s.process.isReady() {
			s.subscribe(uri, b.session, nil)
		}
	})
}

// Unwatch undoes Watch.
func (b *Binding) Unwatch(uri string) { b.Server.loop.Do(func() { b.unwatch(uri) }) }

func (b *Binding) unwatch(uri string) {
	s := b.Server
	if !b.uris[uri] {
		return
	}
	delete(b.uris, uri)
	if s.watchers[uri]--; s.watchers[uri] > 0 {
		return
	}
	delete(s.watchers, uri)
	if p := s.connected(); p != nil && p.subscriptions[uri] != nil {
		ended := p.subscriptions[uri]
		delete(p.subscriptions, uri)
		ended.unsubscribe()
		s.answerSubscribers(ended, call.Done)
	}
	s.touch()
}

func (s *Server) awaitSubscription(j *job) {
	if uri := j.Params.Get("uri").Text(); j.binding.uris[uri] {
		s.subscribe(strings.Clone(uri), j.Session, j)
	} else {
		// It was taken back while it waited.
		s.finish(j, call.Done)
	}
}

// subscribe makes sure that the process has been asked. The job, if there is one, gets its answer.
func (s *Server) subscribe(uri string, session call.Peer, j *job) {
	p := s.process
	sub, asked := p.subscriptions[uri]
	if !asked {
		sub = &subscription{}
		p.subscriptions[uri] = sub
	}
	if j != nil {
		sub.waiting = append(sub.waiting, j)
	}
	if sub.confirmed {
		s.answerSubscribers(sub, call.Done)
	}
	if asked {
		return
	}
	sub.unsubscribe = p.backend.Subscribe(uri, session, func(r call.Reply) {
		if sub.confirmed = r.Error == ""; !sub.confirmed && p.subscriptions[uri] == sub {
			delete(p.subscriptions, uri)
			p.log.Note("mcpmux", "could not subscribe to "+uri+": "+r.Message())
		}
		s.answerSubscribers(sub, r)
		s.send()
	})
}

func (s *Server) answerSubscribers(sub *subscription, r call.Reply) {
	waiting := sub.waiting
	sub.waiting = nil
	for _, j := range waiting {
		s.finish(j, r)
	}
}

// resubscribe is for a new process.
func (s *Server) resubscribe() {
	for b := range s.bindings {
		for uri := range b.uris {
			s.subscribe(uri, b.session, nil)
		}
	}
}
