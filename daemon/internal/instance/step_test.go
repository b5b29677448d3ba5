package instance

import (
	"math/rand/v2"
	"testing"
	"time"
)

var (
	crash   = &Fault{Text: "crashed", ExitStatus: 1}
	restart = Policy{MaxRestarts: 1, RestartBackoff: time.Second}
)

// play returns the state after the events, a second apart, and the number of processes started.
func play(p Policy, fault *Fault, events ...Event) (s State, launches int) {
	s.Phase = Idle
	for n, e := range events {
		var next action
		if s, next = step(s, e, fault, p, time.Unix(int64(n+1), 0)); next == launch {
			launches++
		}
	}
	return s, launches
}

func TestLives(t *testing.T) {
	lazy, onUse := Policy{Lazy: true, MaxRestarts: 1}, Policy{MaxRestarts: 5, RetryOnUse: true}
	for name, life := range map[string]struct {
		policy   Policy
		fault    *Fault
		events   []Event
		phase    Phase
		launches int
	}{
		"lists and rests":                   {lazy, nil, []Event{ListsNeeded, Listed, ended}, Idle, 1},
		"a call adopts a listing":           {lazy, nil, []Event{ListsNeeded, Needed, Listed}, Ready, 1},
		"a call while it stops":             {lazy, nil, []Event{Needed, Listed, Unneeded, Needed, ended}, Starting, 2},
		"a failed listing is not repeated":  {lazy, crash, []Event{ListsNeeded, lost, ended}, Failed, 1},
		"a crash":                           {restart, crash, []Event{Needed, Listed, lost, ended, Needed}, Restarting, 1},
		"a crash too many":                  {restart, crash, []Event{Needed, lost, ended, backoffOver, lost, ended}, Failed, 2},
		"retries are rationed":              {Policy{}, crash, []Event{Needed, lost, ended, Needed, lost, ended, Needed, SessionJoined}, Failed, 2},
		"unless each use may try":           {onUse, crash, []Event{Needed, lost, ended, Needed, lost, ended, Needed}, Starting, 3},
		"a use skips its backoff then":      {onUse, crash, []Event{Needed, Listed, lost, ended, Needed}, Starting, 2},
		"a start skips the backoff":         {restart, crash, []Event{Needed, lost, ended, Start}, Starting, 2},
		"a missing login is final":          {restart, &Fault{NeedsUser: true, ExitStatus: 1}, []Event{Needed, lost, ended}, Failed, 1},
		"a forgotten session is renewed":    {Policy{}, &Fault{Expired: true, ExitStatus: 1}, []Event{Needed, Listed, lost, ended}, Starting, 2},
		"an orderly exit while unused":      {restart, &Fault{WhileUnused: true}, []Event{Needed, Listed, lost, ended}, Idle, 1},
		"an orderly exit at its start":      {restart, &Fault{WhileUnused: true}, []Event{Needed, lost, ended}, Restarting, 1},
		"a crash while it drains":           {Policy{}, crash, []Event{Needed, Listed, Restart, lost, ended}, Starting, 2},
		"a stop during the backoff":         {restart, crash, []Event{Needed, lost, ended, Stop}, Stopped, 1},
		"a stop by name holds":              {restart, nil, []Event{StopByName, Stop, Needed, SessionJoined, ListsNeeded, Outdated}, Stopped, 0},
		"and is lifted without a start":     {lazy, nil, []Event{StopByName, Allow}, Idle, 0},
		"a changed file revives a failure":  {Policy{}, crash, []Event{Needed, lost, ended, Outdated}, Starting, 2},
		"a changed file has it list again":  {lazy, nil, []Event{Outdated, Listed, ended}, Idle, 1},
		"nothing brings a retired one back": {restart, nil, []Event{Needed, Retire, ended, Start, Restart, Needed, Allow}, Stopped, 1},
	} {
		if s, launches := play(life.policy, life.fault, life.events...); s.Phase != life.phase || launches != life.launches {
			t.Errorf("%s: %s after %d launches, want %s after %d", name, s.Phase, launches, life.phase, life.launches)
		}
	}
}

func TestThereIsNeverASecondProcessAndAWantedOneIsNeverForgotten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		p := Policy{Lazy: random.IntN(2) == 0, MaxRestarts: random.IntN(3), RetryOnUse: random.IntN(2) == 0}
		s, runs, now := State{Phase: Idle}, false, time.Unix(1, 0)
		for range 200 {
			e := Event(random.IntN(int(backoffOver) + 1))
			if e == Retire && random.IntN(20) > 0 || e == ended && s.Phase != Stopping || (e == lost || e == Listed) && !runs {
				continue
			}
			var next action
			now = now.Add(time.Duration(random.IntN(20)) * time.Second)
			s, next = step(s, e, crash, p, now)
			if runs = runs && e != ended; runs && next == launch {
				t.Fatalf("a second process after event %d: %+v", e, s)
			}
			runs = runs || next == launch
			if runs != (s.Phase == Starting || s.Phase == Ready || s.Phase == Stopping) || s.Wanted() && !runs && s.Phase != Restarting {
				t.Fatalf("after event %d a process runs: %t, in %+v", e, runs, s)
			}
		}
	}
}
