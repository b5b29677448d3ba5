package registry

import (
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
)

// refreshPause is how long no server must have been starting before one is started only to refresh its stored lists.
const refreshPause = 2 * time.Second

// listings decides when lazy servers start just to list. One with no catalog does at once,
// unless another is fetching the same. Those that have one go one at a time, behind real calls.
type listings struct {
	running        []*server.Server
	missing, stale []*server.Server
	pause          serial.Timer
}

// Schedule implements server.Keeper.
func (r *Registry) Schedule(s *server.Server, hasCatalog bool) {
	r.loop.Do(func() {
		if l := &r.listings; hasCatalog {
			l.stale = append(l.stale, s)
		} else {
			l.missing = append(l.missing, s)
		}
		r.scheduleListings()
	})
}

// Listed implements server.Keeper.
func (r *Registry) Listed(s *server.Server) {
	r.loop.Do(func() {
		r.listings.running = slices.DeleteFunc(r.listings.running, func(other *server.Server) bool { return other == s })
		if s.Status().State == instance.Failed {
			// Those who waited for its lists must not learn of the failure one after another.
			r.listings.startMissing(func(other *server.Server) bool { return other.CatalogKey == s.CatalogKey })
		}
		r.scheduleListings()
	})
}

func (r *Registry) scheduleListings() {
	l := &r.listings
	l.startMissing(func(s *server.Server) bool {
		return !slices.ContainsFunc(l.running, func(other *server.Server) bool { return other.CatalogKey == s.CatalogKey })
	})
	if len(l.stale) > 0 && len(l.running) == 0 && !l.pause.IsSet() && !r.closed {
		l.pause.Set(&r.loop, refreshPause, r.refreshOne)
	}
}

func (l *listings) startMissing(may func(*server.Server) bool) {
	l.missing = slices.DeleteFunc(l.missing, func(s *server.Server) bool {
		starts := may(s)
		if starts {
			l.start(s)
		}
		return starts
	})
}

func (l *listings) start(s *server.Server) {
	l.running = append(l.running, s)
	s.List()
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
		busy = r.members[s] != nil && !r.services.Catalogs.Confirmed(s.CatalogKey)
		l.start(s)
	}
	r.scheduleListings()
}

// Stored implements server.Keeper.
func (r *Registry) Stored(from *server.Server, stored *catalog.Catalog) {
	r.loop.Do(func() {
		for s := range r.members {
			if s != from && s.CatalogKey == from.CatalogKey {
				s.TakeStored(stored)
			}
		}
	})
}
