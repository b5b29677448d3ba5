package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/trust"
)

const (
	// midSave is how long a file that has just become empty or missing is given to come back.
	midSave = 50 * time.Millisecond
	// Past mostCached entries a cache drops what is not in use.
	mostCached = 1024
)

// files remembers each file as it was last read. Every use reads it again, since
// size and time miss a save within one clock tick; only parsing is saved.
type files struct {
	revision *atomic.Uint64

	mu     sync.Mutex
	byPath map[string]*file
}

type file struct {
	mu   sync.Mutex
	read bool
	snapshot
	// latest and approvals are nil until the snapshot has been parsed as such.
	latest, lastGood *config.File
	approvals        *trust.Approvals
}

type snapshot struct {
	content []byte
	err     error
	// listed says that the folder has something of this name, readable or not.
	listed bool
}

func take(path string) snapshot {
	content, err := config.ReadFile(path)
	if err == nil {
		return snapshot{content: content, listed: true}
	}
	_, unlisted := os.Lstat(path)
	if unlisted == nil && errors.Is(err, fs.ErrNotExist) {
		err = errors.New("it is a link to a file that does not exist")
	}
	return snapshot{err: err, listed: unlisted == nil}
}

func (s snapshot) equal(other snapshot) bool {
	return bytes.Equal(s.content, other.content) && (s.err == nil) == (other.err == nil) &&
		(s.err == nil || s.err.Error() == other.err.Error())
}

// refresh reads a file and returns its entry, locked.
func (c *files) refresh(path string) *file {
	c.mu.Lock()
	f := c.byPath[path]
	if f == nil {
		f = &file{}
		c.byPath[path] = f
	}
	c.mu.Unlock()

	f.mu.Lock()
	now := take(path)
	if len(now.content) == 0 && len(f.content) > 0 {
		// Editors truncate a file, or move it aside, before they write it.
		time.Sleep(midSave)
		now = take(path)
	}
	if f.read && now.equal(f.snapshot) {
		return f
	}
	if f.read {
		c.revision.Add(1)
	}
	f.read, f.snapshot, f.latest, f.approvals = true, now, nil, nil
	return f
}

func (c *files) content(path string) ([]byte, error) {
	f := c.refresh(path)
	defer f.mu.Unlock()
	return f.content, f.err
}

// source returns the config file at path as the only element, or nil if there is none.
// A file that the user named has to exist, so its absence is a fault.
func (c *files) source(path string, origin plan.Origin) []plan.Source {
	f := c.refresh(path)
	defer f.mu.Unlock()
	// A folder on the way up that is closed to the user holds no project file of theirs.
	if errors.Is(f.err, fs.ErrNotExist) || origin == plan.Found && !f.listed {
		f.lastGood = nil
		if origin != plan.Given {
			return nil
		}
	}
	switch {
	case f.latest != nil:
	case f.err != nil:
		f.latest = config.Unreadable(path, f.err)
	default:
		f.latest = config.Parse(path, f.content)
	}
	inForce := f.latest
	if !f.latest.Broken {
		f.lastGood = f.latest
	} else if f.lastGood != nil {
		inForce = f.lastGood
	}
	return []plan.Source{{Origin: origin, Dir: config.RealPath(filepath.Dir(path)), Latest: f.latest, InForce: inForce}}
}

func (c *files) approvals(layout paths.Layout) (trust.Approvals, error) {
	f := c.refresh(trust.File(layout))
	defer f.mu.Unlock()
	// Without the content there is no telling that the store is unchanged.
	if f.approvals == nil || f.err != nil {
		approvals, err := trust.Load(layout)
		if err != nil {
			return nil, fmt.Errorf("the approvals cannot be read, so no project file is approved: %w", err)
		}
		f.approvals = &approvals
	}
	return *f.approvals, nil
}

// outdated reports whether a file has changed since it was last read.
func (c *files) outdated(path string) bool {
	c.mu.Lock()
	f := c.byPath[path]
	c.mu.Unlock()
	if f == nil {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.read && !take(path).equal(f.snapshot)
}

// trim keeps the cache from growing with every folder that a session ever started in. inUse is sorted.
func (c *files) trim(inUse []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.byPath) > len(inUse)+mostCached {
		maps.DeleteFunc(c.byPath, func(path string, _ *file) bool {
			_, used := slices.BinarySearch(inUse, path)
			return !used
		})
	}
}
