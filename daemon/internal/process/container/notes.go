package container

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpmux/mcpmux/internal/statefile"
)

const (
	noteFormat = 1
	// giveUpAfter is how long the containers of an engine that never answers are remembered.
	giveUpAfter = 30 * 24 * time.Hour
)

// notes has a file for each container that may exist.
type notes struct {
	folder string

	mu sync.Mutex
	// overdue are the removals that have failed, or that an earlier daemon has left.
	overdue []removal
}

func openNotes(stateDir string) *notes {
	if stateDir == "" {
		return &notes{}
	}
	n := &notes{folder: filepath.Join(stateDir, "containers")}
	files, _ := os.ReadDir(n.folder)
	for _, file := range files {
		path := filepath.Join(n.folder, file.Name())
		if r, err := statefile.Load[removal](path, noteFormat); err == nil && r.Label != "" {
			n.overdue = append(n.overdue, r)
		}
	}
	return n
}

func (n *notes) file(r removal) string {
	_, id, _ := strings.Cut(r.Label, "=")
	return filepath.Join(n.folder, id+".json")
}

// add returns the note as a held file, if it can. On a full disk, the waiting shell alone has to do.
func (n *notes) add(r removal) []*os.File {
	if n.folder == "" || statefile.Save(n.file(r), noteFormat, r) != nil {
		return nil
	}
	held, err := statefile.Hold(n.file(r))
	if err != nil {
		return nil
	}
	return []*os.File{held}
}

// isHeld reports that the container's server still runs, as a shim's child.
func (n *notes) isHeld(r removal) bool {
	lock := flock.New(n.file(r), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	free, err := lock.TryLock()
	return err == nil && !free
}

// claim takes a removal off those that are overdue.
func (n *notes) claim(label string) (r removal, found bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	at := slices.IndexFunc(n.overdue, func(r removal) bool { return r.Label == label })
	if at >= 0 {
		r = n.overdue[at]
		n.overdue = slices.Delete(n.overdue, at, at+1)
	}
	return r, at >= 0
}

func (n *notes) drop(r removal) {
	if n.folder != "" {
		_ = os.Remove(n.file(r))
	}
}

func (n *notes) postpone(r removal) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.overdue = append(n.overdue, r)
}

// retry does the overdue removals of one engine, or of all if that is "". An engine that fails is not asked again.
func (n *notes) retry(ctx context.Context, engine string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	failed := map[string]bool{}
	n.overdue = slices.DeleteFunc(n.overdue, func(r removal) bool {
		id := r.engineID()
		if engine != "" && id != engine || n.isHeld(r) {
			return false
		}
		if failed[id] = failed[id] || r.do(ctx) != nil; failed[id] {
			if info, err := os.Stat(n.file(r)); err != nil || time.Since(info.ModTime()) < giveUpAfter {
				return false
			}
		}
		n.drop(r)
		return true
	})
}
