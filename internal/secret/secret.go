// Package secret keeps named values in the OS keyring, or in a private file
// where there is none. What the values mean is left to its callers.
package secret

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

// KeyringVariable sends new values to the file, even where there is a keyring, if it is "off".
const KeyringVariable = "MCPMUX_KEYRING"

// ErrNotFound means that no value of that name is stored.
var ErrNotFound = errors.New("no such secret")

const format = 1

// The file lists every name, so a value in a keyring that is out of reach is
// not taken for a missing one, and a missing one never wakes the keyring.
type index map[string]entry

type entry struct {
	Value []byte `json:"value,omitzero"`
	// Items hold the value, in order, if it is in the keyring.
	Items []string `json:"items,omitzero"`
}

// Store is one set of named values. Several processes may use it at once.
type Store struct {
	file     string
	keyring  *keyring
	fileOnly bool
}

// Open returns the user's secrets. It touches neither the disk nor the keyring.
func Open(layout paths.Layout) *Store {
	return &Store{
		file:     layout.State("secrets.json"),
		keyring:  systemKeyring(),
		fileOnly: layout.Separate || os.Getenv(KeyringVariable) == "off",
	}
}

// Logins returns the store of OAuth tokens, which no ${secret:NAME} can reach.
func (s *Store) Logins() *Store {
	logins := *s
	logins.file = filepath.Join(filepath.Dir(s.file), "logins.json")
	return &logins
}

// File returns the file to which a new value would go, unless that would go to the keyring.
func (s *Store) File() (path string, used bool) { return s.file, !s.hasKeyring() }

func (s *Store) hasKeyring() bool { return !s.fileOnly && s.keyring.exists() }

// Revision changes whenever a value does. It costs one look at the disk, and none at the keyring.
func (s *Store) Revision() string {
	info, err := os.Stat(s.file)
	if err != nil {
		return "none"
	}
	return fmt.Sprint(info.ModTime().UnixNano(), info.Size())
}

// List returns the names, sorted.
func (s *Store) List() ([]string, error) {
	entries, err := s.load()
	return slices.Sorted(maps.Keys(entries)), err
}

// Get returns a value, or ErrNotFound.
func (s *Store) Get(name string) (string, error) {
	entries, err := s.load()
	if err == nil && entries[name].Items != nil {
		// A writer removes the items that it has replaced.
		var unlock func()
		if entries, unlock, err = s.lock(); err == nil {
			defer unlock()
		}
	}
	if err != nil {
		return "", err
	}
	return s.value(entries, name)
}

func (s *Store) value(entries index, name string) (string, error) {
	found, ok := entries[name]
	switch {
	case !ok:
		return "", ErrNotFound
	case found.Items == nil:
		return string(found.Value), nil
	}
	value, err := s.keyring.read(found.Items)
	if err != nil {
		return "", fmt.Errorf("it is kept in the OS keyring, which did not give it (%w); unlock the keyring, or store it again", err)
	}
	return value, nil
}

// Set stores a value. If it fails, the earlier value stays.
func (s *Store) Set(name, value string) error {
	entries, unlock, err := s.lock()
	if err != nil {
		return err
	}
	defer unlock()
	return s.put(entries, name, value, value != "" && s.hasKeyring())
}

// Swap stores next where old is kept, provided that the value is still old, and reports whether it did.
func (s *Store) Swap(name, old, next string) (bool, error) {
	entries, unlock, err := s.lock()
	if err != nil {
		return false, err
	}
	defer unlock()
	current, err := s.value(entries, name)
	if errors.Is(err, ErrNotFound) || err == nil && current != old {
		return false, nil
	}
	if err == nil {
		err = s.put(entries, name, next, entries[name].Items != nil)
	}
	return err == nil, err
}

func (s *Store) put(entries index, name, value string, inKeyring bool) error {
	old, next := entries[name], entry{Value: []byte(value)}
	if inKeyring {
		items, err := s.keyring.write(name, value)
		if err != nil {
			// The user may have declined to unlock it, which is no consent to a file.
			return fmt.Errorf("the OS keyring did not take the value (%w); unlock it, or set %s=off to use a private file", err, KeyringVariable)
		}
		next = entry{Items: items}
	}
	entries[name] = next
	if err := statefile.Save(s.file, format, entries); err != nil {
		return errors.Join(err, s.keyring.remove(next.Items))
	}
	_ = s.keyring.remove(old.Items) // The new value is in force either way.
	return nil
}

// Delete removes a value, or returns ErrNotFound.
func (s *Store) Delete(name string) error {
	entries, unlock, err := s.lock()
	if err != nil {
		return err
	}
	defer unlock()
	old, ok := entries[name]
	if !ok {
		return ErrNotFound
	}
	delete(entries, name)
	if err := statefile.Save(s.file, format, entries); err != nil {
		return err
	}
	if err := s.keyring.remove(old.Items); err != nil {
		return fmt.Errorf("mcpmux no longer uses it, but the OS keyring still holds it (%w); remove %q there", err, old.Items)
	}
	return nil
}

func (s *Store) load() (index, error) {
	entries, err := statefile.Load[index](s.file, format)
	if errors.Is(err, fs.ErrNotExist) || err == nil && entries == nil {
		return index{}, nil
	}
	return entries, err
}

// lock shuts out other goroutines and processes, and then reads the index.
func (s *Store) lock() (index, func(), error) {
	if err := os.MkdirAll(filepath.Dir(s.file), 0o700); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*keyringTimeout)
	defer cancel()
	lock := flock.New(s.file + ".lock")
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, nil, fmt.Errorf("waiting for another mcpmux to finish with %s: %w", s.file, err)
	}
	unlock := func() { _ = lock.Unlock() }
	entries, err := s.load()
	if err != nil {
		unlock()
		return nil, nil, err
	}
	return entries, unlock, nil
}
