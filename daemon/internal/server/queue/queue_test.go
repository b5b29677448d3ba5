package queue

import (
	"flag"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// queueModel is what the queue should hold, as plain slices.
type queueModel struct {
	queue   Queue[int]
	lanes   [4]Lane[int]
	held    [4]bool
	waiting [4][]*job
	running []*job
	// passed counts how often each lane was served since another began to wait its turn.
	passed   [4][4]int
	arrivals uint64
}

// A job's call is the number of its lane.
type job = Ticket[int]

func (m *queueModel) arrive(t *rapid.T) {
	n := rapid.IntRange(0, 3).Draw(t, "lane")
	for range rapid.SampledFrom([]int{1, 1, 50}).Draw(t, "calls") {
		m.arrivals++
		j := &job{Call: n, Arrival: m.arrivals}
		m.queue.Add(&m.lanes[n], j)
		m.waiting[n] = append(m.waiting[n], j)
	}
}

func (m *queueModel) send(t *rapid.T) {
	for {
		full := m.queue.Sent-m.queue.Answered >= window+m.queue.extra
		var may [4]bool
		for n := range may {
			may[n] = len(m.waiting[n]) > 0 && !m.held[n] && (!full || m.lanes[n].running == 0)
		}
		j, _ := m.queue.Next(func(n int) bool { return !m.held[n] })
		if j == nil {
			if slices.Contains(may[:], true) {
				t.Fatalf("nothing was sent, though these lanes may go: %v", may)
			}
			return
		}
		n := j.Call
		if !may[n] || j != m.waiting[n][0] {
			t.Fatalf("call %d was sent out of order, or past the window", j.Arrival)
		}
		m.waiting[n], m.running, m.passed[n] = m.waiting[n][1:], append(m.running, j), [4]int{}
		for other := range may {
			if !may[other] {
				m.passed[other] = [4]int{}
			} else if m.passed[other][n]++; other != n && m.passed[other][n] > 1 {
				t.Fatalf("lane %d was served twice while lane %d waited", n, other)
			}
		}
	}
}

func (m *queueModel) takeRunning(t *rapid.T) *job {
	if len(m.running) == 0 {
		t.Skip("nothing runs")
	}
	at := rapid.IntRange(0, len(m.running)-1).Draw(t, "running")
	j := m.running[at]
	m.running = slices.Delete(m.running, at, at+1)
	return j
}

func (m *queueModel) comeBack(t *rapid.T) {
	j := m.takeRunning(t)
	n := j.Call
	m.queue.Remove(j)
	m.queue.Add(j.lane, j)
	m.waiting[n] = append(m.waiting[n], j)
	slices.SortFunc(m.waiting[n], func(a, b *job) int { return int(a.Arrival) - int(b.Arrival) })
}

func (m *queueModel) cancelWaiting(t *rapid.T) {
	n := rapid.IntRange(0, 3).Draw(t, "lane")
	if len(m.waiting[n]) == 0 {
		t.Skip("nothing waits")
	}
	at := rapid.IntRange(0, len(m.waiting[n])-1).Draw(t, "waiting")
	m.queue.Remove(m.waiting[n][at])
	m.waiting[n], m.passed[n] = slices.Delete(m.waiting[n], at, at+1), [4]int{}
}

func TestQueueKeepsOrderAndTurns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &queueModel{queue: Queue[int]{Windowed: true}}
		t.Repeat(map[string]func(*rapid.T){
			"arrive": m.arrive, "send": m.send, "come back": m.comeBack, "cancel waiting": m.cancelWaiting,
			"cancel running": func(t *rapid.T) { m.queue.Remove(m.takeRunning(t)) },
			"widen":          func(*rapid.T) { m.queue.Widen() },
			"hold":           func(t *rapid.T) { m.held[rapid.IntRange(0, 3).Draw(t, "lane")] = rapid.Bool().Draw(t, "held") },
			"answer": func(t *rapid.T) {
				j := m.takeRunning(t)
				m.queue.MarkAnswered(j)
				m.queue.Remove(j)
			},
			"": func(t *rapid.T) {
				for n := range m.lanes {
					if len(m.lanes[n].Waiting()) != len(m.waiting[n]) || m.queue.Running != len(m.running) {
						t.Fatalf("lane %d, or the count of running calls, differs from the model", n)
					}
				}
			},
		})
	})
}
