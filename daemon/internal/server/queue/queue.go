// Package queue decides which call goes to a server next: each session's in order, and the sessions in turn.
package queue

import (
	"container/list"
	"iter"
)

// window is how many calls a shared server may have in line. What has left the queue can no longer be overtaken.
const window = 32

// A Ticket is a call's place, first in a lane and then among those that run.
type Ticket[Call any] struct {
	Call Call
	// Arrival orders the calls of a session, across servers and restarts.
	Arrival uint64
	// SentAs is its number among those sent, while it runs.
	SentAs uint64

	lane  *Lane[Call]
	place *list.Element
}

// Waits reports whether the call is in a lane.
func (t *Ticket[Call]) Waits() bool { return t.place != nil }

// Lane is one session's part of a queue.
type Lane[Call any] struct {
	tickets list.List
	running int
	// turn is its place among the lanes, while it has tickets.
	turn *list.Element
}

func (l *Lane[Call]) head() *Ticket[Call] { return l.tickets.Front().Value.(*Ticket[Call]) }

// IsEmpty reports whether no call waits in it.
func (l *Lane[Call]) IsEmpty() bool { return l.turn == nil }

// Waiting returns its calls in order.
func (l *Lane[Call]) Waiting() (calls []Call) {
	for e := l.tickets.Front(); e != nil; e = e.Next() {
		calls = append(calls, e.Value.(*Ticket[Call]).Call)
	}
	return calls
}

// Queue holds the calls of one server.
//
// The window counts the calls sent after the latest one that was answered, since a call that has
// been overtaken holds up nobody. For a server that works on many at once the window widens.
type Queue[Call any] struct {
	Windowed bool
	// Running counts calls, and Sent and Answered are the latest SentAs of each. They are not to be set.
	Running        int
	Sent, Answered uint64

	lanes list.List
	extra uint64
}

// Lanes counts those in which a call waits.
func (q *Queue[Call]) Lanes() int { return q.lanes.Len() }

// Heads yields the first call of each.
func (q *Queue[Call]) Heads() iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for turn := q.lanes.Front(); turn != nil; turn = turn.Next() {
			if !yield(turn.Value.(*Lane[Call]).head().Call) {
				return
			}
		}
	}
}

// Add puts a ticket where its arrival belongs, which is at the end unless it has come back.
func (q *Queue[Call]) Add(l *Lane[Call], t *Ticket[Call]) {
	t.lane = l
	if last := l.tickets.Back(); last == nil || last.Value.(*Ticket[Call]).Arrival < t.Arrival {
		t.place = l.tickets.PushBack(t)
	} else {
		later := l.tickets.Front()
		for later.Value.(*Ticket[Call]).Arrival < t.Arrival {
			later = later.Next()
		}
		t.place = l.tickets.InsertBefore(t, later)
	}
	if l.turn == nil {
		l.turn = q.lanes.PushBack(l)
	}
}

// Remove takes a call that waits or runs out of the queue.
func (q *Queue[Call]) Remove(t *Ticket[Call]) {
	l := t.lane
	if t.place == nil {
		l.running, q.Running, t.SentAs = l.running-1, q.Running-1, 0
		return
	}
	l.tickets.Remove(t.place)
	if t.place = nil; l.tickets.Len() == 0 {
		q.lanes.Remove(l.turn)
		l.turn = nil
	}
}

// Next returns the ticket to send, as running. If there is none, narrow says that a wider window would have given one.
func (q *Queue[Call]) Next(mayGo func(Call) bool) (t *Ticket[Call], narrow bool) {
	full := q.Windowed && q.Sent-q.Answered >= window+q.extra
	for turn := q.lanes.Front(); turn != nil; turn = turn.Next() {
		l := turn.Value.(*Lane[Call])
		if t = l.head(); !mayGo(t.Call) {
			continue
		}
		// A session with nothing running never waits for the window.
		if full && l.running > 0 {
			narrow = true
			continue
		}
		q.lanes.MoveToBack(turn)
		q.Remove(t)
		q.Sent++
		l.running, q.Running, t.SentAs = l.running+1, q.Running+1, q.Sent
		return t, false
	}
	return nil, narrow
}

// MarkAnswered comes before the removal of a call that the server has answered.
func (q *Queue[Call]) MarkAnswered(t *Ticket[Call]) {
	q.Answered, q.extra = max(q.Answered, t.SentAs), 0
}

// Widen is for a server that works on all that it has been sent.
func (q *Queue[Call]) Widen() { q.extra = 2*q.extra + window }

// Restart empties the window for a new process.
func (q *Queue[Call]) Restart() { q.Answered, q.extra = q.Sent, 0 }
