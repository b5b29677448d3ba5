// Package events keeps a short history of what the daemon did, for those who
// watch it. An event never holds a call's arguments or its result.
package events

import (
	"context"
	"sync"
	"time"
)

// Kind says what happened.
type Kind string

// The kinds of event.
const (
	Start  Kind = "start"
	Ready  Kind = "ready"
	Exit   Kind = "exit"
	Stop   Kind = "stop"
	Reload Kind = "reload"
	Attach Kind = "attach"
	Detach Kind = "detach"
	Call   Kind = "call"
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

// History holds the latest events. A watcher that falls behind misses some, and delays no one.
type History struct {
	// Log, if set, is given every event but calls.
	Log func(Event)

	mu    sync.Mutex
	ring  [kept]Event
	count int
	added chan struct{} // nil unless a watcher waits
}

// Add records an event as of now.
func (h *History) Add(e Event) {
	e.Time = time.Now()
	h.mu.Lock()
	h.ring[h.count%kept] = e
	h.count++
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
			if err := send(e); err != nil {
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

func (h *History) since(next int) (batch []Event, end int, added <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for n := max(next, h.count-kept); n < h.count; n++ {
		batch = append(batch, h.ring[n%kept])
	}
	if h.added == nil {
		h.added = make(chan struct{})
	}
	return batch, h.count, h.added
}
