package host

import (
	"context"
	"log/slog"

	"github.com/fsnotify/fsnotify"

	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// awaitDisplaced returns true once no client can reach the listener, or false when ctx ends.
// A change in the state folder is one occasion to look, and a successor's touch of the outer lock the other.
func awaitDisplaced(ctx context.Context, listener ipc.Listener, layout paths.Layout, log *slog.Logger) bool {
	if ipc.OuterLock(layout) == "" {
		return false
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		log.Warn("a deletion of the state folder would go unnoticed", "cause", err)
		return false
	}
	defer func() { _ = watcher.Close() }()
	// Either is enough, and the first fails if the folder has gone already.
	_, _ = watcher.Add(layout.StateDir), watcher.Add(ipc.OuterLock(layout))
	for ctx.Err() == nil && !listener.Displaced() {
		select {
		case <-watcher.Events:
		case <-watcher.Errors:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
