// Package growth follows the memory of servers over time. It measures only after
// a call, and ever more seldom, so it sets no timer and costs an idle daemon nothing.
package growth

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/internal/usage"
)

const (
	keptSamples = 16
	// The pause between samples is a quarter of the time since the first, within these bounds.
	shortestPause, longestPause = time.Second, time.Hour
)

// Sample is one measurement of a process tree.
type Sample struct {
	Time  time.Time
	Bytes int64
}

type process struct {
	pid         int
	server      string
	first, next time.Time
	samples     []Sample
}

// Tracker is safe for concurrent use. Its zero value is ready.
type Tracker struct {
	mu        sync.Mutex
	processes map[int]*process
	// latest holds each server's last sample, which outlives its process.
	latest map[string]Sample
	// due waits for the next reading of the process table, which serves all of them.
	due       []*process
	measuring bool
}

// Used says that a server's process has ended a call. It does not wait for a measurement.
func (t *Tracker) Used(server string, pid int, now time.Time) {
	if pid == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.processes[pid]
	if p == nil || p.server != server {
		if p = (&process{pid: pid, server: server, first: now}); t.processes == nil {
			t.processes, t.latest = map[int]*process{}, map[string]Sample{}
		}
		t.processes[pid] = p
	}
	if !now.Before(p.next) {
		p.next = now.Add(min(max(now.Sub(p.first)/4, shortestPause), longestPause))
		if t.due = append(t.due, p); !t.measuring {
			t.measuring = true
			go t.measureDue()
		}
	}
}

func (t *Tracker) measureDue() {
	for {
		t.mu.Lock()
		due := t.due
		t.due, t.measuring = nil, len(due) > 0
		t.mu.Unlock()
		if len(due) == 0 {
			return
		}
		began, forest := time.Now(), usage.Scan(context.Background())
		for _, p := range due {
			t.add(p, Sample{began, forest.Tree(context.Background(), int32(p.pid)).Memory})
		}
		t.forgetEnded(forest, began)
	}
}

func (t *Tracker) add(p *process, sample Sample) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if sample.Bytes > 0 {
		p.samples, t.latest[p.server] = append(p.samples[max(0, len(p.samples)+1-keptSamples):], sample), sample
	}
}

func (t *Tracker) forgetEnded(forest usage.Forest, began time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	alive := map[int]bool{}
	for _, children := range forest {
		for _, child := range children {
			alive[int(child)] = true
		}
	}
	maps.DeleteFunc(t.processes, func(pid int, p *process) bool { return !alive[pid] && p.first.Before(began) })
}

// Samples returns those of a process, oldest first. For a server that has no process, it returns its last.
func (t *Tracker) Samples(server string, pid int) []Sample {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.processes[pid]; p != nil && p.server == server {
		return slices.Clone(p.samples)
	}
	if last, ran := t.latest[server]; ran && pid == 0 {
		return []Sample{last}
	}
	return nil
}
