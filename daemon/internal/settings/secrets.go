package settings

import (
	"errors"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
)

const (
	// quickLookup is how long plans wait for a lookup, counted from its start.
	quickLookup = 25 * time.Millisecond
	// reloadWait takes its place after a reload, whose caller expects the new values to apply when it returns.
	reloadWait = time.Second
	// retryPause follows a slow failure, since each attempt may bring up a prompt.
	retryPause = 30 * time.Second
)

// secrets looks up secrets in the background and remembers them, since a keyring is slow, may prompt, and may never answer.
type secrets struct {
	lookup func(name string) (string, error)
	// changed is called when a lookup ends otherwise than a plan was told.
	changed func()

	mu           sync.Mutex
	byName       map[string]*secret
	patientUntil time.Time
}

type secret struct {
	// value and err are the last outcome, which stands while the next lookup runs.
	value string
	err   error
	// running is the lookup whose outcome counts, if one is under way.
	running *lookup
	// The outcome is final, or else the secret is looked up again from retryAt on.
	final   bool
	retryAt time.Time
	// told says that a plan has been given the outcome.
	told bool
}

type lookup struct {
	done      chan struct{}
	waitUntil time.Time
}

// get returns plan.ErrPending if the first lookup of a name is not quick.
func (s *secrets) get(name string) (string, error) {
	entry, running := s.begin(name)
	if running != nil {
		select {
		case <-running.done:
		case <-time.After(time.Until(running.waitUntil)):
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	entry.told = true
	return entry.value, entry.err
}

func (s *secrets) begin(name string) (*secret, *lookup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.byName[name]
	if entry == nil {
		entry = &secret{err: plan.ErrPending}
		s.byName[name] = entry
	}
	if now := time.Now(); entry.running == nil && !entry.final && !now.Before(entry.retryAt) {
		entry.running = &lookup{done: make(chan struct{}), waitUntil: now.Add(max(quickLookup, s.patientUntil.Sub(now)))}
		// A keyring's call cannot be interrupted, so nobody waits for this goroutine. The store's time limit ends it.
		go s.run(name, entry, entry.running)
	}
	return entry, entry.running
}

func (s *secrets) run(name string, entry *secret, this *lookup) {
	defer close(this.done)
	began := time.Now()
	value, err := s.lookup(name)

	s.mu.Lock()
	defer s.mu.Unlock()
	if entry.running != this {
		return
	}
	// One failure after another is no news. To announce it would have every plan made, and the lookup tried, without end.
	failedBefore := entry.err != nil && !errors.Is(entry.err, plan.ErrPending)
	same := err != nil && failedBefore || err == nil && entry.err == nil && value == entry.value
	if entry.told && !same {
		entry.told = false
		s.changed()
	}
	entry.value, entry.err, entry.final, entry.running = value, err, err == nil, nil
	if time.Since(began) > quickLookup {
		entry.retryAt = time.Now().Add(retryPause)
	}
}

// forget has each secret looked up again when it is next needed. Servers keep their values until then.
func (s *secrets) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.patientUntil = time.Now().Add(reloadWait)
	for _, entry := range s.byName {
		entry.running, entry.final, entry.retryAt = nil, false, time.Time{}
	}
}
