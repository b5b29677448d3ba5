// Package filewatch reports when the files that match glob patterns have changed
// and come to rest. What follows from that is left to its caller.
package filewatch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/privacy"
)

// quiet is how long the files must rest, so that one build is one change.
const quiet = 300 * time.Millisecond

// pollPause is the time between readings while a change could go unseen in the closed folder.
const pollPause = 2 * time.Second

// Watcher watches folders, since a file may be replaced or not exist yet.
type Watcher struct {
	patterns []pattern
	events   *fsnotify.Watcher
	done     sync.WaitGroup
	// last is the latest reading. Only run uses it once Start has returned.
	last reading
	// closed is a folder that must not be watched, or "". polls says that the patterns depend on what is in it.
	closed string
	polls  bool
}

// Start watches patterns such as src/**/*.ts, which are relative to dir unless
// absolute. changed is called from one goroutine, and must not call Close. Its
// error says that some folder can no longer be watched.
func Start(dir string, patterns []string, changed func(error)) (*Watcher, error) {
	home, _ := os.UserHomeDir()
	return start(dir, patterns, privacy.ClosedFolder(runtime.GOOS, home), changed)
}

func start(dir string, patterns []string, closed string, changed func(error)) (*Watcher, error) {
	w := &Watcher{closed: closed}
	for _, text := range patterns {
		p, err := parse(dir, text)
		if err != nil {
			return nil, err
		}
		w.patterns = append(w.patterns, p)
	}
	var err error
	if w.events, err = fsnotify.NewWatcher(); err != nil {
		return nil, fmt.Errorf("watching files: %w", err)
	}
	if _, err := w.renew(); err != nil {
		return nil, errors.Join(err, w.events.Close())
	}
	w.done.Go(func() { w.run(changed) })
	return w, nil
}

// Close returns once changed will not be called again.
func (w *Watcher) Close() {
	_ = w.events.Close()
	w.done.Wait()
}

func (w *Watcher) run(changed func(error)) {
	reported := w.last.files
	// It starts running, for what changed between the first reading and its watches.
	rested := time.NewTimer(quiet)
	AfterEvents(w.events, w.concerns, rested, quiet, func() {
		grew, err := w.renew()
		if grew {
			rested.Reset(quiet) // Nothing is known yet of whether the new folders rest.
			return
		}
		if w.polls {
			rested.Reset(pollPause)
		}
		if w.last.files != reported {
			reported = w.last.files
			changed(err)
		}
	})
}

// AfterEvents calls act whenever the timer fires, and sets that to a pause after each event of concern. It returns once events is closed.
func AfterEvents(events *fsnotify.Watcher, concerns func(fsnotify.Event) bool, timer *time.Timer, pause time.Duration, act func()) {
	defer timer.Stop()
	for open := true; open; {
		var event fsnotify.Event
		select {
		case event, open = <-events.Events:
			if open && concerns(event) {
				timer.Reset(pause)
			}
		case _, open = <-events.Errors:
			timer.Reset(pause) // Events may have been lost.
		case <-timer.C:
			act()
		}
	}
}

func (w *Watcher) concerns(event fsnotify.Event) bool {
	for _, p := range w.patterns {
		if p.matches(event.Name) || w.last.folders[event.Name] && event.Has(fsnotify.Remove|fsnotify.Rename) ||
			event.Has(fsnotify.Create) && p.leadsThrough(event.Name) && isFolder(event.Name) {
			return true
		}
	}
	return false
}

// renew reads the folders and watches them, and reports whether one was not watched before.
func (w *Watcher) renew() (grew bool, fault error) {
	w.last, w.polls = read(w.patterns), false
	watched := map[string]bool{}
	for _, folder := range w.events.WatchList() {
		if watched[folder] = true; !w.last.folders[folder] {
			_ = w.events.Remove(folder)
		}
	}
	for folder := range w.last.folders {
		if w.closed != "" && config.RealPath(folder) == w.closed {
			w.polls = slices.ContainsFunc(w.patterns, func(p pattern) bool { return p.dependsOn(folder, w.last) })
			continue
		}
		// Adding it again moves the watch to a folder that has replaced another.
		switch err := w.events.Add(folder); {
		case err == nil:
			grew = grew || !watched[folder]
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fsnotify.ErrClosed):
			fault = fmt.Errorf("watching %q: %w; narrow the patterns, or raise the system's limit on watches", folder, err)
		}
	}
	return grew, fault
}
