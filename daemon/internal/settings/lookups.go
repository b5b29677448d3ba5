package settings

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/mcpmux/mcpmux/internal/config"
)

// links resolves PATH folders. One stat shows whether a path still leads to the same folder.
type links struct {
	mu    sync.Mutex
	known map[string]link
}

type link struct {
	target string
	info   fs.FileInfo
}

func (l *links) resolve(dir string) string {
	info, err := os.Stat(dir)
	if err != nil {
		return filepath.Clean(dir)
	}
	l.mu.Lock()
	known, ok := l.known[dir]
	l.mu.Unlock()
	// The time tells apart a new folder that was given the inode of a deleted one.
	if ok && os.SameFile(known.info, info) && known.info.ModTime().Equal(info.ModTime()) {
		return known.target
	}
	known = link{config.RealPath(dir), info}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.known == nil || len(l.known) >= mostCached {
		l.known = map[string]link{}
	}
	l.known[dir] = known
	return known.target
}

// secrets remembers the secrets that were found, since a keyring is slow and may prompt.
type secrets struct {
	lookup func(name string) (string, error)
	// known holds a *secret by name.
	known sync.Map
}

type secret struct {
	mu    sync.Mutex
	value string
	found bool
}

func (s *secrets) get(name string) (string, error) {
	stored, _ := s.known.LoadOrStore(name, &secret{})
	entry := stored.(*secret)
	entry.mu.Lock()
	defer entry.mu.Unlock()
	if !entry.found {
		value, err := s.lookup(name)
		if err != nil {
			return "", err
		}
		entry.value, entry.found = value, true
	}
	return entry.value, nil
}

func (s *secrets) forget() { s.known.Clear() }
