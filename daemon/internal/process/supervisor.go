// Package process turns a server's command into a running process: it resolves a launcher, labels a
// container, and has the process started here or by its session's shim. When to do so, and what
// travels through the pipes, is left to its callers.
package process

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/daemon/internal/process/container"
	"github.com/mcpmux/mcpmux/daemon/internal/process/launcher"
	"github.com/mcpmux/mcpmux/daemon/internal/process/sandbox"
	"github.com/mcpmux/mcpmux/internal/tree"
)

// Spec says what to run.
type Spec struct {
	// Command is looked up on the PATH in Env. A relative path starts at Dir.
	Command string
	Args    []string
	// Env is the whole environment; nothing of the daemon's is added.
	Env []string
	Dir string
	// Sandbox, unless it is nil, confines the process and the installation of its package.
	Sandbox *command.Sandbox
	// Umask is nil for the daemon's own.
	Umask *uint32
	// Stderr may be nil. It is written to from one goroutine at a time.
	Stderr io.Writer
	// KeepNpx runs a launcher such as npx as it is written, so that it stays beside the server.
	KeepNpx bool
	// Started takes the outcome of the handshake of a package's version. It may be nil.
	Started func(ctx context.Context, version string, worked bool) (again bool)
	// SparesDetached lets a program that has detached itself outlive the server.
	SparesDetached bool
	// Holds stay open for as long as the process runs, and the folder Scratch is removed after it. Start takes both over.
	Holds   []*os.File
	Scratch string
	// Parent, unless it is nil, starts the process, and knows it as the server of that name.
	Parent *Parent
	Server string
}

func (s Spec) command() command.Command {
	return command.Command{Program: s.Command, Args: s.Args, Env: s.Env, Dir: s.Dir, Sandbox: s.Sandbox}
}

// Supervisor starts processes, and sees to it that none outlives both this program and its parent.
type Supervisor struct {
	guard      *tree.Guard
	launchers  *launcher.Resolver
	containers *container.Keeper
	// summoned holds, by token, a channel for each tether that a shim has been asked for.
	summoned  sync.Map
	handsOver atomic.Bool

	// closing is held for reading by each start, so that Close misses none.
	closing sync.RWMutex
	closed  bool
	running sync.Map // Keyed by *Process.
}

// NewSupervisor keeps no files if stateDir is empty.
func NewSupervisor(stateDir string) (*Supervisor, error) {
	guard, err := tree.NewGuard(stateDir)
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
	j := job{spec: spec, label: label{Scratch: spec.Scratch}}
	err := j.prepare(ctx, s)
	var p *Process
	if err == nil {
		p, err = s.start(ctx, j)
	}
	if err != nil {
		j.cleanUp()
	}
	return p, err
}

// Launchers knows the packages that commands name, and changes their versions.
func (s *Supervisor) Launchers() *launcher.Resolver { return s.launchers }

// start cleans up after the job, unless it fails.
func (s *Supervisor) start(ctx context.Context, j job) (_ *Process, err error) {
	path, err := j.Locate()
	if err != nil {
		return nil, err
	}
	// What an earlier daemon has left may hold a port or a lock.
	select {
	case <-s.guard.Clean:
	case <-ctx.Done():
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if j.Sandbox != nil {
		defer func() {
			if err != nil {
				_ = os.RemoveAll(j.Temp)
			}
		}()
		if j.Command, j.Temp, err = sandbox.Wrap(j.Command, path); err != nil {
			return nil, err
		}
		path = j.Program
	}
	j.StartedAt = time.Now()
	spec := tree.Spec{
		Path: path, Argv: append([]string{j.Program}, j.Args...), Env: j.Env, Dir: j.Dir, Umask: j.spec.Umask,
		// podman starts helpers that serve other containers too.
		SparesDetached: j.spec.SparesDetached || j.container != nil,
	}
	return s.supervise(j, func(p *Process) error {
		ours, theirs, err := openStdio(j.Program)
		if err != nil {
			return err
		}
		defer theirs.Close()
		if j.spec.Parent != nil {
			err = s.startAsChild(ctx, p, spec, ours, theirs)
		} else if p.tree, err = s.guard.Start(spec, theirs); err == nil {
			p.finishStderr = tree.Relay(ours[2], j.spec.Stderr)
		}
		if err != nil {
			ours.Close()
			return command.ExplainStart(path, err)
		}
		p.Stdin, p.Stdout = ours[0], ours[1]
		return nil
	})
}

// HandOver says that from now on the shims' children are to be left to the next daemon.
func (s *Supervisor) HandOver() { s.handsOver.Store(true) }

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
		if p := p.(*Process); p.IsHandedOver() {
			stops.Go(p.LetGo)
		} else {
			stops.Go(p.Stop)
		}
	}
	stops.Wait()
	s.containers.Close()
	s.guard.Close()
}
