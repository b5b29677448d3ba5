// Package ipc owns the private link between the daemon and its clients: the
// socket or pipe, the lock that makes a daemon the only one, and the gRPC
// settings of both ends. Starting a daemon is left to package autostart.
package ipc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpmux/mcpmux/internal/paths"
)

// Origin tells how a daemon was started.
type Origin string

// The origins. Only an OnDemand daemon exits when it is idle.
const (
	Foreground Origin = "foreground"
	Detached   Origin = "detached"
	OnDemand   Origin = "on-demand"
	Service    Origin = "service"
)

var (
	// ErrRunning means that another daemon has these places.
	ErrRunning = errors.New("another mcpmuxd is running")
	// ErrDown means that no daemon listens.
	ErrDown = errors.New("mcpmuxd is not running")
)

// ExitWait covers the time that a stopping daemon takes to drain its calls and end its servers.
const ExitWait = 20 * time.Second

const lockName = "mcpmuxd.lock"

// held keeps the lifetime locks from the garbage collector, which would release them.
var held sync.Map

// Listen makes this process the daemon of places. It waits for a predecessor
// that is on its way out. Closing the listener removes the socket, but the
// lock stays until the process exits, so that no successor overlaps with it.
func Listen(layout paths.Layout) (net.Listener, error) {
	if err := os.MkdirAll(layout.StateDir, 0o700); err != nil {
		return nil, fmt.Errorf("making the state folder: %w", err)
	}
	lock := flock.New(layout.State(lockName))
	if err := acquire(lock, layout); err != nil {
		return nil, err
	}
	listener, err := listen(layout)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listening in %s: %w", layout.StateDir, err), lock.Unlock())
	}
	held.Store(lock, nil)
	return listener, nil
}

func acquire(lock *flock.Flock, layout paths.Layout) error {
	ctx, cancel := context.WithTimeout(context.Background(), ExitWait)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if locked, err := lock.TryLock(); err != nil {
			return fmt.Errorf("locking %s: %w", lock.Path(), err)
		} else if locked {
			return nil
		}
		if conn, err := Dial(ctx, layout); err == nil {
			_ = conn.Close()
			return ErrRunning
		}
	}
	return fmt.Errorf("%w: it holds %s but does not answer; end that process", ErrRunning, lock.Path())
}

// Locked reports whether a daemon's process exists. One that is starting or stopping has no socket yet, or no longer.
func Locked(layout paths.Layout) bool {
	lock := flock.New(layout.State(lockName), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Dial connects to the daemon of places, and makes sure that it is this user's.
func Dial(ctx context.Context, layout paths.Layout) (net.Conn, error) {
	conn, err := dial(ctx, layout)
	if err != nil && !errors.Is(err, ErrDown) {
		return nil, fmt.Errorf("connecting to the mcpmuxd of %s: %w", layout.StateDir, err)
	}
	return conn, err
}
