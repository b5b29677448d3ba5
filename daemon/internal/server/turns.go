package server

import (
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
)

// turns lets sessions have a server to themselves, one after another, once it has been seen
// to ask questions. It does not say which call asks, so only then does each question have one owner.
type turns struct {
	// last is the lane whose call ended last, at lastAt. Another's ended last at otherAt.
	last            *lane
	lastAt, otherAt time.Time
	timer           serial.Timer
}

func (t *turns) ended(j *job) {
	if t.last != j.lane {
		t.last, t.otherAt = j.lane, t.lastAt
	}
	t.lastAt = j.Done
}

func (s *Server) hasTurn(b *Binding) bool {
	if !s.lists.asks {
		return true
	}
	t, q := &s.calls.turns, &s.calls.queue
	othersEndedAt, ongoing := t.lastAt, b.lane.running > 0
	if t.last == &b.lane {
		othersEndedAt, ongoing = t.otherAt, ongoing || time.Since(t.lastAt) < backend.AnsweredFor
	}
	if q.running > b.lane.running || time.Since(othersEndedAt) < backend.AnsweredFor {
		return false
	}
	// A turn is over once another session has waited for as long as a change of turn takes.
	for turn := q.lanes.Front(); ongoing && turn != nil; turn = turn.Next() {
		if j := turn.Value.(*lane).head(); j.binding != b && !j.binding.isHeld() && time.Since(j.Queued) > backend.AnsweredFor {
			return false
		}
	}
	return true
}

func (s *Server) awaitNextTurn() {
	if left := backend.AnsweredFor - time.Since(s.calls.turns.lastAt); s.lists.asks && left > 0 {
		s.calls.turns.timer.Set(&s.loop, left, s.send)
	}
}
