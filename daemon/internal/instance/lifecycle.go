package instance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
)

const (
	// DrainTime is how long running calls may go on when a server or the daemon stops.
	DrainTime  = 10 * time.Second
	maxBackoff = 30 * time.Second
	// stableRun is how long a server must have been ready for its earlier failures to be forgotten.
	stableRun = time.Minute
)

// live is the instance's goroutine, and the only one that starts or ends a process.
func (i *Instance) live() {
	defer close(i.done)
	for {
		ctx, cancel := context.WithCancel(context.Background())
		if !i.awaitNeed(cancel) {
			cancel()
			break
		}
		r := i.newRun()
		if err := i.runOnce(ctx, r); err != nil && ctx.Err() == nil {
			i.backOff(ctx, i.fail(r, err))
		} else {
			i.record(events.Stop, "")
		}
		cancel()
		i.update(func() {
			if i.run = nil; i.state != Failed {
				i.settle()
			}
		})
		i.shelf.EndProbe(i, "")
		i.turnAway()
	}
	i.shelf.Leave(i)
	i.resourceShelf.Leave(i)
}

// awaitNeed waits until a process is wanted, and reports false once none ever will be.
func (i *Instance) awaitNeed(interrupt context.CancelFunc) bool {
	for {
		i.mu.Lock()
		wish := i.wish
		if wish == serve || wish == probe {
			i.interrupt = interrupt
		}
		// An order may have come and gone before this goroutine saw it.
		stranded := i.state == Starting && wish != serve && wish != probe
		i.mu.Unlock()
		if stranded {
			i.update(i.settle)
			i.shelf.EndProbe(i, "")
		}
		switch wish {
		case serve, probe:
			return true
		case retire:
			return false
		default:
			<-i.nudges
		}
	}
}

// runOnce is the life of one process. It returns nil if that was ended on purpose.
func (i *Instance) runOnce(ctx context.Context, r *run) error {
	i.record(events.Start, "")
	b, skipProbe, err := backend.Connect(ctx, r.config())
	if ctx.Err() == nil {
		i.update(func() { i.skipProbe = skipProbe })
	}
	if err != nil {
		return err
	}
	defer r.close()
	if err = r.adopt(ctx, b); err != nil {
		return err
	}
	i.becomeReady(ctx, r)
	if err = i.serveUntilEnd(ctx, r); err == nil {
		i.drain(r)
	}
	i.update(func() {
		r.closed, i.state = true, Stopping
		if err == nil {
			// A server that is often stopped when idle may never have a run of stableRun.
			i.failures = 0
		}
	})
	cause := "was stopped before it replied"
	if err != nil {
		cause = r.explain(err)
	}
	i.abortRunning(call.Unavailable("%s: %s", i.Launch.Name, cause))
	return err
}

func (i *Instance) serveUntilEnd(ctx context.Context, r *run) error {
	for {
		var idle <-chan time.Time
		if left, counting := i.idleLeft(r); counting && left <= 0 {
			return nil
		} else if counting {
			idle = time.After(left)
		}
		select {
		case <-r.backend.Ended():
			return r.backend.Err()
		case <-ctx.Done():
			return nil
		case <-i.nudges:
		case <-idle:
		}
	}
}

// idleLeft says how long an unused process may still stay. At zero it has been told to stop.
func (i *Instance) idleLeft(r *run) (left time.Duration, counting bool) {
	hasTasks := r.backend.HasTasks()
	i.mu.Lock()
	defer i.mu.Unlock()
	switch {
	case i.wish == probe:
	case i.wish != serve || i.policy.IdleStop == 0:
		return 0, false
	case len(i.calls) > 0 || hasTasks || len(i.subscribed()) > 0:
		left = i.policy.IdleStop
	default:
		left = i.policy.IdleStop - time.Since(i.lastUsed)
	}
	if left <= 0 {
		i.wish, i.state = rest, Stopping
	}
	return left, true
}

func (i *Instance) drain(r *run) {
	i.update(func() { i.state = Stopping })
	for limit := time.After(DrainTime); len(i.running()) > 0; {
		select {
		case <-i.nudges:
		case <-r.backend.Ended():
			return
		case <-limit:
			return
		}
	}
}

// fail records a failure, and returns how long to wait before the next attempt.
func (i *Instance) fail(r *run, err error) (backoff time.Duration) {
	cause := r.explain(err)
	r.log.Note("mcpmux", err.Error())
	i.update(func() {
		ranFor := time.Duration(0)
		if !r.readyAt.IsZero() {
			ranFor = time.Since(r.readyAt)
		}
		if ranFor >= stableRun {
			i.failures = 0
		}
		i.run = nil
		if errors.Is(err, transport.ErrExpired) && ranFor > 0 && time.Since(i.renewedAt) > time.Second {
			i.state, i.renewedAt = Starting, time.Now()
			return
		}
		i.lastError = cause
		i.failures++
		if i.wish != serve && i.wish != probe {
			return
		}
		if i.failures > i.policy.MaxRestarts || i.wish == probe || errors.Is(err, transport.ErrNeedsUser) {
			i.wish, i.state = rest, Failed
			return
		}
		i.state = Restarting
		i.counts.Restarts++
		backoff = i.policy.RestartBackoff
		for n := 1; n < i.failures && backoff < maxBackoff; n++ {
			backoff *= 2
		}
	})
	i.shelf.EndProbe(i, cause)
	i.record(events.Exit, cause)
	return min(backoff, maxBackoff)
}

func (i *Instance) backOff(ctx context.Context, backoff time.Duration) {
	select {
	case <-time.After(backoff):
	case <-ctx.Done():
	}
}

// explain says what happened and where to look, with no secret in it.
func (r *run) explain(err error) string {
	text := r.Mask(err.Error())
	if errors.Is(err, transport.ErrNeedsUser) || r.instance.Launch.URL != "" {
		return text
	}
	if tail := r.log.Tail(); tail != "" {
		text += fmt.Sprintf(": %q", tail)
	}
	return text + "; see mcpctl logs " + r.instance.Launch.Name
}
