package server

import (
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
)

// refreshPause is how long no server must have been starting before one is started only to refresh its stored lists.
const refreshPause = 2 * time.Second

// listings decides when lazy servers start just to list. One with no catalog does at once,
// unless another is fetching the same. Those that have one go one at a time, behind real calls.
type listings struct {
	running        []*Server
	missing, stale []*Server
	pause          serial.Timer
}

func (r *Registry) schedule(s *Server, hasCatalog bool) {
	r.loop.Do(func() {
		if l := &r.listings; hasCatalog {
			l.stale = append(l.stale, s)
		} else {
			l.missing = append(l.missing, s)
		}
		r.scheduleListings()
	})
}

func (r *Registry) listed(s *Server) {
	r.loop.Do(func() {
		r.listings.running = slices.DeleteFunc(r.listings.running, func(other *Server) bool { return other == s })
		r.scheduleListings()
	})
}

func (r *Registry) scheduleListings() {
	l := &r.listings
	l.missing = slices.DeleteFunc(l.missing, func(s *Server) bool {
		free := !slices.ContainsFunc(l.running, func(other *Server) bool { return other.catalogKey == s.catalogKey })
		if free {
			l.start(s)
		}
		return free
	})
	if len(l.stale) > 0 && len(l.running) == 0 && !l.pause.IsSet() && !r.closed {
		l.pause.Set(&r.loop, refreshPause, r.refreshOne)
	}
}

func (l *listings) start(s *Server) {
	l.running = append(l.running, s)
	s.list()
}

func (r *Registry) refreshOne() {
	l, busy := &r.listings, len(r.listings.running) > 0
	for s := range r.members {
		busy = busy || s.Launch != nil && s.Status().State == instance.Starting && s.Status().InUse
	}
	for !busy && len(l.stale) > 0 {
		s := l.stale[0]
		l.stale = slices.Delete(l.stale, 0, 1)
		// One that has left, or whose catalog another has confirmed, has nothing to do.
		busy = r.members[s] != nil && !r.services.Catalogs.Confirmed(s.catalogKey)
		l.start(s)
	}
	r.scheduleListings()
}

// shareCatalog gives what one server has stored to the others with its key.
func (r *Registry) shareCatalog(from *Server, stored *catalog.Catalog) {
	r.loop.Do(func() {
		for s := range r.members {
			if s != from && s.catalogKey == from.catalogKey {
				s.loop.Do(func() { s.takeStored(stored); s.update() })
			}
		}
	})
}
