package instance

import (
	"context"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
)

// Start starts the server at once, whatever has gone before.
func (i *Instance) Start() {
	i.update(func() {
		i.startAfresh()
		if i.state == Restarting {
			i.interrupt()
			i.state = Starting
		}
	})
}

// Restart replaces the process. Calls wait for the new one.
func (i *Instance) Restart() {
	i.update(func() {
		i.startAfresh()
		i.lastError = ""
		i.interrupt()
		i.windDown()
	})
}

func (i *Instance) startAfresh() {
	i.failures, i.lastUsed = 0, time.Now()
	i.want(serve)
}

// Stop ends the process. If it is to stay down, only Start and Restart bring it back; otherwise any use does.
func (i *Instance) Stop(stayDown bool) {
	i.update(func() {
		if stayDown || i.wish == forbid {
			i.want(forbid)
		} else {
			i.want(halt)
		}
		i.windDown()
	})
	i.turnAway()
}

// Retire ends the instance for good, after its running calls.
func (i *Instance) Retire() {
	i.update(func() {
		i.want(retire)
		i.windDown()
	})
	i.turnAway()
}

// windDown makes new calls wait from this moment, before the goroutine has noticed the interrupt.
func (i *Instance) windDown() {
	if i.state == Ready || i.state == Restarting {
		i.state = Stopping
	}
}

// SetPolicy applies a changed entry that needs no new process.
func (i *Instance) SetPolicy(policy plan.Policy) {
	i.mu.Lock()
	same := i.policy == policy
	i.mu.Unlock()
	if same {
		return
	}
	i.update(func() {
		i.policy = policy
		// A changed limit may be the very mend for a failure.
		if i.state == Failed || !i.lazy() && (i.wish == probe || i.wish == rest && i.lastUsed.IsZero()) {
			i.startAfresh()
		}
	})
}

// Rouse is called for a new session. It gives a failed or halted server another go.
func (i *Instance) Rouse() {
	if state := i.Offer().State; state == Ready || state == Starting {
		return
	}
	i.update(func() {
		switch {
		case i.state == Failed && i.lazy() && len(i.subscribed()) == 0:
			i.retry(probe)
		case i.state == Failed:
			i.retry(serve)
		case i.wish == halt && i.lazy():
			i.want(rest)
		case i.wish == halt:
			i.want(serve)
		}
		i.considerProbe()
	})
}

// retry allows a failed server one more attempt, unless it has just had one.
func (i *Instance) retry(w wish) {
	if !i.retriedAt.IsZero() && time.Since(i.retriedAt) < catalog.ProbeRetry {
		return
	}
	i.retriedAt = time.Now()
	i.want(w)
}

func (i *Instance) considerProbe() {
	if i.state == Idle && i.wish == rest && i.lazy() && i.shelf.BeginProbe(i) {
		i.want(probe)
	}
}

// ShelfChanged takes up what another instance has stored, or takes over its probe.
func (i *Instance) ShelfChanged() { i.update(i.considerProbe) }

// AwaitSettled waits until the instance is neither starting nor stopping.
func (i *Instance) AwaitSettled(ctx context.Context) error {
	for {
		i.mu.Lock()
		state, settled := i.state, i.settled
		i.mu.Unlock()
		if state != Starting && state != Stopping {
			return nil
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Allow lets a server that starts on use do so again, after a stop or a failure.
func (i *Instance) Allow() {
	i.update(func() {
		if i.wish == halt || i.wish == forbid || i.state == Failed {
			i.failures = 0
			i.want(rest)
		}
	})
}
