package settings

import (
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

const (
	// loginWait is how long after the daemon's start a plan waits for the shell. A later answer counts as a change.
	loginWait    = 2 * time.Second
	loginVersion = 1
)

// loginPath is the PATH of a login shell that starts from the system's, and so the same however the daemon was started.
// The answer is stored, so that only a user's first daemon has to wait for a slow profile.
type loginPath struct {
	cancel context.CancelFunc
	done   sync.WaitGroup
	// known is closed when there is no more need to wait.
	known <-chan struct{}

	mu    sync.Mutex
	login string
	used  bool
}

func newLoginPath(base map[string]string, store string, log *slog.Logger, changed func()) *loginPath {
	ctx, cancel := context.WithCancel(context.Background())
	waiting, stopWaiting := context.WithTimeout(ctx, loginWait)
	l := &loginPath{cancel: cancel, known: waiting.Done()}
	base = maps.Clone(base)
	base["PATH"] = systemPath
	// Without a usable store the shell is waited for.
	stored, err := statefile.Load[string](store, loginVersion)
	if err == nil {
		l.login = stored
		stopWaiting()
	}
	l.done.Go(func() {
		defer stopWaiting()
		fresh, err := askLoginShell(ctx, base)
		if err != nil {
			if ctx.Err() == nil {
				log.Warn("the login shell gave no PATH; servers that only its profile finds need an absolute command", "error", err)
			}
			return
		}
		if l.replace(fresh) {
			changed()
		}
		stopWaiting()
		if fresh == stored {
			return
		}
		if err := statefile.Save(store, loginVersion, fresh); err != nil {
			log.Warn("the login shell's PATH cannot be stored", "error", err)
		}
	})
	return l
}

// replace reports whether a plan may hold another PATH than the one that now applies.
func (l *loginPath) replace(login string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.joined()
	l.login = login
	return l.used && l.joined() != before
}

func (l *loginPath) path() string {
	<-l.known
	l.mu.Lock()
	defer l.mu.Unlock()
	l.used = true
	return l.joined()
}

func (l *loginPath) joined() string {
	var dirs []string
	for _, dir := range slices.Concat(filepath.SplitList(l.login), filepath.SplitList(systemPath)) {
		// A relative folder would be looked up in each server's own.
		if filepath.IsAbs(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return plan.JoinPath(dirs)
}

func (l *loginPath) close() {
	l.cancel()
	l.done.Wait()
}
