//go:build unix

package process

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

//go:embed watcher.sh
var watcherScript string

// guard keeps a watcher running, and tells it which process groups to end if we die.
type guard struct {
	id    string
	trees atomic.Int64
	table table
	// lock holds id, and is locked for as long as we or our watcher live. It may be nil.
	lock *os.File
	// forks is nil where trees need no following.
	forks  forks
	closed chan struct{}
	tasks  sync.WaitGroup

	mu      sync.Mutex
	groups  map[*tree][]int
	watcher *os.File // Its stdin.
}

func newGuard(stateDir string) (*guard, error) {
	g := &guard{id: rand.Text(), closed: make(chan struct{}), groups: map[*tree][]int{}}
	var watcher *exec.Cmd
	events, err := openForks()
	if err == nil {
		err = g.succeed(stateDir)
	}
	if err == nil {
		watcher, err = g.startWatcher()
	}
	if err != nil {
		_ = g.lock.Close()
		return nil, err
	}
	g.tasks.Go(func() { g.keep(watcher) })
	if events != nil {
		g.follow(events)
	}
	return g, nil
}

// succeed waits for the last daemon's watcher, and does its work if it was killed too.
func (g *guard) succeed(stateDir string) (err error) {
	if stateDir == "" {
		return nil
	}
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return err
	}
	if g.lock, err = os.OpenFile(filepath.Join(stateDir, "watcher.lock"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	// A watcher that takes longer than this is stuck, and must not keep us from starting.
	for began := time.Now(); time.Since(began) < 5*grace; time.Sleep(5 * time.Millisecond) {
		if err := syscall.Flock(int(g.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
	}
	previous := make([]byte, len(g.id))
	if _, err := g.lock.ReadAt(previous, 0); err == nil {
		(&tree{guard: g, mark: string(previous) + "."}).end()
	}
	_, _ = g.lock.WriteAt([]byte(g.id), 0) // On a full disk, the watcher alone has to do.
	return nil
}

func (g *guard) startWatcher() (*exec.Cmd, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirs.Close() }()
	// The script travels in the environment to keep the output of ps short.
	watcher := &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", `eval "$SCRIPT"`, "mcpmux-watcher", g.id}, Dir: "/", Stdin: theirs,
		Env: []string{
			"SCRIPT=list_marked() { " + listMarked + "; }\n" + watcherScript,
			"PATH=/usr/bin:/bin:" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "LC_ALL=C",
		},
		ExtraFiles:  []*os.File{g.lock},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	ready, err := watcher.StdoutPipe()
	if err == nil {
		err = watcher.Start()
	}
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	_, _ = io.Copy(io.Discard, ready) // From here on it ignores signals.
	g.update(func() {
		_ = g.watcher.Close()
		g.watcher = ours
	})
	return watcher, nil
}

// keep replaces a watcher that was killed.
func (g *guard) keep(watcher *exec.Cmd) {
	for {
		pause := grace
		if watcher != nil {
			g.outlive(watcher)
			pause = 20 * time.Millisecond
		}
		select {
		case <-g.closed:
			return
		case <-time.After(pause):
			watcher, _ = g.startWatcher()
		}
	}
}

// outlive returns when watcher has ended, which close brings about.
func (g *guard) outlive(watcher *exec.Cmd) {
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		awaitExit(watcher.Process.Pid)
		_ = watcher.Wait()
	}()
	select {
	case <-exited:
	case <-g.closed:
		_ = watcher.Process.Kill()
		<-exited
	}
}

func (g *guard) watch(t *tree, groups []int) {
	g.update(func() { g.groups[t] = groups })
}

func (g *guard) forget(t *tree) {
	g.update(func() { delete(g.groups, t) })
}

func (g *guard) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	// If this fails the watcher is dead, and the next one gets the list.
	_ = g.watcher.SetWriteDeadline(time.Now().Add(grace))
	_, _ = fmt.Fprintln(g.watcher, strings.Trim(fmt.Sprint(slices.Concat(slices.Collect(maps.Values(g.groups))...)), "[]"))
}

// close is for when every tree has ended.
func (g *guard) close() {
	close(g.closed)
	if g.forks != nil {
		g.forks.interrupt()
	}
	g.tasks.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = g.watcher.Close()
	_ = g.lock.Truncate(0)
	_ = g.lock.Close()
}
