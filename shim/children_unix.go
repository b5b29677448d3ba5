//go:build unix

package shim

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/mcpmux/mcpmux/internal/ipc/tether"
	"github.com/mcpmux/mcpmux/internal/tree"
	"github.com/mcpmux/mcpmux/shim/internal/stream"
)

// children are the session's own servers. Since the shim starts them, they have its client's ancestry,
// terminal and limits, and they outlive a daemon. Its methods may be called concurrently.
type children struct {
	relay *Relay
	// tethers counts those that are open or being made.
	tethers sync.WaitGroup
	heeding sync.Once

	mu       sync.Mutex
	byNumber map[uint64]*child
	last     uint64
	leaving  bool
}

func (cs *children) all() []*child {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return slices.Collect(maps.Values(cs.byNumber))
}

// summon makes a tether for the child with that number, or for a new one.
func (cs *children) summon(ctx context.Context, summons stream.Summons) {
	cs.tethers.Go(func() {
		socket, err := cs.relay.DialTether(ctx)
		if err != nil {
			return
		}
		conn := tether.New(socket)
		defer func() { _ = conn.Close() }()
		conn.Tell(tether.Token, summons.Token)
		number, c, err := cs.tie(conn, summons.Child)
		if err != nil {
			errno, _ := errors.AsType[syscall.Errno](err)
			conn.Tell(tether.Refused, strconv.Itoa(int(errno)), err.Error())
			return
		}
		if done := c.obey(conn); !done {
			if c.untie(cs.relay.childSpoke) {
				return
			}
			c.stop(tree.Grace)
		}
		cs.forget(number)
	})
}

func (cs *children) tie(conn *tether.Conn, number uint64) (_ uint64, _ *child, err error) {
	var start tether.Frame
	if number == 0 {
		if start, err = conn.Receive(); err != nil {
			return 0, nil, err
		}
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch c := cs.byNumber[number]; {
	case cs.leaving || number != 0 && c == nil:
		tether.CloseFiles(start.Files)
		return 0, nil, errors.New("its session is ending")
	case c != nil:
		c.tie(conn, true)
		return number, c, nil
	}
	cs.heeding.Do(cs.heedSignals)
	// A merged session's client has never heard of its servers.
	client := io.Discard
	if cs.relay.Hello.Wrapped != nil {
		client = cs.relay.Stderr
	}
	c, follow, err := startChild(start, client)
	if err != nil {
		return 0, nil, err
	}
	if cs.last++; cs.byNumber == nil {
		cs.byNumber = map[uint64]*child{}
	}
	cs.byNumber[cs.last] = c
	c.tie(conn, false)
	go func() {
		if follow(); c.wasSignalled() {
			cs.relay.end(ExitError(c.Exit().Code))
		}
	}()
	return cs.last, c, nil
}

func (cs *children) forget(number uint64) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c := cs.byNumber[number]; c != nil {
		delete(cs.byNumber, number)
		c.release()
	}
}

// heedSignals passes on what the client means for its server. A wrapped server decides by itself whether that ends it.
func (cs *children) heedSignals() {
	signals := make(chan os.Signal, 4)
	for _, heeded := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2} {
		// One that is caught here would no longer be ignored by the children.
		if !signal.Ignored(heeded) {
			signal.Notify(signals, heeded)
		}
	}
	// A client that has closed our stderr must not end us while a child still writes to it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for received := range signals {
			number, _ := received.(syscall.Signal)
			ends, wraps := number != syscall.SIGUSR1 && number != syscall.SIGUSR2, cs.relay.Hello.Wrapped != nil
			if !wraps && ends {
				cs.relay.end(killedBy(number))
			}
			passed := cs.relay.runsDirectly.Load()
			for _, c := range cs.all() {
				passed = (wraps || ends) && c.signal(number) || passed
			}
			if !passed && ends {
				cs.relay.end(killedBy(number))
			}
		}
	}()
}

// kept describes the children for the next daemon. It first hears all that the last one has said.
func (cs *children) kept() (kept []stream.Child) {
	settled := make(chan struct{})
	go func() {
		defer close(settled)
		cs.tethers.Wait()
	}()
	for hungUp := false; !hungUp; {
		select {
		case <-settled:
			hungUp = true
		case <-time.After(3 * tree.Grace):
			for _, c := range cs.all() {
				c.hangUp()
			}
		}
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, number := range slices.Sorted(maps.Keys(cs.byNumber)) {
		c := cs.byNumber[number]
		kept = append(kept, stream.Child{Number: number, Server: c.server, Notes: c.notes})
	}
	return kept
}

// takeOver is for a wrapped session that can get no daemon. It returns the child to go on with, if that is wanted, and ends any other.
func (cs *children) takeOver(wanted bool) (server *directServer) {
	for _, kept := range cs.kept() {
		cs.mu.Lock()
		c := cs.byNumber[kept.Number]
		cs.mu.Unlock()
		if wanted && !c.hasFinished() {
			server = c.direct()
		} else {
			c.stop(tree.Grace)
			cs.forget(kept.Number)
		}
	}
	return server
}

// beginLeaving comes before the session's end, so that the daemon takes no exit for a crash.
func (cs *children) beginLeaving() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if !cs.leaving {
		cs.leaving = true
		for _, c := range cs.byNumber {
			c.beginLeaving()
		}
	}
}

// leave ends the children, and returns how a wrapped session's server has exited. Its client
// may still send signals, as it would to the server, so ours come only after it has had its time.
func (cs *children) leave() (status ExitError) {
	var stops sync.WaitGroup
	all := cs.all()
	for _, c := range all {
		stops.Go(func() {
			c.stop(2 * tree.Grace)
			c.release()
		})
	}
	stops.Wait()
	for _, c := range all {
		if c.served && cs.relay.Hello.Wrapped != nil {
			status = ExitError(max(0, c.Exit().Code))
		}
	}
	return status
}
