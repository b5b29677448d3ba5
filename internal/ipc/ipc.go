// Package ipc owns the private link between the daemon and its clients: the
// socket or pipe, and the lock that makes a daemon the only one. gRPC is left to
// package rpc, and starting a daemon to package autostart.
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
	// ErrRunning means that another daemon has this state folder.
	ErrRunning = errors.New("another mcpmuxd is running")
	// ErrDown means that no daemon listens.
	ErrDown = errors.New("mcpmuxd is not running")
)

// ExitWait covers the time that a stopping daemon takes to drain its calls and end its servers.
const ExitWait = 25 * time.Second

const lockName = "mcpmuxd.lock"

// held keeps the lifetime locks from the garbage collector, which would release them.
var held sync.Map

// Listener is the daemon's end of the socket or pipe.
type Listener interface {
	net.Listener
	// Displaced reports whether clients can no longer reach it, because its file was deleted or moved.
	Displaced() bool
}

// Listen makes this process the daemon of layout. It waits for a predecessor
// that is on its way out. Closing the listener removes the socket, but the
// lock stays until the process exits, so that no successor overlaps with it.
func Listen(layout paths.Layout) (Listener, error) {
	if err := os.MkdirAll(layout.StateDir, 0o700); err != nil {
		return nil, fmt.Errorf("making the state folder: %w", err)
	}
	lock := flock.New(layout.State(lockName))
	if err := acquire(lock, layout); err != nil {
		return nil, err
	}
	outer, err := acquireOuter(layout)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	listener, err := listen(layout)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listening in %s: %w", layout.StateDir, err), lock.Unlock(), outer.Unlock())
	}
	held.Store(lock, outer)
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

// acquireOuter waits for a predecessor whose own lock went with the state folder.
// Where the outer lock cannot be used, a daemon runs without it.
func acquireOuter(layout paths.Layout) (*flock.Flock, error) {
	path := OuterLock(layout)
	lock := flock.New(path)
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
	}
	if !ownFile(path) {
		return lock, nil
	}
	// The predecessor watches the file, and learns from this that it should look for its socket.
	_ = os.Chtimes(path, time.Now(), time.Now())
	ctx, cancel := context.WithTimeout(context.Background(), ExitWait)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%w: it has lost %s but still holds %s; end that process", ErrRunning, layout.StateDir, path)
	}
	return lock, nil
}

// Locked reports whether a daemon's process exists. One that is starting or stopping has no socket yet, or no longer.
func Locked(layout paths.Layout) bool {
	return locked(layout.State(lockName)) || ownFile(OuterLock(layout)) && locked(OuterLock(layout))
}

func locked(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Dial connects to the daemon of layout, and makes sure that it is this user's.
func Dial(ctx context.Context, layout paths.Layout) (net.Conn, error) {
	conn, err := dial(ctx, layout)
	if err != nil && !errors.Is(err, ErrDown) {
		return nil, fmt.Errorf("connecting to the mcpmuxd of %s: %w", layout.StateDir, err)
	}
	return conn, err
}
