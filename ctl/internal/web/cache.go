package web

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	g "maragu.dev/gomponents"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
)

const (
	// patience is how long a screen waits for a value before it shows the last one, or that it is loading.
	patience = 300 * time.Millisecond
	// A value is kept for at least restFactor times as long as it took, up to longestRest, so that an open page keeps no core busy.
	restFactor, longestRest = 5, 10 * time.Second
	unusedLifetime          = time.Minute
)

// cache holds what the screens show, so that none of them waits long for the daemon.
type cache struct {
	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	value   any
	err     error
	version string
	// loading is closed when the load in progress ends, and is nil if there is none.
	loading chan struct{}

	began, rested, expires, used time.Time
}

// source says how to get a value. It is fetched again when it is older than maxAge, or when version changes.
type source[T any] struct {
	key, version string
	maxAge       time.Duration
	load         func(context.Context) (T, error)
}

// loaded is the last value, if it is ready, and the last load's error. waited is how long a load has been in progress.
type loaded[T any] struct {
	value  T
	ready  bool
	err    error
	waited time.Duration
}

func (l loaded[T]) render(activity string, view func(T) g.Node) g.Node {
	switch {
	case l.err != nil && (!l.ready || !errors.Is(l.err, control.ErrDown)):
		return problem(l.err.Error())
	case !l.ready:
		return loading(activity)
	}
	return view(l.value)
}

func fetch[T any](s *Site, from source[T]) loaded[T] {
	c, now := &s.cache, time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entry(from.key, now)
	if e.loading == nil && now.After(e.rested) && (now.After(e.expires) || e.version != from.version || e.err != nil) {
		done := make(chan struct{})
		e.loading, e.began, e.version = done, now, from.version
		s.workers.Go(func() {
			defer close(done)
			value, err := from.load(s.ctx)
			c.mu.Lock()
			defer c.mu.Unlock()
			if end := time.Now(); e.loading == done {
				if e.err, e.loading = err, nil; err == nil {
					e.value = value
				}
				e.rested, e.expires = end.Add(min(restFactor*end.Sub(now), longestRest)), end.Add(from.maxAge)
			}
		})
	}
	if done, deadline := e.loading, e.began.Add(patience); done != nil {
		c.mu.Unlock()
		select {
		case <-done:
		case <-time.After(time.Until(deadline)):
		}
		c.mu.Lock()
	}
	l := loaded[T]{err: e.err}
	if l.value, l.ready = e.value.(T); e.loading != nil {
		l.waited = time.Since(e.began)
	}
	return l
}

// cached is what was last loaded, if anything.
func cached[T any](s *Site, key string) T {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	value, _ := s.cache.entry(key, time.Now()).value.(T)
	return value
}

func (c *cache) entry(key string, now time.Time) *entry {
	maps.DeleteFunc(c.entries, func(_ string, e *entry) bool { return now.Sub(e.used) > unusedLifetime })
	if c.entries == nil {
		c.entries = map[string]*entry{}
	}
	if c.entries[key] == nil {
		c.entries[key] = &entry{}
	}
	c.entries[key].used = now
	return c.entries[key]
}

// expire follows an action. A load that began before it is disregarded.
func (c *cache) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		e.loading, e.rested, e.expires = nil, time.Time{}, time.Time{}
	}
}
