package server

import (
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
)

const (
	// longestPauseOfCalls is how long calls are kept back in the hope that those which run are about to end.
	longestPauseOfCalls = time.Second
	// lastDrainTime is for the calls that began while others were waited for.
	lastDrainTime = 5 * time.Second
	drainCheck    = 10 * time.Millisecond
)

// Drain finds a moment at which no call runs, and from then on keeps every call in its queue. A slow
// call is given instance.DrainTime, during which all others go on. What still runs then gets that reply.
func (r *Registry) Drain(failure call.Reply) {
	deadline := time.Now().Add(instance.DrainTime)
	for {
		r.paused.Store(true)
		pausedAt := time.Now()
		if r.awaitCalls(time.Time{}, pausedAt, pausedAt.Add(longestPauseOfCalls)) {
			break
		}
		r.paused.Store(false)
		for _, s := range r.all() {
			s.loop.Do(s.send)
		}
		if !r.awaitCalls(time.Time{}, pausedAt, deadline) || time.Until(deadline) < longestPauseOfCalls {
			r.paused.Store(true)
			r.awaitCalls(time.Now().Add(-instance.DrainTime), time.Now(), deadline.Add(lastDrainTime))
			break
		}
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

// awaitCalls reports whether the calls sent between from and to have ended by the deadline.
func (r *Registry) awaitCalls(from, to, deadline time.Time) bool {
	for ; ; time.Sleep(drainCheck) {
		running := false
		for _, s := range r.all() {
			s.loop.Wait(func() {
				for _, j := range s.calls.jobs {
					running = running || j.place == nil && j.Sent.After(from) && !j.Sent.After(to.Add(drainCheck))
				}
			})
		}
		if !running || time.Now().After(deadline) {
			return !running
		}
	}
}
