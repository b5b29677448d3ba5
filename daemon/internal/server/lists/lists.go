// Package lists decides when one list of a running server is fetched again, and how long a
// client waits for that. Its steps are pure; package server does the fetching.
package lists

import "time"

const (
	// refreshWait is how long a list that is being fetched again is waited for.
	refreshWait = time.Second
	// recheckAfter is how often a server that announces no changes is asked again, when a session lists.
	recheckAfter = 30 * time.Second
	// justFetched is for how long a fetch may stand for the one that a client asks for.
	justFetched = time.Second
	// Some servers change a list, or say so, whenever they are asked for it. After freeFetches that each came
	// within streakGap of the last, a fetch waits firstPause, and each further one twice as long.
	freeFetches  = 8
	streakGap    = time.Second
	firstPause   = 250 * time.Millisecond
	longestPause = 30 * time.Second
)

// State says how current one list of a process is. The zero State has never been asked for.
type State struct {
	FetchedAt time.Time
	// Failure is that of the last fetch.
	Failure string
	// DueAt is when the next fetch is to begin. It is zero if none is.
	DueAt time.Time

	// staleSince is set while a fetch is due or under way. Fetches that follow on each other
	// keep the first one's, so that nobody waits without end for a list that keeps changing.
	staleSince time.Time
	fetching   bool
	// again is set if the list changed during the fetch. announced is set if the server said so, and echoes if it had before the fetch.
	again, announced, echoes bool
	streak                   int
	// given is set once a client has had the last fetch's result.
	given bool
}

// Cause says why a list may have changed.
type Cause int

// The causes.
const (
	Unannounced Cause = iota
	Announced
	// ByCall is an announcement during a call, which is probably that call's doing, and no echo.
	ByCall
)

// Stale has the list fetched, one fetch at a time.
func (s State) Stale(cause Cause, now time.Time) State {
	s.announced = s.announced || cause != Unannounced
	switch {
	case s.fetching:
		s.again = true
	case s.staleSince.IsZero():
		if now.Sub(s.FetchedAt) > streakGap {
			s.streak = 0
		}
		s.staleSince, s.DueAt = now, now.Add(s.pause())
	}
	if soon := now.Add(firstPause); cause == ByCall && s.DueAt.After(soon) {
		s.DueAt = soon
	}
	return s
}

func (s State) pause() time.Duration {
	if s.streak < freeFetches {
		return 0
	}
	return min(firstPause<<min(s.streak-freeFetches, 8), longestPause)
}

// Trust says how far a list is believed without asking.
type Trust int

// The degrees of trust.
const (
	// Never has each client's request reach the server, as it would without the gateway.
	Never Trust = iota
	// Briefly is for a server that announces no changes.
	Briefly
	UntilChanged
)

// Wanted follows on a client's request for the list.
func (s State) Wanted(trust Trust, now time.Time) State {
	age := now.Sub(s.FetchedAt)
	stale := age > recheckAfter && (s.Failure != "" || trust == Briefly) || trust == Never && (s.given || age > justFetched)
	if stale {
		return s.Stale(Unannounced, now)
	}
	return s
}

// Given notes that a client has had the list.
func (s State) Given() State {
	s.given = true
	return s
}

// Begin reports whether a fetch is to begin now. Fetched must then follow.
func (s State) Begin(now time.Time) (_ State, begins bool) {
	if begins = !s.DueAt.IsZero() && !now.Before(s.DueAt); begins {
		s.DueAt, s.fetching, s.echoes, s.again, s.announced = time.Time{}, true, s.announced, false, false
	}
	return s, begins
}

// Fetched takes the outcome of a fetch.
func (s State) Fetched(changed bool, failure string, now time.Time) State {
	s.FetchedAt, s.Failure, s.fetching, s.given = now, failure, false, false
	if changed || s.echoes {
		s.streak++
	}
	if s.again {
		s.DueAt = now.Add(s.pause())
	} else {
		s.staleSince = time.Time{}
	}
	return s
}

// IsAwaited reports whether a fetch is due or under way that is worth waiting for.
func (s State) IsAwaited() bool { return !s.staleSince.IsZero() && s.streak < freeFetches }

// AwaitedUntil is when a client stops waiting for it. It is zero if there is none.
func (s State) AwaitedUntil() time.Time {
	if !s.IsAwaited() {
		return time.Time{}
	}
	return s.staleSince.Add(refreshWait)
}
