package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/server/lists"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// stragglerTime is how long the other lists may keep a server from being ready once its tools are known.
const stragglerTime = 2 * time.Second

// wantFirstLists follows on the handshake.
func (p *process) wantFirstLists() {
	s, now := p.server, time.Now()
	p.catalog = &catalog.Catalog{Handshake: p.backend.Handshake, Build: p.build}
	before := cmp.Or(s.lists.catalog, &catalog.Catalog{})
	p.catalog.DiscoverError = cmp.Or(p.catalog.DiscoverError, before.DiscoverError)
	if s.Launch.Wrapped {
		s.lists.opened = &catalog.Catalog{Handshake: p.catalog.Handshake}
	}
	// One that was adopted may still be busy with a call of the last daemon.
	if limit := s.policy().StartTimeout; limit > 0 && !p.adopted {
		p.listedBy = now.Add(limit)
	}
	for _, kind := range catalog.Kinds {
		if p.catalog.Declares(kind) || p.lists[kind].IsAwaited() {
			// A fetch that fails leaves the earlier list in force.
			p.catalog.Lists[kind], p.lists[kind] = before.Lists[kind], p.lists[kind].Stale(lists.Unannounced, now)
		}
	}
}

// fetchLists begins the fetches that are due, and makes the server ready once it has its first lists.
func (s *Server) fetchLists(now time.Time) (due time.Time) {
	p := s.connected()
	if p == nil {
		return due
	}
	for _, kind := range catalog.Kinds {
		var begins bool
		if p.lists[kind], begins = p.lists[kind].Begin(now); begins {
			go p.fetch(kind, 2*s.policy().StartTimeout)
		}
		due = sooner(due, p.lists[kind].DueAt)
	}
	if s.instance.Phase != instance.Starting {
		return due
	}
	if tools := p.lists[catalog.Tools]; !p.hasTools && (!tools.FetchedAt.IsZero() || !tools.IsAwaited()) {
		p.hasTools, p.listedBy = true, now.Add(stragglerTime)
	}
	switch late := !p.listedBy.IsZero() && !now.Before(p.listedBy); {
	case !slices.ContainsFunc(p.lists[:], lists.State.IsAwaited) || late && p.hasTools:
		p.becomeReady()
	case late:
		s.instance.Abort(errors.New("did not list its tools in time (startTimeoutMs)"))
	default:
		due = sooner(due, p.listedBy)
	}
	return due
}

// sooner takes the zero time for never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (p *process) becomeReady() {
	s := p.server
	p.listed, s.lists.catalog, s.calls.lastUsed, s.needsUser, s.redone = true, p.catalog, time.Now(), "", 0
	s.store()
	s.services.History.Add(events.Event{Kind: events.Ready, Server: s.Name, Detail: p.catalog.Revision})
	s.resubscribe()
	s.instance.Handle(instance.Listed)
}

// ListChanged is believed whether or not the server declared that it would send it.
func (p *process) ListChanged(method string) {
	cause := lists.Announced
	if p.server.calls.queue.Running > 0 {
		cause = lists.ByCall
	}
	for _, kind := range catalog.Kinds {
		if kind.Terms().Changed == method {
			p.lists[kind] = p.lists[kind].Stale(cause, time.Now())
		}
	}
	p.server.touch()
}

// recheck is for a session that asks for a list. The resources of a server that sleeps may have changed.
func (s *Server) recheck(kind catalog.Kind) {
	p, known := s.process, s.lists.catalog
	if s.asleep && (known == nil || known.Declares(kind) && (kind == catalog.Resources || kind == catalog.Templates)) {
		s.demand()
	}
	if !p.isReady() || !p.catalog.Declares(kind) {
		return
	}
	trust := lists.Briefly
	if kind == catalog.Resources || kind == catalog.Skills || !s.storesLists() {
		trust = lists.Never
	} else if p.catalog.Settings(kind).Get("listChanged") == jsonrpc.True {
		trust = lists.UntilChanged
	}
	if p.lists[kind] = p.lists[kind].Wanted(trust, time.Now()); kind == catalog.Resources && p.used {
		// A call may just have added one.
		p.lists[kind] = p.lists[kind].Stale(lists.Unannounced, time.Now())
	}
}

func (p *process) fetch(kind catalog.Kind, limit time.Duration) {
	s := p.server
	ctx, cancel := context.WithTimeoutCause(context.Background(), cmp.Or(limit, time.Hour), errors.New("no reply in time"))
	defer cancel()
	list, err := catalog.Fetch(ctx, p.backend, kind, s.Launch.Wrapped)
	select {
	case <-p.backend.Ended():
		// That is the instance's to report.
	default:
		s.loop.Do(func() {
			if s.process == p {
				p.fetched(kind, list, err)
			}
		})
	}
}

func (p *process) fetched(kind catalog.Kind, list catalog.List, err error) {
	s, failure := p.server, ""
	if err != nil {
		failure = s.secrets.String(fmt.Sprintf("%s failed: %v", kind.Terms().Method, err))
	}
	changed := err == nil && !list.Equal(p.catalog.Lists[kind])
	if p.lists[kind] = p.lists[kind].Fetched(changed, failure, time.Now()); changed {
		p.catalog = p.catalog.With(kind, list)
	}
	if changed && p.listed {
		s.lists.catalog = p.catalog
		s.store()
	}
	s.touch()
}
