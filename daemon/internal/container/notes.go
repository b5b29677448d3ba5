package container

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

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

func (n *notes) add(r removal) {
	if n.folder != "" {
		_ = statefile.Save(n.file(r), noteFormat, r) // On a full disk, the waiting shell alone has to do.
	}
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
		if engine != "" && id != engine {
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
