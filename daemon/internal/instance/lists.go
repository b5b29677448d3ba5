package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	// stragglerTime is how long the other lists may keep a server from being ready once its tools are known.
	stragglerTime = 2 * time.Second
	// recheckAfter is how often a server that announces no changes is asked again, when a session lists.
	recheckAfter = 30 * time.Second
	// Some servers announce a change whenever they are asked for a list. After maxEchoes
	// notices that came within echoTime of a fetch and changed nothing, each fetch waits echoPause.
	maxEchoes = 8
	echoTime  = 100 * time.Millisecond
	echoPause = time.Second
)

// listState says how current one list of a run is.
type listState struct {
	// staleSince is set while a fetch is under way. Fetches that follow on each other
	// keep the first one's, so that nobody waits without end for a list that keeps changing.
	staleSince time.Time
	// again is set if the list changed during that fetch.
	again     bool
	echoes    int
	fetchedAt time.Time
	failure   string
}

// Offer is what an instance has for its sessions at one moment. It is immutable.
type Offer struct {
	State State
	// Catalog is the running server's or else the stored one, and nil if there is neither.
	Catalog *catalog.Catalog
	// AwaitedSince is set while a first catalog is on its way.
	AwaitedSince time.Time
	// StaleSince is set for each list that is being fetched again.
	StaleSince [len(catalog.Kinds)]time.Time

	stored, storedResources *catalog.Catalog
}

// Offer never blocks.
func (i *Instance) Offer() *Offer { return i.offer.Load() }

func (i *Instance) currentOffer() *Offer {
	offer := &Offer{State: i.state}
	if r := i.run; r != nil && !r.readyAt.IsZero() {
		offer.Catalog = r.catalog
		for kind, list := range r.lists {
			if list.echoes < maxEchoes {
				offer.StaleSince[kind] = list.staleSince
			}
		}
		return offer
	}
	shelf := i.shelf.Contents()
	offer.Catalog, offer.stored = shelf.Catalog, shelf.Catalog
	offer.storedResources = cmp.Or(i.ownResources, i.resourceShelf.Contents().Catalog)
	switch previous := i.Offer(); {
	case offer.stored == nil && i.state == Starting && i.failures == 0:
		offer.AwaitedSince = i.startedAt
	case offer.stored == nil:
		offer.AwaitedSince = shelf.ProbedSince
	case previous != nil && previous.stored == offer.stored && previous.storedResources == offer.storedResources:
		offer.Catalog = previous.Catalog
	case offer.storedResources != nil:
		offer.Catalog = offer.stored.With(catalog.Resources, offer.storedResources.Lists[catalog.Resources])
	}
	return offer
}

// adopt takes a backend that has finished its handshake, and waits for its lists.
func (r *run) adopt(ctx context.Context, b *backend.Backend) error {
	i := r.instance
	var timeout <-chan time.Time
	i.update(func() {
		r.backend, r.catalog = b, &catalog.Catalog{Greeting: b.Greeting}
		timeout = time.After(i.policy.StartTimeout)
		for _, kind := range catalog.Kinds {
			if !r.catalog.Offers(kind) && !r.lists[kind].again {
				continue
			}
			// A fetch that fails leaves the stored list in force.
			if stored := i.Offer().Catalog; stored != nil {
				r.catalog.Lists[kind] = stored.Lists[kind]
			}
			r.refresh(kind)
		}
	})
	var stragglers <-chan time.Time
	for {
		i.mu.Lock()
		hasTools := !r.lists[catalog.Tools].fetchedAt.IsZero() || r.lists[catalog.Tools].staleSince.IsZero()
		hasAll := !slices.ContainsFunc(r.lists[:], func(l listState) bool { return !l.staleSince.IsZero() })
		i.mu.Unlock()
		select {
		case <-b.Ended():
			return b.Err()
		default:
		}
		if hasAll {
			return nil
		}
		if hasTools && stragglers == nil {
			stragglers = time.After(stragglerTime)
		}
		select {
		case <-i.nudges:
		case <-b.Ended():
		case <-stragglers:
			return nil
		case <-timeout:
			return errors.New("did not list its tools in time (startTimeoutMs)")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// ListChanged is believed whether or not the server declared that it would send it.
func (r *run) ListChanged(method string) {
	r.instance.update(func() {
		for _, kind := range catalog.Kinds {
			if kind.Terms().Changed != method {
				continue
			}
			if !r.lists[kind].again {
				r.lists[kind].echoes++
			}
			r.refresh(kind)
		}
	})
}

// Recheck is called when a session asks for a list. It wakes no server.
func (i *Instance) Recheck(kind catalog.Kind) {
	i.mu.Lock()
	r := i.run
	due := i.state == Ready && r.catalog.Offers(kind) && (kind == catalog.Resources ||
		time.Since(r.lists[kind].fetchedAt) > recheckAfter &&
			(r.lists[kind].failure != "" || r.catalog.Capabilities.Get(kind.Terms().Capability, "listChanged") != jsonrpc.True))
	i.mu.Unlock()
	if due {
		i.update(func() { r.refresh(kind) })
	}
}

// refresh fetches a list in the background. The lock is held.
func (r *run) refresh(kind catalog.Kind) {
	list := &r.lists[kind]
	switch {
	case r.closed:
	case r.backend == nil || !list.staleSince.IsZero():
		list.again = true
	default:
		if time.Since(list.fetchedAt) > echoTime {
			list.echoes = 0
		}
		r.beginFetch(kind, time.Now())
	}
}

// beginFetch starts the one fetch of a list. The lock is held.
func (r *run) beginFetch(kind catalog.Kind, staleSince time.Time) {
	list := &r.lists[kind]
	list.staleSince, list.again = staleSince, false
	limit, echoing := 2*r.instance.policy.StartTimeout, list.echoes >= maxEchoes
	r.refreshes.Go(func() {
		if echoing {
			select {
			case <-time.After(echoPause):
			case <-r.backend.Ended():
			}
		}
		r.fetch(kind, limit)
	})
}

func (r *run) fetch(kind catalog.Kind, limit time.Duration) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), limit, errors.New("no reply in time"))
	defer cancel()
	list, err := catalog.Fetch(ctx, r.backend, kind)
	changed := false
	r.instance.update(func() {
		before := r.lists[kind]
		r.lists[kind] = listState{fetchedAt: time.Now(), echoes: before.echoes}
		old := r.catalog.Lists[kind]
		if err != nil {
			r.lists[kind].failure = r.Mask(fmt.Sprintf("%s failed: %v", kind.Terms().Method, err))
		} else if list.Digest != old.Digest || !slices.Equal(list.Faults, old.Faults) {
			r.catalog, changed = r.catalog.With(kind, list), !r.readyAt.IsZero()
			r.lists[kind].echoes = 0
		}
		if before.again && !r.closed {
			r.beginFetch(kind, before.staleSince)
		}
	})
	if changed {
		r.store()
	}
}

// store shelves the run's catalog, unless one session's calls may have shaped it.
func (r *run) store() {
	i := r.instance
	r.storing.Lock()
	defer r.storing.Unlock()
	i.mu.Lock()
	current, used := r.catalog, r.used
	resources := new(catalog.Catalog).With(catalog.Resources, current.Lists[catalog.Resources])
	perSession := i.Launch.Mode == config.PerSession
	if perSession {
		i.ownResources = resources
	}
	i.mu.Unlock()
	if perSession && used {
		return
	}
	if !r.backend.KnowsRoots() {
		i.resourceShelf.Put(resources)
	}
	i.shelf.Put(current.With(catalog.Resources, catalog.List{}))
}
