// Package tidy gives memory back to the system once a process has gone quiet,
// and then lets it sleep. Left alone, Go keeps the garbage of the last burst
// for minutes, and collects every two minutes whether or not there is any.
package tidy

import (
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

const (
	// quiet is how long there must have been no garbage collection, and little allocation.
	quiet = time.Second
	// A burst may still be on its way out when it seems over, so a large heap gets a few more looks after one.
	largeHeap  = 8 << 20
	extraLooks = 5
)

type tidier struct {
	mu    sync.Mutex
	timer *time.Timer
	// allocated is the total as of the last tidying, and seen as of the last look.
	allocated, seen, worthwhile uint64
	looksLeft                   int
	// wake gives the collector its settings back. It is nil unless the process rests.
	wake func()
}

// WhenQuiet lasts for the rest of the process. It tidies once more than
// worthwhile bytes have been allocated since the last time, and never polls.
func WhenQuiet(worthwhile uint64) { start(worthwhile) }

// AfterBursts is WhenQuiet for a process of about 1 MiB. It does nothing until the heap has
// neared that size, since one look at it costs 170 KiB for good, and a collection twice that.
func AfterBursts() {
	debug.SetGCPercent(25) // The first collection comes before this share of 4 MiB.
	start(256 << 10).timer.Stop()
}

func start(worthwhile uint64) *tidier {
	t := &tidier{worthwhile: worthwhile}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer = time.AfterFunc(quiet, t.tidy)
	t.watch()
	return t
}

// watch uses the death of an object as news of a collection.
func (t *tidier) watch() { runtime.AddCleanup(new([32]byte), (*tidier).collected, t) }

func (t *tidier) collected() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.wake != nil {
		t.wake()
		t.wake = nil
	}
	t.timer.Reset(quiet)
	t.watch()
}

func (t *tidier) tidy() {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := new(runtime.MemStats)
	runtime.ReadMemStats(stats)
	lately := stats.TotalAlloc - t.seen
	switch t.seen = stats.TotalAlloc; {
	case lately > t.worthwhile:
		// With a large heap, a busy process too goes long between collections.
		t.timer.Reset(quiet)
		return
	case stats.TotalAlloc-t.allocated > t.worthwhile:
		if stats.TotalAlloc-t.allocated > largeHeap {
			t.looksLeft = extraLooks
		}
		t.allocated = stats.TotalAlloc
	case t.looksLeft > 0 && stats.HeapAlloc > largeHeap:
		t.looksLeft--
	default:
		t.rest(stats.Sys - stats.HeapReleased)
		return
	}
	// Pooled buffers survive one collection. These also bring the next look about.
	runtime.GC()
	debug.FreeOSMemory()
}

// rest has the next collection come from new garbage alone. Only GOGC=off stops the
// timed one, so a memory limit stands in for GOGC until then.
func (t *tidier) rest(inUse uint64) {
	if t.wake != nil {
		return
	}
	// The runtime stays 3% below a limit, and at least 1 MiB.
	limit := debug.SetMemoryLimit(int64(inUse + inUse/16 + 1<<20 + t.worthwhile))
	percent := debug.SetGCPercent(-1)
	t.wake = func() {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}
}
