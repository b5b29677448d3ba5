package backend

import (
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/serial"
)

// A call must not overtake the roots that bound it, and the protocol has no word for "applied".
const (
	// rootsPatience bounds each wait for a client or a server that may never answer.
	rootsPatience = 5 * time.Second
	// A server that does not say when it has applied them gets rootsPings round trips, which take longer under load.
	rootsPings, rootsPause = 3, 25 * time.Millisecond
)

type rootsState struct {
	// unapplied counts the reasons to send no call yet.
	unapplied int
	// unconfirmed holds a release for each answer that the server has yet to confirm.
	unconfirmed []func()
	fromClient  bool
}

// KnowsRoots reports whether what the server lists may depend on one client's roots.
func (b *Backend) KnowsRoots() bool { return b.roots.fromClient }

// hold keeps calls back until release is called, or for so long; 0 is for ever.
func (b *Backend) hold(limit time.Duration) (release func()) {
	b.roots.unapplied++
	timer, held := new(serial.Timer), true
	release = func() {
		if held {
			held = false
			timer.Stop()
			b.roots.unapplied--
			b.config.Events.Unblocked()
		}
	}
	if limit > 0 {
		timer.Set(b.config.Loop, limit, release)
	}
	return release
}

// expectRootsQuestion gives a server that was told of new roots the time to ask for them.
func (b *Backend) expectRootsQuestion() { b.Ping(b.hold(rootsPatience)) }

func (b *Backend) holdForAnswer() (release func()) {
	if b.config.ConfirmsRoots {
		// Such a server is known to take roots as its bounds.
		return b.hold(0)
	}
	return b.hold(rootsPatience)
}

func (b *Backend) holdUntilApplied() {
	release := b.hold(rootsPatience)
	if b.config.ConfirmsRoots {
		b.roots.unconfirmed = append(b.roots.unconfirmed, release)
	} else {
		b.pingRepeatedly(rootsPings, release)
	}
}

func (b *Backend) pingRepeatedly(times int, done func()) {
	b.Ping(func() {
		if times == 1 {
			done()
		} else {
			new(serial.Timer).Set(b.config.Loop, rootsPause, func() { b.pingRepeatedly(times-1, done) })
		}
	})
}

// RootsApplied passes on the server's word that it has taken up the oldest answer.
func (b *Backend) RootsApplied() {
	if unconfirmed := b.roots.unconfirmed; len(unconfirmed) > 0 {
		b.roots.unconfirmed = unconfirmed[1:]
		unconfirmed[0]()
	}
}
