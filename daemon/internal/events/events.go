// Package events keeps a short history of what the daemon did, for those who
// watch it. An event never holds a call's arguments or its result.
package events

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Kind says what happened.
type Kind string

// The kinds of event.
const (
	Start    Kind = "start"
	Ready    Kind = "ready"
	Exit     Kind = "exit"
	Stop     Kind = "stop"
	Replace  Kind = "replace"
	Crash    Kind = "crash" // of the daemon before this one
	Fallback Kind = "fallback"
	Reload   Kind = "reload"
	Attach   Kind = "attach"
	Detach   Kind = "detach"
	Call     Kind = "call"
)

// Event is one thing that happened.
type Event struct {
	Time     time.Time
	Kind     Kind
	Server   string
	Session  string
	Detail   string
	Duration time.Duration
	Outcome  string
}

const kept = 1000

type numbered struct {
	number int
	Event
}

// A ring grows to kept events, so an idle daemon pays for none.
type ring struct {
	events []numbered
	count  int
}

func (r *ring) add(e numbered) {
	if r.count < kept {
		r.events = append(r.events, e)
	} else {
		r.events[r.count%kept] = e
	}
	r.count++
}

// appendSince adds the events from a number on, newest first.
func (r *ring) appendSince(batch []numbered, number int) []numbered {
	for n := r.count - 1; n >= r.count-len(r.events) && r.events[n%kept].number >= number; n-- {
		batch = append(batch, r.events[n%kept])
	}
	return batch
}

// History holds the latest events. A watcher that falls behind misses some, and delays no one.
type History struct {
	// Log, if set, is given every event but calls.
	Log func(Event)

	mu sync.Mutex
	// Calls are kept apart, so that they never push out a crash.
	calls, others ring
	added         chan struct{} // nil unless a watcher waits
}

// Add records an event as of now.
func (h *History) Add(e Event) {
	e.Time = time.Now()
	h.mu.Lock()
	next := numbered{h.count(), e}
	if e.Kind == Call {
		h.calls.add(next)
	} else {
		h.others.add(next)
	}
	if h.added != nil {
		close(h.added)
		h.added = nil
	}
	h.mu.Unlock()
	if e.Kind != Call && h.Log != nil {
		h.Log(e)
	}
}

// Watch sends the events that are kept and, to follow, all later ones until ctx ends.
func (h *History) Watch(ctx context.Context, follow bool, send func(Event) error) error {
	for next := 0; ; {
		batch, end, added := h.since(next)
		next = end
		for _, e := range batch {
			if err := send(e.Event); err != nil {
				return err
			}
		}
		if !follow {
			return nil
		}
		select {
		case <-added:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (h *History) since(next int) (batch []numbered, end int, added <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	batch = h.others.appendSince(h.calls.appendSince(nil, next), next)
	slices.SortFunc(batch, func(a, b numbered) int { return a.number - b.number })
	if h.added == nil {
		h.added = make(chan struct{})
	}
	return batch, h.count(), h.added
}

func (h *History) count() int { return h.calls.count + h.others.count }
