// Package growth follows the memory of servers over time. It measures only after
// a call, and ever more seldom, so it sets no timer and costs an idle daemon nothing.
package growth

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/activity"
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
	// kept is how many processes were left when the ended ones were last forgotten.
	kept int
	// measuring is held for each measurement, so that many do not crowd out the calls.
	measuring sync.Mutex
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
		go t.measure(p)
	}
}

func (t *Tracker) measure(p *process) {
	t.measuring.Lock()
	defer t.measuring.Unlock()
	sample := Sample{time.Now(), activity.Memory(p.pid)}
	t.mu.Lock()
	defer t.mu.Unlock()
	if sample.Bytes > 0 {
		p.samples, t.latest[p.server] = append(p.samples[max(0, len(p.samples)+1-keptSamples):], sample), sample
	}
	if len(t.processes) > 2*t.kept {
		maps.DeleteFunc(t.processes, func(pid int, _ *process) bool { return !usage.Running(context.Background(), int32(pid)) })
		t.kept = len(t.processes)
	}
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
