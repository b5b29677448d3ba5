package registry

import (
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
)

const (
	// longestPauseOfCalls is how long all calls are kept back in the hope that those which run are about to end.
	longestPauseOfCalls = time.Second
	// lastDrainTime is for the calls that began while others were waited for.
	lastDrainTime = 5 * time.Second
	drainCheck    = 10 * time.Millisecond
)

// A drain is the wait for running calls at the daemon's end.
type drain struct {
	*Registry
	began time.Time
	// Only the calls sent between from and to are waited for. Neither bounds them while it is zero.
	from, to time.Time
}

// Drain finds a moment at which no call runs, and from then on keeps every call in its queue. A slow
// call is given instance.DrainTime, during which all others go on. What still runs then gets that reply.
func (r *Registry) Drain(failure call.Reply) {
	d := drain{Registry: r, began: time.Now()}
	lastPause := d.began.Add(instance.DrainTime + lastDrainTime - longestPauseOfCalls)
	for {
		r.paused.Store(true)
		isLast := !time.Now().Before(lastPause)
		if d.awaitCalls(time.Now().Add(longestPauseOfCalls)) || isLast {
			break
		}
		d.to = time.Now()
		d.resume()
		if !d.awaitCalls(lastPause) {
			// The last pause is not spent on calls that are known to be slow.
			d.from = d.to
		}
		d.to = time.Time{}
	}
	for _, s := range r.all() {
		s.FailRunning(failure)
	}
}

// resume ends a pause. Once time is short, a server with a slow call stays paused, since another such call could not finish.
func (d *drain) resume() {
	late := time.Since(d.began) >= instance.DrainTime
	slow := map[*server.Server]bool{}
	for _, s := range d.all() {
		slow[s] = late && s.Runs(d.awaits)
		s.Pause(true)
	}
	d.paused.Store(false)
	for _, s := range d.all() {
		s.Pause(slow[s])
	}
}

// awaitCalls reports whether the calls have ended, or had their time, by the deadline.
func (d *drain) awaitCalls(deadline time.Time) bool {
	for ; ; time.Sleep(drainCheck) {
		running := slices.ContainsFunc(d.all(), func(s *server.Server) bool { return s.Runs(d.awaits) })
		if !running || !time.Now().Before(deadline) {
			return !running
		}
	}
}

// awaits reports whether a call that was sent then is waited for.
func (d *drain) awaits(sent time.Time) bool {
	return !sent.Before(d.from) && (d.to.IsZero() || sent.Before(d.to)) && min(time.Since(sent), time.Since(d.began)) < instance.DrainTime
}
