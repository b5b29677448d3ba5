//go:build unix

package tree

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Guard keeps a watcher running, which ends our trees if we die, and with them those of the shims that have died too.
type Guard struct {
	// ID is the same for all guards of one state folder.
	ID string
	// Clean is closed once nothing is left of an earlier guard's trees.
	Clean chan struct{}

	// lock is locked for as long as we or our watcher live, and is empty after an orderly end. It may be nil.
	lock *os.File
	// forks is nil where trees need no following.
	forks  forks
	closed chan struct{}
	tasks  sync.WaitGroup

	mu      sync.Mutex
	groups  map[*Tree][]int
	watcher *watcher
}

// NewGuard keeps no files if stateDir is empty.
func NewGuard(stateDir string) (*Guard, error) {
	g := &Guard{ID: rand.Text(), Clean: make(chan struct{}), closed: make(chan struct{}), groups: map[*Tree][]int{}}
	events, err := openForks()
	if err == nil && stateDir != "" {
		g.ID = fmt.Sprintf("%.8x", sha256.Sum256([]byte(stateDir)))
		_ = os.MkdirAll(stateDir, 0o700) // The next line tells.
		g.lock, err = os.OpenFile(filepath.Join(stateDir, "watcher.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err == nil {
		err = g.replaceWatcher()
	}
	if err != nil {
		_ = g.lock.Close()
		return nil, err
	}
	g.tasks.Go(g.succeed)
	g.tasks.Go(g.keepWatcher)
	if events != nil {
		g.follow(events)
	}
	return g, nil
}

// succeed waits for the last guard's watcher, and does its work again in case it was killed too.
func (g *Guard) succeed() {
	defer close(g.Clean)
	if g.lock == nil {
		return
	}
	// A watcher that takes longer than this is stuck, and must not keep us from starting.
	for began := time.Now(); time.Since(began) < 4*Grace; time.Sleep(5 * time.Millisecond) {
		if err := syscall.Flock(int(g.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
	}
	if info, err := g.lock.Stat(); err == nil && info.Size() > 0 {
		if sweeper, err := startWatcher(g.ID+".", 0, nil); err == nil {
			_ = sweeper.input.Close()
			<-sweeper.exited
		}
	}
	_, _ = g.lock.WriteAt([]byte(g.ID), 0) // On a full disk, the watcher alone has to do.
}

func (g *Guard) replaceWatcher() error {
	w, err := startWatcher(g.ID+".", os.Getpid(), g.lock)
	if err == nil {
		g.update(func() { g.watcher = w })
	}
	return err
}

// keepWatcher replaces a watcher that was killed. Only it changes g.watcher.
func (g *Guard) keepWatcher() {
	for pause := time.Duration(0); ; {
		select {
		case <-g.watcher.exited:
		case <-g.closed:
		}
		g.watcher.dismiss()
		select {
		case <-g.closed:
			return
		case <-time.After(pause + 20*time.Millisecond):
		}
		if pause = 0; g.replaceWatcher() != nil {
			pause = Grace
		}
	}
}

func (g *Guard) watch(t *Tree, groups []int) {
	g.update(func() { g.groups[t] = groups })
}

func (g *Guard) forget(t *Tree) {
	g.update(func() { delete(g.groups, t) })
}

func (g *Guard) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	// If this fails the watcher is dead, and the next one gets the list.
	_ = g.watcher.input.SetWriteDeadline(time.Now().Add(Grace))
	_, _ = fmt.Fprintln(g.watcher.input, strings.Trim(fmt.Sprint(slices.Concat(slices.Collect(maps.Values(g.groups))...)), "[]"))
}

// Close is for when every tree that it has started has ended.
func (g *Guard) Close() {
	close(g.closed)
	if g.forks != nil {
		g.forks.interrupt()
	}
	g.tasks.Wait()
	_ = g.lock.Truncate(0)
	_ = g.lock.Close()
}
