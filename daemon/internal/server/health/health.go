// Package health decides when a process that has not failed should end: because it is idle, does
// nothing, hangs, has grown or is out of date. Step is pure; package server measures and acts.
package health

import (
	"fmt"
	"time"

	"github.com/mcpmux/mcpmux/internal/config"
)

const (
	// hangTime is how long a shared server may answer no ping after a call was given up.
	hangTime = 30 * time.Second
	// sampleTime is how often the memory of a capped server is measured while it is in use.
	sampleTime = time.Second
	// taskCheck is how often an outdated process is looked at that its tasks keep alive.
	taskCheck = time.Second
	// quietTime is how long a process must have done nothing to be put to sleep.
	quietTime = time.Minute
	// It is looked at ever more rarely as it gets older, so that one which never rests keeps no daemon awake.
	firstLook, rarestLook = 15 * time.Second, 10 * time.Minute
)

// Policy is what the entry allows.
type Policy struct {
	// IdleStop and MaxMemory are 0 for no limit.
	IdleStop  time.Duration
	MaxMemory int64
	Sleeps    bool
	// Overlaps says that a new process may start while this one finishes its calls.
	Overlaps bool
}

// Load is what depends on the process at one moment.
type Load struct {
	// Ready is false while it starts or stops.
	Ready               bool
	StartedAt, LastUsed time.Time
	// Called says that it has ever been sent a call, and Needed that a call or a subscription depends on it now.
	Called, Needed, Running bool
	// Asking says that a question of it is with a client.
	Asking bool
	// TasksNeed is for how long at least its tasks do.
	TasksNeed time.Duration
	// Answered is the number of the latest call that it has answered, and OldestRunning that of the first which still runs, or 0.
	Answered, OldestRunning uint64
}

// State is what is known of one process. The zero State is that of a new one.
type State struct {
	// Outdated says why it is to be replaced. Holds is set while it is sent no calls for that.
	Outdated string
	Holds    bool
	// Awake says why it does not sleep, if it may.
	Awake string
	// PingedAfter is the number of the last call sent before a ping that is yet to be answered, or 0.
	PingedAfter uint64

	hangsAt time.Time
	// sampleAt is zero unless a measurement is due or under way.
	sampleAt, sampledAt time.Time
	memory              int64
	lookedAt, quietFrom time.Time
	wakeups             uint64
	busy                string
	sampling, looking   bool
	// looked is set for the one step that follows on a reading.
	looked bool
}

// Action is what the server must do after a step.
type Action int

// The actions. The first two are answered with Measured and Observed.
const (
	Nothing Action = iota
	Measure
	Observe
	Stop
	Sleep
	Replace
	Abort
)

// Verdict is an action with its cause. With Nothing, the next step is due at Next, unless that is zero.
type Verdict struct {
	Action Action
	Cause  string
	Next   time.Time
}

// Outdate keeps new calls from the process from now on.
func (s State) Outdate(reason string) State {
	if s.Outdated == "" {
		s.Outdated, s.Holds = reason, true
	}
	return s
}

// GaveUp follows on a running call that was given up. sent is the number of the latest call.
func (s State) GaveUp(sent, oldestRunning uint64, now time.Time) (_ State, ping bool) {
	if ping = s.PingedAfter == 0; ping {
		s.PingedAfter = sent
	}
	if ping || s.maySimplyBeSlow(oldestRunning) {
		s.hangsAt = now.Add(hangTime)
	}
	return s, ping
}

// maySimplyBeSlow reports whether someone still waits for a call that is ahead of the ping.
func (s State) maySimplyBeSlow(oldestRunning uint64) bool {
	return oldestRunning != 0 && oldestRunning <= s.PingedAfter
}

// Measures reports whether the memory is about to be measured.
func (s State) Measures() bool { return !s.sampleAt.IsZero() }

// Measured takes the memory of the process tree.
func (s State) Measured(bytes int64) State {
	s.memory, s.sampledAt, s.sampleAt, s.sampling = bytes, s.sampleAt, time.Time{}, false
	return s
}

// Observed takes a reading of package activity.
func (s State) Observed(wakeups uint64, busy string, now time.Time) State {
	woke := !s.quietFrom.IsZero() && wakeups != s.wakeups
	if s.busy = busy; woke && busy == "" {
		s.busy = "it has been active in the last minute"
	}
	if woke || s.quietFrom.IsZero() {
		s.quietFrom = now
	}
	s.wakeups, s.lookedAt, s.looking, s.looked = wakeups, now, false, true
	return s
}

// Step returns the one thing to do now. After any action, another step is due at once.
func Step(s State, l Load, p Policy, now time.Time) (State, Verdict) {
	var next time.Time
	for _, rule := range [...]func(*State, Load, Policy, time.Time) Verdict{hang, memory, replacement, idleness, sleep} {
		v := rule(&s, l, p, now)
		if v.Action != Nothing {
			return s, v
		}
		if next.IsZero() || !v.Next.IsZero() && v.Next.Before(next) {
			next = v.Next
		}
	}
	return s, Verdict{Next: next}
}

func hang(s *State, l Load, _ Policy, now time.Time) Verdict {
	switch {
	case s.PingedAfter == 0:
		return Verdict{}
	case now.Before(s.hangsAt):
	case l.Answered > s.PingedAfter:
		// It answers calls, and only ignores pings.
		s.PingedAfter = 0
		return Verdict{}
	case s.maySimplyBeSlow(l.OldestRunning):
		s.hangsAt = now.Add(hangTime)
	default:
		s.PingedAfter = 0
		return Verdict{Action: Abort, Cause: fmt.Sprintf("hung: it answered no ping for %v after a call was given up, and was replaced", hangTime)}
	}
	return Verdict{Next: s.hangsAt}
}

func memory(s *State, l Load, p Policy, now time.Time) Verdict {
	bytes := s.memory
	if s.memory = 0; p.MaxMemory == 0 || s.sampling {
		return Verdict{}
	}
	if bytes > p.MaxMemory {
		over := fmt.Sprintf("it used %d MB of memory, and its cap is %d MB (maxMemoryMb)", bytes/config.Megabyte, p.MaxMemory/config.Megabyte)
		if bytes > 2*p.MaxMemory && l.Running {
			return Verdict{Action: Abort, Cause: "was ended at once, since " + over}
		}
		*s = s.Outdate(over)
	}
	if !s.Measures() && (l.Running || l.Called && l.LastUsed.After(s.sampledAt)) {
		s.sampleAt = now.Add(sampleTime)
	}
	if s.Measures() && !now.Before(s.sampleAt) {
		s.sampleAt, s.sampling = now, true
		return Verdict{Action: Measure}
	}
	return Verdict{Next: s.sampleAt}
}

func replacement(s *State, l Load, p Policy, now time.Time) Verdict {
	if s.Outdated == "" || !l.Ready {
		return Verdict{}
	}
	// A task's result can only be fetched from the process that has it.
	if s.Holds = l.TasksNeed <= 0; !s.Holds {
		return Verdict{Next: now.Add(taskCheck)}
	}
	if l.Running && !p.Overlaps {
		return Verdict{}
	}
	return Verdict{Action: Replace, Cause: s.Outdated}
}

func idleness(_ *State, l Load, p Policy, now time.Time) Verdict {
	switch due := l.LastUsed.Add(p.IdleStop); {
	case p.IdleStop == 0 || !l.Ready:
		return Verdict{}
	case now.Before(due):
		return Verdict{Next: due}
	case l.Needed:
		return Verdict{Next: now.Add(p.IdleStop)}
	case l.TasksNeed > 0:
		return Verdict{Next: now.Add(l.TasksNeed)}
	}
	return Verdict{Action: Stop, Cause: fmt.Sprintf("was stopped after %v without a call (idleStopMs)", p.IdleStop)}
}

func sleep(s *State, l Load, p Policy, now time.Time) Verdict {
	looked := s.looked
	switch s.looked = false; {
	case !p.Sleeps || !l.Ready:
		s.Awake = ""
		return Verdict{}
	case l.Called:
		s.Awake = "it has been called"
		return Verdict{}
	case l.Needed || l.Asking:
		s.Awake = "a call, a subscription or a question depends on it"
	case s.busy != "":
		s.Awake = s.busy
	case looked && s.lookedAt.Sub(s.quietFrom) >= quietTime:
		return Verdict{Action: Sleep, Cause: "was put to sleep"}
	default:
		s.Awake = "it has not yet been seen to do nothing for a minute"
	}
	if s.lookedAt.IsZero() {
		s.lookedAt = now
	}
	switch due := s.lookedAt.Add(min(max(s.lookedAt.Sub(l.StartedAt)/10, firstLook), rarestLook)); {
	case s.looking:
		return Verdict{}
	case now.Before(due):
		return Verdict{Next: due}
	}
	s.looking = true
	return Verdict{Action: Observe}
}
