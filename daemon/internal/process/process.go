package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/internal/tree"
)

// Process is a running server. When it exits, the rest of its tree is ended.
type Process struct {
	// Stdin and Stdout honour deadlines. The caller closes Stdout.
	Stdin, Stdout *os.File
	// Torn says that an earlier daemon may have left half a line in Stdin.
	Torn bool

	job  job
	tree *tree.Tree
	// shim is nil for a child of our own.
	shim         shim
	finishStderr func()
	ending       sync.Once
	over         chan struct{}
}

// A shim is the parent of one process.
type shim interface {
	keep(notes []byte)
	setTorn(torn bool)
	closeInput()
	// isLeaving reports whether the shim is ending the tree itself. hasEnded waits for that, and reports whether it has.
	isLeaving() bool
	hasEnded() bool
	// part returns once the shim has closed the process's files or, if the process lives on, is watching it.
	part(livesOn bool)
}

// PID is the id of the process that was started.
func (p *Process) PID() int { return p.tree.PID }

// Version is that of the package that a launcher has resolved, or "".
func (p *Process) Version() string { return p.job.Version }

// Untried reports whether that version has yet to start well.
func (p *Process) Untried() bool { return p.job.resolved != nil && p.job.resolved.Untried }

// Started takes the outcome of its start, and reports whether another version is there to try.
func (p *Process) Started(ctx context.Context, worked bool) (again bool) {
	return p.job.Version != "" && p.job.spec.Started != nil && p.job.spec.Started(ctx, p.job.Version, worked)
}

// StartedAt is just before its start, by whichever daemon.
func (p *Process) StartedAt() time.Time { return p.job.StartedAt }

// Exited is closed once that process has ended. Its output may still be unread.
func (p *Process) Exited() <-chan struct{} { return p.tree.Exited() }

// Exit says how the process ended.
func (p *Process) Exit() tree.Exit { return p.tree.Exit() }

// CanOutlive reports whether the process is a shim's child. Only then may Keep, SetTorn and LetGo be called.
func (p *Process) CanOutlive() bool { return p.shim != nil }

// IsHandedOver reports whether the process should be let go, and not stopped.
func (p *Process) IsHandedOver() bool {
	return p.CanOutlive() && p.job.spec.Parent.supervisor.handsOver.Load()
}

// Keep gives the shim what the next daemon must know to go on with the process.
func (p *Process) Keep(notes []byte) { p.shim.keep(notes) }

// SetTorn comes before and after a write that a crash could cut short.
func (p *Process) SetTorn(torn bool) { p.shim.setTorn(torn) }

// LetGo leaves the process to its shim, for the next daemon.
func (p *Process) LetGo() {
	p.ending.Do(func() {
		defer close(p.over)
		p.shim.part(true)
		p.closeStdin()
		p.finishStderr()
		p.job.letGo()
	})
}

// Stop ends the tree by closed stdin, then TERM, then KILL. It returns
// when the tree is gone and its stderr is copied, and may be called at any time.
func (p *Process) Stop() {
	p.ending.Do(func() {
		defer close(p.over)
		if p.job.container != nil {
			p.job.container.Stopping()
		}
		if p.shim == nil {
			p.tree.Stop(p.closeStdin, tree.Grace)
		} else {
			p.stopChildOfShim()
		}
		p.finishStderr()
		p.job.cleanUp()
	})
}

// stopChildOfShim gives way to a shim whose session ends, since that one stands for the server until it has gone.
func (p *Process) stopChildOfShim() {
	defer p.shim.part(false)
	if !p.shim.isLeaving() {
		p.tree.Note()
	}
	p.closeStdin()
	p.shim.closeInput()
	p.tree.AwaitExit(tree.Grace)
	if !p.shim.hasEnded() {
		p.tree.End()
	}
}

func (p *Process) closeStdin() {
	// Close waits for a blocked write, which the deadline ends.
	_ = p.Stdin.SetWriteDeadline(time.Now())
	_ = p.Stdin.Close()
}

var errClosed = errors.New("the gateway is stopping")

// supervise runs start, unless the supervisor has been closed.
func (s *Supervisor) supervise(j job, start func(*Process) error) (*Process, error) {
	s.closing.RLock()
	defer s.closing.RUnlock()
	if s.closed {
		return nil, errClosed
	}
	p := &Process{job: j, over: make(chan struct{})}
	if err := start(p); err != nil {
		return nil, err
	}
	s.running.Store(p, nil)
	go func() {
		defer s.running.Delete(p)
		select {
		case <-p.Exited():
			// At once, while the ids of its group and session can be nobody else's.
			p.Stop()
		case <-p.over:
		}
	}()
	return p, nil
}

func openStdio(program string) (ours, theirs tree.Stdio, err error) {
	if ours, theirs, err = tree.OpenStdio(); err != nil {
		err = fmt.Errorf("making pipes for %q: %w", program, err)
	}
	return ours, theirs, err
}
