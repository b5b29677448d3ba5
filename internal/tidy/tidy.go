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

// quiet is how long there must have been no garbage collection.
const quiet = time.Second

type tidier struct {
	timer *time.Timer

	mu sync.Mutex
	// allocated is the total as of the last tidying.
	allocated, worthwhile uint64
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
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	if allocated := sample[0].Value.Uint64(); allocated-t.allocated > t.worthwhile {
		t.allocated = allocated
		// Pooled buffers survive one collection.
		runtime.GC()
		debug.FreeOSMemory()
	}
}
