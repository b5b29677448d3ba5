package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// ProbeRetry is the least time between two attempts on a server that has failed.
const ProbeRetry = 30 * time.Second

// A Reader is told, with no lock held, when its shelf has changed.
type Reader interface{ ShelfChanged() }

// Shelf is the stored catalog of one key, and who is finding it out. Instances with the same key share it.
type Shelf struct {
	store  *Store
	key    string
	saving sync.Mutex

	// The store's lock guards the rest.
	readers  map[Reader]bool
	contents Contents
	prober   Reader
	failedAt time.Time
}

// Contents is the state of a shelf.
type Contents struct {
	// Catalog is nil if none is stored.
	Catalog *Catalog
	// ProbedSince is set while a probe runs.
	ProbedSince time.Time
	// Failure is why the last probe failed.
	Failure string
}

// Shelf returns the shelf of the key that parts make up. The reader must Leave it.
func (s *Store) Shelf(reader Reader, parts ...string) *Shelf {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	key := hex.EncodeToString(sum[:16])
	s.mu.Lock()
	defer s.mu.Unlock()
	shelf := s.shelves[key]
	if shelf == nil {
		shelf = &Shelf{store: s, key: key, readers: map[Reader]bool{}, contents: Contents{Catalog: s.load(key)}}
		s.shelves[key] = shelf
	}
	shelf.readers[reader] = true
	return shelf
}

// Leave ends a reader's use of the shelf.
func (f *Shelf) Leave(reader Reader) {
	f.EndProbe(reader, "")
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	delete(f.readers, reader)
	if len(f.readers) == 0 && f.store.dir != "" {
		delete(f.store.shelves, f.key)
	}
}

// Contents returns the shelf's state.
func (f *Shelf) Contents() Contents {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	return f.contents
}

// Put stores what a running server offers.
func (f *Shelf) Put(c *Catalog) {
	f.saving.Lock()
	defer f.saving.Unlock()
	var same bool
	f.change(func() bool {
		same = c.equal(f.contents.Catalog)
		f.store.current[f.key] = true
		f.contents, f.prober = Contents{Catalog: c}, nil
		return true
	})
	if !same {
		f.store.save(f.key, c)
	}
}

func (c *Catalog) equal(other *Catalog) bool {
	return other != nil && c.Greeting == other.Greeting && slices.EqualFunc(c.Lists[:], other.Lists[:], func(a, b List) bool {
		return a.Digest == b.Digest && slices.Equal(a.Faults, b.Faults)
	})
}

// BeginProbe reports whether the reader should start its server just to see what it offers.
func (f *Shelf) BeginProbe(reader Reader) bool {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	confirmed := f.store.current[f.key] && f.contents.Catalog != nil
	if confirmed || f.prober != nil || !f.failedAt.IsZero() && time.Since(f.failedAt) < ProbeRetry {
		return false
	}
	f.prober, f.contents.ProbedSince = reader, time.Now()
	return true
}

// EndProbe ends the reader's probe, if it has one. Without a failure another reader may take over.
func (f *Shelf) EndProbe(reader Reader, failure string) {
	f.change(func() bool {
		if f.prober != reader {
			return false
		}
		f.prober, f.contents.ProbedSince, f.contents.Failure = nil, time.Time{}, failure
		if failure != "" {
			f.failedAt = time.Now()
		}
		return true
	})
}

func (f *Shelf) change(apply func() (changed bool)) {
	var readers []Reader
	f.store.mu.Lock()
	if apply() {
		readers = slices.Collect(maps.Keys(f.readers))
	}
	f.store.mu.Unlock()
	for _, reader := range readers {
		reader.ShelfChanged()
	}
}
