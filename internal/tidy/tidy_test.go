package tidy

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

var garbage []byte

func gcPercent() int64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func TestAQuietProcessRestsUntilThereIsGarbageAndThenGivesItBack(t *testing.T) {
	await := func(what string, done func() bool) {
		for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("waited for", what)
			}
		}
	}
	usual := gcPercent()
	WhenQuiet(1 << 20)
	await("the timed collections to stop", func() bool { return gcPercent() < 0 })
	await("the usual collections to resume", func() bool { garbage = make([]byte, 64<<10); return gcPercent() == usual })
	garbage = make([]byte, 64<<20)
	garbage = nil
	await("the next rest", func() bool { return gcPercent() < 0 })
	var stats runtime.MemStats
	if runtime.ReadMemStats(&stats); stats.HeapSys-stats.HeapReleased > 16<<20 {
		t.Errorf("the heap keeps %d bytes", stats.HeapSys-stats.HeapReleased)
	}
}
