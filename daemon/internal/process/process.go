// Package process starts servers and ends them, each with everything that it
// started in turn, even when the daemon is killed. When to do so, and what
// travels through the pipes, is left to its callers.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/command"
	"github.com/mcpmux/mcpmux/daemon/internal/container"
	"github.com/mcpmux/mcpmux/daemon/internal/launcher"
)

// grace is how long a tree gets to heed the end of its stdin, and then TERM.
const grace = time.Second

// Spec says what to run.
type Spec struct {
	// Command is looked up on the PATH in Env. A relative path starts at Dir.
	Command string
	Args    []string
	// Env is the whole environment; nothing of the daemon's is added.
	Env []string
	Dir string
	// Umask is nil for the daemon's own.
	Umask *uint32
	// Stderr may be nil. It is written to from one goroutine at a time.
	Stderr io.Writer
	// KeepNpx runs a launcher such as npx as it is written, so that it stays beside the server.
	KeepNpx bool
}

func (s Spec) command() command.Command {
	return command.Command{Program: s.Command, Args: s.Args, Env: s.Env, Dir: s.Dir}
}

// Process is a running server. When it exits, the rest of its tree is ended.
type Process struct {
	// Stdin and Stdout honour deadlines. The caller closes Stdout.
	Stdin, Stdout *os.File

	version string
	tree    *tree
	exit    exit // Set before exited is closed.
	exited  chan struct{}
	stop    func()
	stopped chan struct{}
}

// exit is how a process ended.
type exit struct {
	code int
	text string
}

// exitOf takes the results of waiting for a process.
func exitOf(state *os.ProcessState, err error) exit {
	if state == nil {
		return exit{-1, fmt.Sprintf("ended for an unknown reason (%v)", err)}
	}
	return exit{state.ExitCode(), fmt.Sprintf("exited with status %d", state.ExitCode())}
}

// Supervisor starts processes, and sees to it that none outlives this program.
type Supervisor struct {
	guard      *guard
	launchers  *launcher.Resolver
	containers *container.Keeper

	// closing is held for reading by each start, so that Close misses none.
	closing sync.RWMutex
	closed  bool
	running sync.Map // Keyed by *Process.
}

// NewSupervisor returns once nothing is left of the servers of an earlier
// supervisor of stateDir. With an empty stateDir it keeps no files.
func NewSupervisor(stateDir string) (*Supervisor, error) {
	guard, err := newGuard(stateDir)
	if err != nil {
		return nil, fmt.Errorf("setting up the watch over server processes: %w", err)
	}
	s := &Supervisor{guard: guard, containers: container.NewKeeper(stateDir)}
	s.launchers = launcher.NewResolver(stateDir, s.output)
	return s, nil
}

// Start runs spec. For a launcher that includes the package's installation. The context
// bounds the start, and not the process.
func (s *Supervisor) Start(ctx context.Context, spec Spec) (*Process, error) {
	resolved, err := s.launchers.Resolve(ctx, spec.command(), spec.KeepNpx, spec.Stderr)
	if err != nil {
		return nil, err
	}
	j := job{Command: resolved.Command, umask: spec.Umask, stderr: spec.Stderr, resolved: resolved}
	if j.container, err = s.containers.Prepare(ctx, j.Command); j.container != nil {
		j.Command = j.container.Command
	}
	var p *Process
	if err == nil {
		p, err = s.start(ctx, j)
	}
	if err != nil {
		j.cleanUp()
		return nil, err
	}
	p.version = resolved.Version
	return p, nil
}

// A job is a command with what must be given up when it has ended. All but the command may be nil.
type job struct {
	command.Command
	umask     *uint32
	stderr    io.Writer
	resolved  *launcher.Resolved
	container *container.Container
}

func (j job) cleanUp() {
	if j.resolved != nil {
		j.resolved.Release()
	}
	if j.container == nil {
		return
	}
	if err := j.container.Remove(); err != nil && j.stderr != nil {
		_, _ = fmt.Fprintln(j.stderr, "mcpmux:", err)
	}
}

// Upgrade installs the version that a command's tag or range means now, for the next start.
func (s *Supervisor) Upgrade(ctx context.Context, c command.Command, keepNpx bool) (launcher.Upgrade, error) {
	return s.launchers.Upgrade(ctx, c, keepNpx)
}

// start cleans up after the job, unless it fails.
func (s *Supervisor) start(ctx context.Context, j job) (*Process, error) {
	path, err := j.Locate()
	if err != nil {
		return nil, err
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	s.closing.RLock()
	defer s.closing.RUnlock()
	if s.closed {
		return nil, errors.New("the gateway is stopping")
	}
	ours, theirs, err := openStdio()
	if err != nil {
		return nil, fmt.Errorf("making pipes for %q: %w", j.Program, err)
	}
	tree, err := s.guard.spawn(path, j, theirs)
	theirs.close()
	if err != nil {
		ours.close()
		return nil, command.ExplainStart(path, err)
	}
	p := &Process{Stdin: ours[0], Stdout: ours[1], tree: tree, exited: make(chan struct{}), stopped: make(chan struct{})}
	finishStderr := relay(ours[2], j.stderr)
	p.stop = sync.OnceFunc(func() {
		if j.container != nil {
			j.container.Stopping()
		}
		tree.note()
		// Close waits for a blocked write, which the deadline ends.
		_ = p.Stdin.SetWriteDeadline(time.Now())
		_ = p.Stdin.Close()
		select {
		case <-p.exited:
		case <-time.After(grace):
		}
		tree.end()
		finishStderr()
		j.cleanUp()
	})
	s.running.Store(p, nil)
	go func() {
		defer close(p.stopped)
		defer s.running.Delete(p)
		p.exit = tree.wait()
		close(p.exited)
		// At once, while the ids of its group and session can be nobody else's.
		p.stop()
	}()
	return p, nil
}

// Close stops whatever still runs.
func (s *Supervisor) Close() {
	s.launchers.Close()
	s.closing.Lock()
	defer s.closing.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	var stops sync.WaitGroup
	for p := range s.running.Range {
		stops.Go(p.(*Process).Stop)
	}
	stops.Wait()
	s.containers.Close()
	s.guard.close()
}

// PID is the id of the process that was started.
func (p *Process) PID() int { return p.tree.pid }

// Version is that of the package that a launcher has resolved, or "".
func (p *Process) Version() string { return p.version }

// Exited is closed once that process has ended. Its output may still be unread.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// ExitText says how the process ended, as in "exited with status 1".
func (p *Process) ExitText() string {
	select {
	case <-p.exited:
		return p.exit.text
	default:
		return "has not exited"
	}
}

// ExitCode is the status as a shell gives it, so 128 and the signal's number for a
// process that was killed. It is -1 while the process runs, or if the status is unknown.
func (p *Process) ExitCode() int {
	select {
	case <-p.exited:
		return p.exit.code
	default:
		return -1
	}
}

// Stop ends the whole tree by closed stdin, then TERM, then KILL. It returns
// when the tree is gone and its stderr is copied, and may be called at any time.
func (p *Process) Stop() {
	p.stop()
	select {
	case <-p.stopped:
	case <-time.After(grace): // Stuck in the kernel, or no longer ours to signal.
	}
}
