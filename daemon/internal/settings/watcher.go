package settings

import (
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/mcpmux/mcpmux/daemon/internal/filewatch"
)

// quiet is how long the files must rest before a change is announced.
const quiet = 100 * time.Millisecond

// A watcher watches folders, not files: a save by rename replaces the file, and a file may not exist yet.
type watcher struct {
	log     *slog.Logger
	changed func()
	// closed is a folder that must not be watched, or "".
	closed string
	// events is nil if the system had no watch to give.
	events *fsnotify.Watcher
	done   sync.WaitGroup

	mu    sync.Mutex
	files []string
	// steps are the paths whose change may change what is read from the files.
	steps map[string]bool
	// folders hold the steps. The value says whether the watch on one was set.
	folders map[string]bool
}

func newWatcher(log *slog.Logger, closed string, changed func()) *watcher {
	w := &watcher{log: log, closed: closed, changed: changed}
	events, err := fsnotify.NewWatcher()
	if err != nil {
		log.Warn("config files cannot be watched; run `mcpctl reload` after a change", "error", err)
		return w
	}
	w.events = events
	w.done.Go(w.run)
	return w
}

// watch replaces the sorted set of files, and returns those that are new to it.
func (w *watcher) watch(files []string) (added []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.events == nil || slices.Equal(files, w.files) {
		return nil
	}
	for _, file := range files {
		if _, known := slices.BinarySearch(w.files, file); !known {
			added = append(added, file)
		}
	}
	w.files = files
	w.arm()
	return added
}

func (w *watcher) run() {
	timer := time.NewTimer(quiet)
	timer.Stop()
	filewatch.AfterEvents(w.events, w.concerns, timer, quiet, func() {
		w.mu.Lock()
		w.arm()
		w.mu.Unlock()
		w.changed()
	})
}

func (w *watcher) concerns(event fsnotify.Event) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	path := filepath.Clean(event.Name)
	return w.steps[path] || w.folders[path] && event.Has(fsnotify.Remove|fsnotify.Rename)
}

// arm sets the watches, and does so again if a folder or link appeared before its parent was watched.
func (w *watcher) arm() {
	const mostRounds = 8
	for round := range mostRounds {
		steps := map[string]bool{}
		for _, file := range w.files {
			trace(file, steps)
		}
		if round > 0 && maps.Equal(steps, w.steps) {
			return
		}
		folders := map[string]bool{}
		for step := range steps {
			folder := w.target(step)
			if _, seen := folders[folder]; seen || folder == "" {
				continue
			}
			// Adding it again renews the watch on a folder that was replaced.
			err := w.events.Add(folder)
			if watched, tried := w.folders[folder]; err != nil && (watched || !tried) && !errors.Is(err, fsnotify.ErrClosed) {
				w.log.Warn("a folder cannot be watched; run `mcpctl reload` after changing a config there", "folder", folder, "error", err)
			}
			folders[folder] = err == nil
		}
		for folder := range w.folders {
			if _, kept := folders[folder]; !kept {
				// The watch on a deleted folder is gone already.
				_ = w.events.Remove(folder)
			}
		}
		w.steps, w.folders = steps, folders
	}
}

// target returns what to watch for a step: its folder, or in the closed folder the file itself, or "" if it is no file.
func (w *watcher) target(step string) string {
	if folder := filepath.Dir(step); folder != w.closed {
		return folder
	}
	if isFile(step) {
		return step
	}
	return ""
}

// trace adds the places that decide what path leads to: each link on the way,
// and the file itself or the first part of its path that is missing.
func trace(path string, steps map[string]bool) {
	// The bound is on all links together, since they may form a loop.
	linksLeft := 40
	// follow resolves a path for as long as it leads through folders.
	var follow func(path string) (resolved string, isFolder bool)
	follow = func(path string) (string, bool) {
		if filepath.Dir(path) == path {
			return path, true
		}
		parent, isFolder := follow(filepath.Dir(path))
		if !isFolder {
			return parent, false
		}
		path = filepath.Join(parent, filepath.Base(path))
		info, err := os.Lstat(path)
		if err != nil || info.Mode()&os.ModeSymlink == 0 {
			return path, err == nil && info.IsDir()
		}
		steps[path] = true
		target, err := os.Readlink(path)
		if linksLeft--; err != nil || linksLeft < 0 {
			return path, false
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(parent, target)
		}
		return follow(filepath.Clean(target))
	}
	end, _ := follow(path)
	steps[end] = true
}

func (w *watcher) close() {
	if w.events != nil {
		_ = w.events.Close()
		w.done.Wait()
	}
}
