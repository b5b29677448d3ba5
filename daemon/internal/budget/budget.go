// Package budget bounds the memory of all that waits in a daemon: calls for their
// servers, and messages for their clients. It has one rule: nobody holds more than
// is left free. So there is always room for a neighbour, however many are greedy.
package budget

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Limit is what all queues together may hold.
	Limit = 256 << 20
	// stallTime is how long a client may take nothing and still count as reading.
	stallTime = time.Second
	// leastShed spares a scan of the outboxes for each message.
	leastShed = 16 << 20
)

// An Outbox holds messages for a client. Its methods may be called concurrently.
type Outbox interface {
	// WaitingSince is when its client last took a message while more wait, or zero if none waits.
	WaitingSince() time.Time
	// Shed gives up at least that many bytes, if it can.
	Shed(bytes int64)
}

// Budget is shared by all sessions. Its methods may be called concurrently. The zero Budget is ready for use.
type Budget struct {
	// All outboxes count as one holder, since no client can be told to send less.
	calls, messages atomic.Int64

	mu       sync.Mutex
	outboxes map[Outbox]bool
}

func (b *Budget) free() int64 { return Limit - b.calls.Load() - b.messages.Load() }

// Account is one session's waiting calls.
type Account struct {
	Budget *Budget
	held   atomic.Int64
}

// Take reports whether a call of that size may wait, and then counts it.
func (a *Account) Take(bytes int64) bool {
	a.Budget.calls.Add(bytes)
	if a.held.Add(bytes) <= a.Budget.free() {
		return true
	}
	a.Return(bytes)
	return false
}

// Return undoes Take.
func (a *Account) Return(bytes int64) {
	a.held.Add(-bytes)
	a.Budget.calls.Add(-bytes)
}

// Join adds an outbox.
func (b *Budget) Join(o Outbox) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.outboxes == nil {
		b.outboxes = map[Outbox]bool{}
	}
	b.outboxes[o] = true
}

// Leave undoes Join.
func (b *Budget) Leave(o Outbox) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.outboxes, o)
}

// CountMessages adds to the bytes that outboxes hold.
func (b *Budget) CountMessages(bytes int64) { b.messages.Add(bytes) }

// AwaitRoom is for the reader of a server's output. While the outboxes hold too
// much it sheds what waits for clients that have stalled, and waits for those that read.
func (b *Budget) AwaitRoom() {
	for b.excess() > 0 && b.shedStalled() {
		time.Sleep(stallTime / 200)
	}
}

func (b *Budget) excess() int64 { return (b.messages.Load() - b.free()) / 2 }

// shedStalled begins with the client that has stalled longest. It reports whether waiting may free more.
func (b *Budget) shedStalled() (othersRead bool) {
	b.mu.Lock()
	outboxes := slices.Collect(maps.Keys(b.outboxes))
	b.mu.Unlock()
	since := map[Outbox]time.Time{}
	for _, o := range outboxes {
		if at := o.WaitingSince(); !at.IsZero() {
			since[o] = at
		}
	}
	for _, o := range slices.SortedFunc(maps.Keys(since), func(a, b Outbox) int { return since[a].Compare(since[b]) }) {
		excess := b.excess()
		if excess <= 0 || time.Since(since[o]) < stallTime {
			return excess > 0
		}
		o.Shed(max(excess, leastShed))
	}
	return false
}
