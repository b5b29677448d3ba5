// Package autostart connects to the daemon, and starts it when it is down:
// through the service manager where the service is installed, else as a
// process that has no tie to its starter.
package autostart

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/manager"
	"github.com/mcpmux/mcpmux/internal/paths"
)

const (
	// A new daemon may first have to see its predecessor out.
	startTimeout = ipc.ExitWait + 10*time.Second
	dialInterval = 5 * time.Millisecond
)

// Dial connects to the daemon of layout. If it has to start one itself, that
// daemon has the given origin.
func Dial(ctx context.Context, layout paths.Layout, origin ipc.Origin) (net.Conn, error) {
	if conn, err := ipc.Dial(ctx, layout); !errors.Is(err, ipc.ErrDown) {
		return conn, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout,
		fmt.Errorf("mcpmuxd did not answer within %v of its start; see %s", startTimeout, layout.DaemonLog()))
	defer cancel()
	if err := os.MkdirAll(layout.StateDir, 0o700); err != nil {
		return nil, fmt.Errorf("making the state folder: %w", err)
	}
	// Of many who find the daemon down, one starts it and the rest keep dialling.
	turn := flock.New(layout.State("start.lock"))
	defer func() { _ = turn.Unlock() }()
	for {
		mine, err := turn.TryLock()
		if err != nil {
			return nil, fmt.Errorf("locking %s: %w", turn.Path(), err)
		}
		conn, err := ipc.Dial(ctx, layout)
		if mine && errors.Is(err, ipc.ErrDown) {
			conn, err = start(ctx, layout, origin)
		}
		if !errors.Is(err, ipc.ErrDown) {
			return conn, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(dialInterval):
		}
	}
}

// start gives ipc.ErrDown if it is worth another try.
func start(ctx context.Context, layout paths.Layout, origin ipc.Origin) (net.Conn, error) {
	if m := manager.Find(); !layout.Separate && m != nil && m.Installed() && m.Check(ctx) == nil {
		// A broken service is no reason to leave a client without its tools.
		if conn, err := throughManager(ctx, layout, m); !errors.Is(err, ipc.ErrDown) {
			return conn, err
		}
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return spawn(ctx, layout, origin)
}

// await dials until the daemon answers. Once ended is closed, it tries a last time.
func await(ctx context.Context, layout paths.Layout, ended <-chan struct{}) (net.Conn, error) {
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-ended:
			return ipc.Dial(ctx, layout)
		case <-time.After(dialInterval):
		}
		if conn, err := ipc.Dial(ctx, layout); !errors.Is(err, ipc.ErrDown) {
			return conn, err
		}
	}
}
