// Package pins remembers the tool definitions and instructions that a server
// first offered, and tells which have changed since. Withholding those is left
// to package view.
//
// It fails closed: while pins cannot be read or written, all that a server
// offers counts as a change, and so it does after they were damaged.
package pins

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

const format = 1

// ErrStale means that the server has changed again since its changes were shown.
var ErrStale = errors.New("the server has changed again since its changes were shown")

// Key names a config entry. It leaves out the command, so that pins outlast an upgrade.
type Key struct{ File, Server string }

// Store holds the pins of all servers. It is safe for concurrent use.
type Store struct {
	dir      string
	revision atomic.Uint64

	mu      sync.Mutex
	entries map[Key]*entry
}

type entry struct {
	pinned record
	// unsaved marks a first sight that a restart would forget.
	unsaved bool
}

// Open returns the store in dir, which is made when needed. With "" the pins live in memory.
func Open(dir string) *Store { return &Store{dir: dir, entries: map[Key]*entry{}} }

// Revision grows on every approval.
func (s *Store) Revision() uint64 { return s.revision.Load() }

// Check pins the listing on first sight, and otherwise returns what is new or
// changed in it, with a digest for Approve. An error says why the pins cannot be
// read or written; the changes then cover the whole listing, and the next Check tries again.
func (s *Store) Check(key Key, listing Listing) (changes []Change, digest string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pinned, err := s.pinned(key, listing)
	changes = pinned.changes(listing)
	return changes, digestOf(changes), err
}

// Approve pins the changes that Check returned with digest, or gives ErrStale.
func (s *Store) Approve(key Key, listing Listing, digest string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	pinned, err := s.pinned(key, listing)
	if err != nil {
		return err
	}
	if digestOf(pinned.changes(listing)) != digest {
		return ErrStale
	}
	approved := pinned.with(listing)
	if err := s.save(key, approved); err != nil {
		return err
	}
	s.entries[key].pinned = approved
	s.revision.Add(1)
	return nil
}

// pinned returns the record in force for key, which is empty after an error.
func (s *Store) pinned(key Key, first Listing) (record, error) {
	e := s.entries[key]
	if e == nil {
		stored, seen, err := s.load(key)
		if err != nil {
			return nil, fmt.Errorf("reading the pins of %s: %w", key.Server, err)
		}
		e = &entry{pinned: stored}
		if !seen {
			e = &entry{pinned: stored.with(first), unsaved: true}
		}
		s.entries[key] = e
	}
	if e.unsaved {
		if err := s.save(key, e.pinned); err != nil {
			return nil, err
		}
		e.unsaved = false
	}
	return e.pinned, nil
}

func (s *Store) load(key Key) (stored record, seen bool, err error) {
	if s.dir == "" {
		return nil, false, nil
	}
	stored, err = statefile.Load[record](s.path(key), format)
	switch {
	case errors.Is(err, statefile.ErrDamaged):
		return nil, true, nil
	case errors.Is(err, fs.ErrNotExist):
		seen, err = s.wasSetAside(key)
		return nil, seen, err
	}
	return stored, true, err
}

// wasSetAside finds the damaged file that an earlier daemon moved away. That
// file is the proof that the server has been seen, and needs no write to keep.
func (s *Store) wasSetAside(key Key) (bool, error) {
	files, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	name := filepath.Base(s.path(key))
	return slices.ContainsFunc(files, func(f fs.DirEntry) bool { return strings.HasPrefix(f.Name(), name) }), err
}

func (s *Store) save(key Key, pinned record) error {
	if s.dir == "" {
		return nil
	}
	if err := statefile.Save(s.path(key), format, pinned); err != nil {
		return fmt.Errorf("saving the pins of %s: %w", key.Server, err)
	}
	return nil
}

func (s *Store) path(key Key) string {
	return filepath.Join(s.dir, paths.FileName(key.Server)+"."+hash(key.File, key.Server)[:16]+".json")
}
