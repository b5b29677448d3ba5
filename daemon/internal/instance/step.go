package instance

import "time"

// Phase is where an instance is in its life. Users see it as the server's state.
type Phase string

// The phases. The first four have no process.
const (
	Idle       Phase = "idle"       // starts on the next call
	Stopped    Phase = "stopped"    // by the user
	Failed     Phase = "failed"     // gave up; a call or a session tries again now and then
	Restarting Phase = "restarting" // waits out its backoff
	Starting   Phase = "starting"
	Ready      Phase = "ready"
	Stopping   Phase = "stopping"
)

// Goal is what an instance should be doing, as against what it does.
type Goal int

// The goals.
const (
	Rest             Goal = iota // no process is needed
	List                         // run until the lists are known
	Serve                        // run
	StopUntilUsed                // by the user, until a session needs it
	StopUntilStarted             // by the user, until the user starts it
	End                          // for good
)

// Event is what can happen to an instance.
type Event int

// The events.
const (
	// From sessions.
	Needed Event = iota
	ListsNeeded
	SessionJoined
	Unneeded

	// From the user.
	Start
	Restart
	Stop
	StopByName
	Allow // lets a server that starts on use do so again

	// From its server.
	Outdated // the process should make way for a fresh one
	Retire
	Listed // the process has given its lists

	// From the driver.
	lost
	ended
	backoffOver
)

// Policy says how eagerly an instance starts.
type Policy struct {
	Lazy           bool
	MaxRestarts    int
	RestartBackoff time.Duration
	// RetryOnUse makes a failed start final, and has every use try again at once.
	RetryOnUse bool
}

// Fault is why a process ended by itself, or did not start.
type Fault struct {
	// Text is for the user, and holds no secret.
	Text string
	// Stderr is the end of the process's, and ExitStatus its status or else 1.
	Stderr     string
	ExitStatus int
	// NeedsUser marks what no restart fixes, and Expired a remote session that was forgotten.
	NeedsUser, Expired bool
	// WhileUnused is set if no call or subscription depended on the process.
	WhileUnused bool
}

// State is all that step decides on.
type State struct {
	Phase Phase
	Goal  Goal
	// Failures are those since the last stable run, and Restarts all that followed one.
	Failures, Restarts int
	// LastFault is nil before the first, and after a restart by the user.
	LastFault          *Fault
	StartedAt, ReadyAt time.Time

	// fault is that of the process which is stopping, if it has one.
	fault                *Fault
	retriedAt, renewedAt time.Time
}

// action is what the driver must do after a step.
type action int

const (
	nothing action = iota
	launch
	// stop ends the process once its calls have finished.
	stop
	backOff
)

const (
	maxBackoff = 30 * time.Second
	// stableRun is how long a server must have been ready for its earlier failures to be forgotten.
	stableRun = time.Minute
	// retryPause is the least time between two attempts on a server that has failed.
	retryPause = 30 * time.Second
)

// Wanted reports whether a process is running or coming.
func (s State) Wanted() bool { return s.Goal == List || s.Goal == Serve }

// LatestFault is LastFault, or that of a process which has been lost and is yet to be gone.
func (s State) LatestFault() *Fault {
	if s.fault != nil && !s.fault.Expired {
		return s.fault
	}
	return s.LastFault
}

// Backoff is how long a restarting instance waits.
func (s State) Backoff(p Policy) time.Duration {
	backoff := p.RestartBackoff
	for n := 1; n < s.Failures && backoff < maxBackoff; n++ {
		backoff *= 2
	}
	return min(backoff, maxBackoff)
}

// step is the whole life of an instance. Only lost comes with a fault.
func step(s State, e Event, fault *Fault, p Policy, now time.Time) (State, action) {
	if s.Goal != End {
		s.setGoal(e, p, now)
	}
	replaces := s.Wanted() && (e == Restart || e == Outdated)
	switch s.Phase {
	case Starting, Ready:
		if e == Listed {
			s.Phase, s.ReadyAt = Ready, now
		}
		if e == lost {
			return s.lose(fault), nothing
		}
		if !s.Wanted() || replaces {
			s.Phase = Stopping
			return s, stop
		}
		return s, nothing
	case Stopping:
		if replaces || e == Start {
			s.fault = nil
		}
		if e != ended {
			return s, nothing
		}
		if s.judge(p, now); s.Phase == Restarting {
			return s, backOff
		}
	case Restarting:
		skips := e == backoffOver || e == Start || replaces || e == Needed && p.RetryOnUse
		if s.Wanted() && !skips {
			return s, nothing
		}
	}
	return s.withoutProcess(e, now)
}

func (s *State) setGoal(e Event, p Policy, now time.Time) {
	whenDue := Serve
	if p.Lazy {
		whenDue = List
	}
	switch {
	case e == Retire:
		s.Goal = End
	case e == Start:
		s.Goal, s.Failures = Serve, 0
	case e == Restart:
		s.Goal, s.Failures, s.LastFault = Serve, 0, nil
	case e == Allow && (s.Phase == Failed || s.Goal == StopUntilUsed || s.Goal == StopUntilStarted):
		s.Goal, s.Failures = Rest, 0
	case e == StopByName:
		s.Goal = StopUntilStarted
	case s.Goal == StopUntilStarted:
	case e == Stop:
		s.Goal = StopUntilUsed
	case e == Outdated && s.Goal == Rest:
		s.Goal, s.Failures = whenDue, 0
	case s.Phase == Failed && e == Needed:
		s.retry(Serve, p, now)
	case s.Phase == Failed && (e == SessionJoined || e == ListsNeeded):
		s.retry(whenDue, p, now)
	case e == Needed, e == SessionJoined && s.Goal == StopUntilUsed && !p.Lazy:
		s.Goal = Serve
	case e == ListsNeeded && s.Goal == Rest:
		s.Goal = List
	case e == SessionJoined && s.Goal == StopUntilUsed, e == Unneeded && s.Wanted(), e == Listed && s.Goal == List:
		s.Goal = Rest
	}
}

// retry gives a failed server another try, unless it has just had one.
func (s *State) retry(goal Goal, p Policy, now time.Time) {
	if p.RetryOnUse || s.retriedAt.IsZero() || now.Sub(s.retriedAt) >= retryPause {
		s.Goal, s.retriedAt = goal, now
	}
}

// lose takes note of a process that has ended by itself. An orderly exit of one that nobody uses is no failure.
func (s State) lose(fault *Fault) State {
	if s.Phase == Ready && fault.ExitStatus == 0 && fault.WhileUnused {
		s.Goal, fault = Rest, nil
	}
	s.Phase, s.fault = Stopping, fault
	return s
}

// judge decides what follows on a process that has gone.
func (s *State) judge(p Policy, now time.Time) {
	fault, wasReady := s.fault, !s.ReadyAt.IsZero()
	// A server that is often stopped when idle may never have a run of stableRun.
	if wasReady && (fault == nil || now.Sub(s.ReadyAt) >= stableRun) {
		s.Failures = 0
	}
	s.Phase, s.fault, s.ReadyAt = Idle, nil, time.Time{}
	if fault == nil {
		return
	}
	if fault.Expired && wasReady && now.Sub(s.renewedAt) > time.Second {
		s.renewedAt = now
		return
	}
	s.LastFault = fault
	if s.Failures++; fault.NeedsUser {
		// The session that has just come must not open a second login.
		s.retriedAt = now
	}
	switch {
	case !s.Wanted():
	case s.Failures > p.MaxRestarts || s.Goal == List || fault.NeedsUser || p.RetryOnUse && !wasReady:
		s.Phase, s.Goal = Failed, Rest
	default:
		s.Phase = Restarting
		s.Restarts++
	}
}

func (s State) withoutProcess(e Event, now time.Time) (State, action) {
	switch {
	case s.Wanted():
		s.Phase, s.StartedAt = Starting, now
		return s, launch
	case s.Goal != Rest:
		s.Phase = Stopped
	case s.Phase != Failed || e == Allow:
		s.Phase = Idle
	}
	return s, nothing
}
