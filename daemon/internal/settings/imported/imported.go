// Package imported keeps the daemon's copy of the inventory current. mcpctl reads the clients'
// files for it, so that the daemon holds neither their parsers nor their megabytes of history.
package imported

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/inventory"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/program"
)

const (
	// noteDelay keeps the look at the clients' files out of the way of a session's start.
	noteDelay = 2 * time.Second
	scanTime  = 10 * time.Second
	// A file's date may lag behind the clock by a tick.
	clockTick           = 20 * time.Millisecond
	mostScans, mostDirs = 4, 64
)

// Keeper is safe for concurrent use. A nil one has no servers.
type Keeper struct {
	layout paths.Layout
	log    *slog.Logger

	// scanning is held while files are read, and guards scans.
	scanning sync.Mutex
	// scans are for callers whose variables put the clients' files in different places, the latest first.
	scans []*scan

	mu sync.Mutex
	// noted holds when each wrapped server was last noted, and pending the sessions that are yet to be.
	noted   map[string]time.Time
	pending []inventory.Session
	timer   *time.Timer
	// stopped holds, by their name, the keys of the servers that are stopped apart from their namesakes.
	stopped map[string][]string
}

type scan struct {
	inventory.Scan
	variables map[string]string
	dirs      []string
	// stamps is nil if a file changed while it was read.
	stamps []stamp
}

type stamp struct{ size, modified int64 }

// New returns the keeper of a daemon, which must be closed.
func New(layout paths.Layout, log *slog.Logger) *Keeper {
	return &Keeper{layout: layout, log: log, noted: map[string]time.Time{}, stopped: map[string][]string{}}
}

// Saw takes note of a client's session, soon.
func (k *Keeper) Saw(session inventory.Session) {
	if k == nil {
		return
	}
	key := inventory.Line{Command: append([]string{session.Name, session.Mode}, session.Command...), Cwd: session.Dir}.Digest()
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.noted[key]) < time.Minute {
		return
	}
	if len(k.noted) > 1<<12 {
		clear(k.noted)
	}
	k.noted[key], k.pending = time.Now(), append(k.pending, session)
	if len(k.pending) == 1 {
		k.timer = time.AfterFunc(noteDelay, k.Flush)
	}
}

// Flush notes the sessions that are pending now. After it, nothing runs until the next Saw.
func (k *Keeper) Flush() {
	if k == nil {
		return
	}
	k.scanning.Lock()
	defer k.scanning.Unlock()
	k.mu.Lock()
	pending := k.pending
	if k.pending = nil; pending != nil {
		k.timer.Stop()
	}
	k.mu.Unlock()
	var dirs []string
	for _, session := range pending {
		dirs = append(dirs, session.Dir)
	}
	var lessons []inventory.Entry
	for _, session := range pending {
		found := k.current(session.Env, dirs...)
		// Without a look at the files, every server would pass for one that was wrapped by hand.
		if e, worthIt := found.List().Lesson(session); worthIt && found.Files != nil {
			lessons = append(lessons, e)
		}
	}
	// A state folder that was deleted is not made again.
	if _, err := os.Stat(k.layout.StateDir); err != nil || lessons == nil {
		return
	}
	if err := inventory.Remember(k.layout, func(m *inventory.Memory) {
		for _, e := range lessons {
			m.Note(e)
		}
	}); err != nil {
		k.log.Warn("wrapped servers will not be listed once their sessions have ended", "cause", err)
	}
}

// Scan returns the wrapped servers as a client in dir would find them now.
func (k *Keeper) Scan(dir string, environ []string) inventory.Scan {
	if k == nil {
		return inventory.Scan{}
	}
	k.Flush()
	k.scanning.Lock()
	defer k.scanning.Unlock()
	return k.current(environ, dir)
}

func (k *Keeper) current(environ []string, dirs ...string) inventory.Scan {
	variables := config.Variables(environ)
	dirs = slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return !filepath.IsAbs(dir) })
	at := slices.IndexFunc(k.scans, func(s *scan) bool {
		return !slices.ContainsFunc(s.Variables, func(name string) bool { return s.variables[name] != variables[name] })
	})
	if at >= 0 {
		old := k.scans[at]
		isNew := func(dir string) bool { return !slices.Contains(old.dirs, dir) }
		if !slices.ContainsFunc(dirs, isNew) && slices.Equal(old.stamps, stampsOf(old.Files)) {
			return old.Scan
		}
		dirs = append(slices.DeleteFunc(dirs, func(dir string) bool { return !isNew(dir) }), old.dirs[:min(len(old.dirs), mostDirs)]...)
		k.scans = slices.Delete(k.scans, at, at+1)
	}
	fresh, began := &scan{variables: variables, dirs: dirs}, time.Now()
	if err := k.read(environ, fresh); err != nil {
		return inventory.Scan{Faults: []string{fmt.Sprintf("mcpctl, which belongs beside mcpmuxd, did not read the clients' files: %v", err)}}
	}
	fresh.stamps = stampsOf(fresh.Files)
	if slices.ContainsFunc(fresh.stamps, func(s stamp) bool {
		return s.modified > began.Add(-clockTick).UnixNano() && s.modified <= time.Now().UnixNano()
	}) {
		fresh.stamps = nil
	}
	k.scans = slices.Insert(k.scans[:min(len(k.scans), mostScans-1)], 0, fresh)
	return fresh.Scan
}

func (k *Keeper) read(environ []string, into *scan) error {
	ctx, cancel := context.WithTimeout(context.Background(), scanTime)
	defer cancel()
	mcpctl, _ := program.Beside("mcpctl")
	cmd := exec.CommandContext(ctx, mcpctl, append([]string{"inventory"}, into.dirs...)...)
	// The caller's variables say where its clients keep their files. Whose files those are is the daemon's to say.
	cmd.Dir, cmd.Env = k.layout.StateDir, slices.Concat(environ, slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains([]string{"HOME", "USERPROFILE", "SYSTEMROOT", paths.HomeVariable}, strings.ToUpper(name))
	}))
	output, err := cmd.Output()
	if err != nil {
		return err
	}
	return json.Unmarshal(output, &into.Scan)
}

func stampsOf(files []string) []stamp {
	stamps := make([]stamp, len(files))
	for i, file := range files {
		if info, err := os.Stat(file); err == nil {
			stamps[i] = stamp{info.Size(), info.ModTime().UnixNano()}
		}
	}
	return stamps
}
