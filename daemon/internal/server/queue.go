package server

import (
	"container/list"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
)

// window is how many calls a shared server may have in line. What has left the queue can no longer take turns.
const window = 32

// job is a call in a server's hands.
type job struct {
	*call.Call
	binding *Binding
	lane    *lane
	// arrival orders the calls of a session, across servers and restarts.
	arrival uint64
	// place is set while it waits, and sentAs, its number among those sent, while it runs.
	place  *list.Element
	sentAs uint64
	// charged is what it counts for in its session's account.
	charged int64
	// awaitsList is set while the server is asked whether it has a name that its list lacked.
	awaitsList bool
	// stakes is set on the call that has put its session's first state in the process.
	stakes    bool
	timeout   serial.Timer
	questions int
}

// lane is one session's part of a queue.
type lane struct {
	jobs    list.List
	running int
	// turn is its place among the lanes, while it has jobs.
	turn *list.Element
}

func (l *lane) head() *job { return l.jobs.Front().Value.(*job) }

func (l *lane) all() (jobs []*job) {
	for e := l.jobs.Front(); e != nil; e = e.Next() {
		jobs = append(jobs, e.Value.(*job))
	}
	return jobs
}

// queue decides which call goes next: each session's in order, and the sessions in turn.
//
// The window counts the calls sent after the latest one that was answered, since a call that has
// been overtaken holds up nobody. For a server that works on many at once the window widens.
type queue struct {
	windowed              bool
	lanes                 list.List
	running               int
	sent, answered, extra uint64
}

// add puts a job where its arrival belongs, which is at the end unless it has come back.
func (q *queue) add(l *lane, j *job) {
	j.lane = l
	if last := l.jobs.Back(); last == nil || last.Value.(*job).arrival < j.arrival {
		j.place = l.jobs.PushBack(j)
	} else {
		later := l.jobs.Front()
		for later.Value.(*job).arrival < j.arrival {
			later = later.Next()
		}
		j.place = l.jobs.InsertBefore(j, later)
	}
	if l.turn == nil {
		l.turn = q.lanes.PushBack(l)
	}
}

// remove takes a job that waits or runs out of the queue.
func (q *queue) remove(j *job) {
	l := j.lane
	if j.place == nil {
		l.running, q.running, j.sentAs = l.running-1, q.running-1, 0
		return
	}
	l.jobs.Remove(j.place)
	if j.place = nil; l.jobs.Len() == 0 {
		q.lanes.Remove(l.turn)
		l.turn = nil
	}
}

// next returns the job to send, as running. If there is none, narrow says that a wider window would have given one.
func (q *queue) next(mayGo func(*job) bool) (j *job, narrow bool) {
	full := q.windowed && q.sent-q.answered >= window+q.extra
	for turn := q.lanes.Front(); turn != nil; turn = turn.Next() {
		l := turn.Value.(*lane)
		if j = l.head(); !mayGo(j) {
			continue
		}
		// A session with nothing running never waits for the window.
		if full && l.running > 0 {
			narrow = true
			continue
		}
		q.lanes.MoveToBack(turn)
		q.remove(j)
		q.sent++
		l.running, q.running, j.sentAs = l.running+1, q.running+1, q.sent
		return j, false
	}
	return nil, narrow
}

// markAnswered comes before the removal of a job that the server has answered.
func (q *queue) markAnswered(j *job) { q.answered, q.extra = max(q.answered, j.sentAs), 0 }

func (q *queue) widen() { q.extra = 2*q.extra + window }

// restart empties the window for a new process.
func (q *queue) restart() { q.answered, q.extra = q.sent, 0 }
