package server

import (
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/redact"
)

// listNeed says whether a server is to start just to give its lists. It goes through these in order.
type listNeed int

const (
	undecided listNeed = iota
	scheduled          // it waits for its turn
	listing
	met
)

// listedView is what sessions are given of a server's lists.
type listedView struct {
	catalog, opened *catalog.Catalog
	refusal         jsonrpc.Raw
}

// listed is what a server lists, whether or not it runs.
type listed struct {
	// catalog is the latest process's or else the stored one, and nil if there is neither.
	catalog, stored *catalog.Catalog
	// opened has no lists, but the handshake of a wrapped server's process.
	opened  *catalog.Catalog
	loading bool
	need    listNeed
	// awaitedSince is when the wait for a first catalog began.
	awaitedSince time.Time
	waiters      []listWaiter
}

// storesLists is false for a server that answers for itself.
func (s *Server) storesLists() bool {
	return s.Launch == nil || !s.Launch.Wrapped || s.Launch.Policy.Lazy && s.policy().Lazy
}

func (s *Server) loadCatalog() {
	if stored := s.services.Catalogs.InUse(s.CatalogKey); stored != nil {
		s.takeStored(stored)
		return
	}
	loaded := make(chan struct{})
	s.lists.loading, s.instance.After = true, append(s.instance.After, loaded)
	go func() {
		defer close(loaded)
		stored := s.services.Catalogs.Load(s.CatalogKey)
		s.loop.Wait(func() {
			if s.lists.loading = false; stored != nil {
				s.takeStored(stored)
			}
			for b := range s.bindings {
				b.publish(true)
			}
			s.touch()
		})
	}()
}

// TakeStored takes a catalog from another server with the same key.
func (s *Server) TakeStored(stored *catalog.Catalog) {
	s.loop.Do(func() {
		s.takeStored(stored)
		s.touch()
	})
}

func (s *Server) takeStored(stored *catalog.Catalog) {
	l := &s.lists
	if stored.Build != s.entry.Launch.Build || !s.storesLists() {
		return
	}
	if l.stored == nil && !s.instance.Legacy {
		s.instance.Legacy = stored.Revision != call.ModernRevision
	}
	if l.stored = stored; s.process == nil || !s.process.listed {
		l.catalog = stored
	}
}

// store saves the process's catalog, unless one session's calls may have shaped what another would be shown.
func (s *Server) store() {
	p := s.process
	if !s.storesLists() || p.lists[catalog.Tools].Failure != "" {
		return
	}
	saved := *p.catalog
	if p.used && (s.Launch.Mode == config.PerSession || s.Launch.Known) {
		if s.lists.stored == nil {
			return
		}
		saved = *s.lists.stored
	}
	if p.backend.KnowsRoots() {
		saved.Lists[catalog.Resources] = catalog.List{}
	}
	s.lists.stored = s.services.Catalogs.Put(s.CatalogKey, &saved, redact.New(s.Launch.Credentials))
	s.keeper.Stored(s, s.lists.stored)
	if s.awaitsFallback() {
		fallback := *s.client
		fallback.Revision = call.LegacyRevisions[0]
		s.services.Catalogs.Put(catalogKey(s.Launch, fallback), s.lists.stored, redact.New(s.Launch.Credentials))
	}
}

// awaitsFallback reports whether a modern client has met a wrapped legacy server, and so is about to send initialize.
func (s *Server) awaitsFallback() bool {
	return s.client.Modern() && s.lists.catalog.Revision != call.ModernRevision
}

// fallBackToStored forgets what a process that has ended had added, but for its resources.
func (s *Server) fallBackToStored(p *process) {
	if l := &s.lists; p.listed && l.stored != nil && !s.asleep {
		if l.catalog = l.stored; !p.catalog.Lists[catalog.Resources].Equal(l.stored.Lists[catalog.Resources]) {
			l.catalog = l.stored.With(catalog.Resources, p.catalog.Lists[catalog.Resources])
		}
	}
}

// checkCatalog has a lazy server started just to list, if its catalog is missing or may be out of date.
func (s *Server) checkCatalog() {
	l, state := &s.lists, s.instance.State
	if s.Launch == nil || l.loading || !s.storesLists() {
		return
	}
	if l.catalog != nil && s.process == nil && l.catalog.Build != s.entry.Launch.Build {
		if l.catalog, l.stored, l.awaitedSince = nil, nil, time.Now(); l.need == met {
			l.need = undecided
		}
	}
	switch {
	case l.need == listing && state.Goal != instance.List && state.Phase != instance.Starting:
		l.need = met
		s.publish()
		s.keeper.Listed(s)
	case l.need != undecided || state.Goal != instance.Rest || len(s.bindings) == 0:
	case s.mustList():
		l.need = scheduled
		s.keeper.Schedule(s, l.catalog != nil)
	default:
		l.need = met
	}
}

func (s *Server) mustList() bool {
	if s.lists.catalog == nil {
		return s.instance.Phase != instance.Failed
	}
	return !s.Launch.Known && s.lists.stored != nil && !s.services.Catalogs.Confirmed(s.CatalogKey)
}

// List is the server's turn to start for its lists. Another may have stored them meanwhile.
func (s *Server) List() {
	s.loop.Do(func() {
		if s.mustList() {
			s.instance.Handle(instance.ListsNeeded)
		}
		s.lists.need = listing
		s.touch()
	})
}
