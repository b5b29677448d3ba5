//go:build unix

package tree

import (
	"sync"
	"syscall"
	"testing"
)

// toldForks has an event when the test says so.
type toldForks struct {
	events  chan bool
	watched sync.Map
}

func (f *toldForks) watch(pid int) { f.watched.Store(pid, true) }
func (f *toldForks) wait() bool    { return <-f.events }
func (f *toldForks) interrupt()    { close(f.events) }

// The elusive server has a detached helper without a mark, which is how macOS shows a restricted program.
func TestAHelperWhoseMarkIsHiddenEndsWithACrashedServer(t *testing.T) {
	t.Parallel()
	s, told := guard(t, ""), &toldForks{events: make(chan bool, 1)}
	if s.forks == nil {
		s.follow(told)
	}
	p := start(t, s, roleSpec("elusive"))
	left := readFamily(t, p.Stdout)
	told.events <- true
	eventually(t, "each member is noted", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(p.known) == len(left())
	})
	for _, pid := range left() {
		if _, watched := told.watched.Load(pid); !watched && s.forks == told {
			t.Errorf("the forks of %d are not watched", pid)
		}
	}
	_ = syscall.Kill(p.PID, syscall.SIGKILL)
	<-p.Exited()
	p.stop()
	eventually(t, "the tree ends", func() bool { return len(left()) == 0 })
}

func TestAHelperWhoseMarkIsHiddenEndsWithAKilledDaemon(t *testing.T) {
	t.Parallel()
	daemon, left := startDaemon(t, "", "elusive")
	_ = daemon.Kill()
	eventually(t, "the tree ends", func() bool { return len(left()) == 0 })
}
