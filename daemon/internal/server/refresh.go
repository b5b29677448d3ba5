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
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	// stragglerTime is how long the other lists may keep a server from being ready once its tools are known.
	stragglerTime = 2 * time.Second
	// recheckAfter is how often a server that announces no changes is asked again, when a session lists.
	recheckAfter = 30 * time.Second
	// Some servers change a list, or say so, whenever they are asked for it. After freeFetches that each came
	// within streakGap of the last, a fetch waits firstPause, and each further one twice as long.
	freeFetches  = 8
	streakGap    = time.Second
	firstPause   = 250 * time.Millisecond
	longestPause = 30 * time.Second
)

// listState says how current one list of a process is.
type listState struct {
	// staleSince is set while a fetch is due or under way. Fetches that follow on each other
	// keep the first one's, so that nobody waits without end for a list that keeps changing.
	staleSince time.Time
	// again is set if the list changed during that fetch, and announced if the server said so.
	again, announced bool
	streak           int
	pause            serial.Timer
	// hurried is set once the pause has been cut short.
	hurried   bool
	fetchedAt time.Time
	failure   string
}

func (l listState) isAwaited() bool { return !l.staleSince.IsZero() && l.streak < freeFetches }

// fetchFirstLists makes the server ready once it has them.
func (s *Server) fetchFirstLists() {
	p := s.process
	p.catalog = &catalog.Catalog{Handshake: p.backend.Handshake, Build: p.build}
	if stored := s.lists.catalog; stored != nil {
		p.catalog.DiscoverError = cmp.Or(p.catalog.DiscoverError, stored.DiscoverError)
	}
	// One that was adopted may still be busy with a call of the last daemon.
	if limit := s.policy().StartTimeout; limit > 0 && !p.adopted {
		p.startup.Set(&s.loop, limit, func() { s.instance.Abort(errors.New("did not list its tools in time (startTimeoutMs)")) })
	}
	for _, kind := range catalog.Kinds {
		if p.catalog.Declares(kind) || p.lists[kind].again {
			// A fetch that fails leaves the stored list in force.
			if stored := s.lists.catalog; stored != nil {
				p.catalog.Lists[kind] = stored.Lists[kind]
			}
			s.refresh(kind, false)
		}
	}
	s.checkFirstLists()
}

func (s *Server) checkFirstLists() {
	p := s.process
	switch tools := p.lists[catalog.Tools]; {
	case !slices.ContainsFunc(p.lists[:], listState.isAwaited):
		s.becomeReady()
	case !p.hasTools && (!tools.fetchedAt.IsZero() || !tools.isAwaited()):
		p.hasTools = true
		p.startup.Set(&s.loop, stragglerTime, s.becomeReady)
	}
}

func (s *Server) becomeReady() {
	p := s.process
	if p.startup.Stop(); s.instance.Phase != instance.Starting {
		return
	}
	p.listed, s.lists.catalog, s.calls.lastUsed, s.needsUser = true, p.catalog, time.Now(), ""
	s.store()
	s.services.History.Add(events.Event{Kind: events.Ready, Server: s.name, Detail: p.catalog.Revision})
	s.resubscribe()
	s.checkCatalog()
	s.instance.Handle(instance.Listed)
}

// ListChanged is believed whether or not the server declared that it would send it.
func (p *process) ListChanged(method string) {
	for _, kind := range catalog.Kinds {
		if kind.Terms().Changed == method && p.server.process == p {
			p.server.refresh(kind, true)
		}
	}
}

// recheck is for a session that asks for a list.
func (s *Server) recheck(kind catalog.Kind) {
	p := s.process
	if !p.isReady() || !p.catalog.Declares(kind) {
		return
	}
	l, announces := &p.lists[kind], p.catalog.Capabilities.Get(kind.Terms().Capability, "listChanged") == jsonrpc.True
	if kind == catalog.Resources || time.Since(l.fetchedAt) > recheckAfter && (l.failure != "" || !announces) {
		s.refresh(kind, false)
	}
}

// refresh fetches a list in the background, one fetch at a time.
func (s *Server) refresh(kind catalog.Kind, announced bool) {
	p := s.process
	l := &p.lists[kind]
	l.announced = l.announced || announced
	// A change during a call is probably that call's doing, and no echo.
	byCall := announced && s.calls.queue.running > 0
	switch {
	case l.pause.IsSet():
		if byCall && !l.hurried {
			s.fetchAfter(kind, true)
		}
	case p.backend == nil || !l.staleSince.IsZero():
		l.again = true
	default:
		if time.Since(l.fetchedAt) > streakGap {
			l.streak = 0
		}
		l.staleSince = time.Now()
		s.fetchAfter(kind, byCall)
	}
}

func (s *Server) fetchAfter(kind catalog.Kind, hurried bool) {
	l := &s.process.lists[kind]
	if l.streak < freeFetches {
		s.fetch(kind)
		return
	}
	pause := min(firstPause<<min(l.streak-freeFetches, 8), longestPause)
	if l.hurried = hurried; hurried {
		pause = firstPause
	}
	l.pause.Set(&s.loop, pause, func() { s.fetch(kind) })
}

func (s *Server) fetch(kind catalog.Kind) {
	p, limit := s.process, 2*s.policy().StartTimeout
	announced := p.lists[kind].announced
	p.lists[kind].again, p.lists[kind].announced = false, false
	go func() {
		ctx, cancel := context.WithTimeoutCause(context.Background(), cmp.Or(limit, time.Hour), errors.New("no reply in time"))
		defer cancel()
		list, err := catalog.Fetch(ctx, p.backend, kind, s.Launch.Wrapped)
		select {
		case <-p.backend.Ended():
			// That is the instance's to report.
		default:
			s.loop.Do(func() {
				if s.process == p {
					s.fetched(kind, list, err, announced)
				}
			})
		}
	}()
}

func (s *Server) fetched(kind catalog.Kind, list catalog.List, err error, announced bool) {
	p := s.process
	l := &p.lists[kind]
	changed := err == nil && !list.Equal(p.catalog.Lists[kind])
	if l.fetchedAt, l.failure = time.Now(), ""; err != nil {
		l.failure = s.secrets.String(fmt.Sprintf("%s failed: %v", kind.Terms().Method, err))
	}
	if changed || announced {
		l.streak++
	}
	if l.again {
		s.fetchAfter(kind, false)
	} else {
		l.staleSince = time.Time{}
	}
	if changed {
		p.catalog = p.catalog.With(kind, list)
	}
	if !p.listed {
		s.checkFirstLists()
		return
	}
	if changed {
		s.lists.catalog = p.catalog
		s.store()
	}
	s.update()
}
