// Package serial runs the functions of one owner one after another, so that its state
// needs no lock. Unlike a goroutine with a channel it costs no hand-off: a function
// runs on its caller's goroutine, unless the loop is busy with another.
package serial

import (
	"sync"
	"time"
)

// mostBorrowed is how many functions of others a caller runs before a new goroutine takes over.
const mostBorrowed = 64

// Loop runs functions in the order given. They do not block. The zero Loop is ready for use.
type Loop struct {
	mu      sync.Mutex
	running bool
	waiting []func()
}

// Do hands f to the loop from outside it, and never waits for another function. f may have run when Do returns. Any other loop may call it.
func (l *Loop) Do(f func()) {
	l.mu.Lock()
	if l.running {
		l.waiting = append(l.waiting, f)
		l.mu.Unlock()
		return
	}
	l.start(f)
}

// Later is for the loop's own functions: f runs after the one that calls, and after all that wait now.
func (l *Loop) Later(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.running {
		panic("serial: Later was called from outside the loop")
	}
	l.waiting = append(l.waiting, f)
}

// Wait returns once f has run. No loop may call it.
func (l *Loop) Wait(f func()) {
	l.mu.Lock()
	if !l.running {
		l.start(f)
		return
	}
	done := make(chan struct{})
	l.waiting = append(l.waiting, func() { f(); close(done) })
	l.mu.Unlock()
	<-done
}

// start takes the lock over.
func (l *Loop) start(f func()) {
	l.running = true
	l.mu.Unlock()
	f()
	l.drain()
}

func (l *Loop) drain() {
	for range mostBorrowed {
		l.mu.Lock()
		if len(l.waiting) == 0 {
			l.running, l.waiting = false, nil
			l.mu.Unlock()
			return
		}
		f := l.waiting[0]
		l.waiting[0], l.waiting = nil, l.waiting[1:]
		l.mu.Unlock()
		f()
	}
	go l.drain()
}

// Deferred runs a function once, however often it is asked for before then. Only its loop may use it.
type Deferred struct{ due bool }

// Later is Loop.Later, unless the function is already due.
func (d *Deferred) Later(l *Loop, f func()) {
	if !d.due {
		d.due = true
		l.Later(func() { d.due = false; f() })
	}
}

// IsDue reports whether the function is yet to run.
func (d *Deferred) IsDue() bool { return d.due }

// Timer runs a function on a loop after a time. Only that loop may use it. The zero Timer is stopped.
type Timer struct{ timer *time.Timer }

// Set replaces whatever the timer was to do.
func (t *Timer) Set(l *Loop, after time.Duration, f func()) {
	t.Stop()
	var own *time.Timer
	own = time.AfterFunc(after, func() {
		l.Do(func() {
			if t.timer == own {
				t.timer = nil
				f()
			}
		})
	})
	t.timer = own
}

// Stop keeps the function from running, even if it is already due.
func (t *Timer) Stop() {
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
}

// IsSet reports whether a function is yet to run.
func (t *Timer) IsSet() bool { return t.timer != nil }
