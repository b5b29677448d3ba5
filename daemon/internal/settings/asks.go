package settings

import (
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"sync"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

const asksVersion, mostAsks = 1, 256

// asks remembers the servers that have asked a question while sessions shared them, the latest last.
type asks struct {
	// file is "" if nothing is stored.
	file string
	log  *slog.Logger

	mu sync.Mutex
	// builds are each a plan.Launch.Kind and its plan.Stamps.Code.
	builds []string
}

type storedAsks struct {
	Builds []string `json:"builds"`
}

func (a *asks) load(file string, log *slog.Logger) {
	stored, err := statefile.Load[storedAsks](file, asksVersion)
	if a.file, a.log, a.builds = file, log, stored.Builds; err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("forgetting which servers ask questions", "cause", err)
	}
}

func (a *asks) has(l *plan.Launch) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Contains(a.builds, l.Kind+l.Stamps.Code)
}

// Unshare makes a server per-session in all later plans, for as long as its program stays the same.
func (s *Settings) Unshare(l *plan.Launch) {
	a, code := &s.asks, l.Restamp().Code
	a.mu.Lock()
	defer a.mu.Unlock()
	a.builds = append(a.builds[max(0, len(a.builds)+1-mostAsks):], l.Kind+code)
	if s.revision.Add(1); a.file == "" {
		return
	}
	if err := statefile.Save(a.file, asksVersion, storedAsks{a.builds}); err != nil {
		a.log.Warn("the next daemon will not know that a server asks questions", "cause", err)
	}
}
