// Package tidy gives memory back to the system once a process has gone quiet.
// Left alone, Go keeps the garbage of the last burst for minutes.
package tidy

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// quiet is how long there must have been no garbage collection.
	quiet = time.Second
	// A burst may still be on its way out when it seems over, so a large heap gets a few more looks.
	largeHeap = 8 << 20
	repeats   = 5
)

type tidier struct {
	timer *time.Timer

	mu sync.Mutex
	// allocated is the total as of the last tidying.
	allocated, worthwhile uint64
	repeatsLeft           int
}

// WhenQuiet lasts for the rest of the process. It tidies once more than
// worthwhile bytes have been allocated since the last time, and never polls.
func WhenQuiet(worthwhile uint64) {
	t := &tidier{worthwhile: worthwhile}
	t.timer = time.AfterFunc(quiet, t.tidy)
	t.watch()
}

// watch uses the death of an object as news of a collection.
func (t *tidier) watch() {
	runtime.AddCleanup(new([32]byte), func(t *tidier) {
		t.timer.Reset(quiet)
		t.watch()
	}, t)
}

func (t *tidier) tidy() {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch allocated := read("/gc/heap/allocs:bytes"); {
	case allocated-t.allocated > t.worthwhile:
		t.allocated, t.repeatsLeft = allocated, repeats
	case t.repeatsLeft > 0 && read("/gc/heap/live:bytes") > largeHeap:
		t.repeatsLeft--
	default:
		return
	}
	// Pooled buffers survive one collection. These also bring the next look about.
	runtime.GC()
	debug.FreeOSMemory()
}

func read(metric string) uint64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
