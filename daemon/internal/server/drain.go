package server

import (
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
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
		s.loop.Wait(func() {
			for _, j := range s.calls.jobs {
				if j.place == nil {
					s.abort(j, failure, failure.Message())
				}
			}
		})
	}
}

// resume ends a pause. Once time is short, a server with a slow call stays paused, since another such call could not finish.
func (d *drain) resume() {
	late := time.Since(d.began) >= instance.DrainTime
	for _, s := range d.all() {
		s.loop.Wait(func() { s.calls.paused = late && d.awaits(s) })
	}
	d.paused.Store(false)
	for _, s := range d.all() {
		s.loop.Do(s.send)
	}
}

// awaitCalls reports whether the calls have ended, or had their time, by the deadline.
func (d *drain) awaitCalls(deadline time.Time) bool {
	for ; ; time.Sleep(drainCheck) {
		running := false
		for _, s := range d.all() {
			s.loop.Wait(func() { running = running || d.awaits(s) })
		}
		if !running || !time.Now().Before(deadline) {
			return !running
		}
	}
}

// awaits runs on the server's loop.
func (d *drain) awaits(s *Server) bool {
	for _, j := range s.calls.jobs {
		if j.place == nil && !j.Sent.Before(d.from) && (d.to.IsZero() || j.Sent.Before(d.to)) &&
			min(time.Since(j.Sent), time.Since(d.began)) < instance.DrainTime {
			return true
		}
	}
	return false
}
