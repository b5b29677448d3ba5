// Package container labels the containers that servers run in, and ends them:
// they are no descendants of ours, so ending a process tree does not end them.
// Running the server's command is left to its caller.
package container

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/kept"
)

// Keeper sees to it that no container is left running. Its methods may be called concurrently.
type Keeper struct {
	stateDir string
	notes    *notes
	// swept is closed when what an earlier daemon left has been dealt with.
	swept  chan struct{}
	cancel context.CancelFunc

	mu sync.Mutex
	// taken says which container has a name or port.
	taken map[exclusive]*Container
}

// An exclusive is an option that one container of an engine can have at a time.
type exclusive struct{ engine, option string }

// NewKeeper begins to remove the containers of an earlier keeper of stateDir. With an empty stateDir it keeps no files.
func NewKeeper(stateDir string) *Keeper {
	ctx, cancel := context.WithCancel(context.Background())
	k := &Keeper{stateDir: stateDir, notes: openNotes(stateDir), swept: make(chan struct{}), cancel: cancel, taken: map[exclusive]*Container{}}
	go func() {
		defer close(k.swept)
		k.notes.retry(ctx, "")
	}()
	return k
}

// Close is for when every container has been removed.
func (k *Keeper) Close() {
	k.cancel()
	<-k.swept
}

// Container is one that is about to run, or runs.
type Container struct {
	// Command is the one to run in place of the server's own.
	Command command.Command

	keeper  *Keeper
	removal removal
	dismiss func()
	files   []*os.File
	// stopping is guarded by the keeper's mutex.
	stopping bool
	removed  chan struct{}
}

// Prepare returns nil for a command that runs no container. Otherwise Remove must be called.
func (k *Keeper) Prepare(ctx context.Context, c command.Command) (*Container, error) {
	line := parse(c)
	if line == nil {
		return nil, nil
	}
	var err error
	if line.engine.Program, err = line.engine.Locate(); err != nil {
		return nil, nil // The start itself says so.
	}
	r := removal{
		Engine: line.engine, Label: "mcpmux.container=" + rand.Text(), Exclusives: line.exclusives(),
		Volumes: slices.Contains(line.parsed.Options, "--rm") || slices.Contains(line.parsed.Options, "--rm=true"),
		Name:    cmp.Or(line.parsed.OptionValues("--name")...),
	}
	labels := []string{"--label", r.Label}
	if !r.Volumes {
		labels = append(labels, "--label", kept.Label)
	}
	if !r.Volumes && k.stateDir != "" {
		_ = kept.Remember(k.stateDir, r.engineID(), kept.Engine{Program: r.Engine.Program, Args: r.Engine.Args, Env: r.Engine.Env})
	}
	container := &Container{Command: line.labelled(labels...), keeper: k, removal: r, removed: make(chan struct{})}
	select {
	case <-k.swept:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err := k.take(ctx, container, r.Exclusives); err != nil {
		return nil, err
	}
	k.notes.retry(ctx, r.engineID())
	container.files = k.notes.add(r)
	if err := container.watch(); err != nil {
		container.LetGo()
		k.notes.drop(r)
		return nil, fmt.Errorf("setting up the watch over its container: %w", err)
	}
	return container, nil
}

// Adopt takes over a container that an earlier keeper has let go. It returns nil for a label that it has no note of.
func (k *Keeper) Adopt(label string) *Container {
	r, found := k.notes.claim(label)
	if !found {
		return nil
	}
	container := &Container{keeper: k, removal: r, dismiss: func() {}, removed: make(chan struct{})}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, option := range r.Exclusives {
		k.taken[exclusive{r.engineID(), option}] = container
	}
	return container
}

// Label is what Adopt knows the container by.
func (c *Container) Label() string { return c.removal.Label }

// Files keep the container from being ended, for as long as any process has a copy of them open.
func (c *Container) Files() []*os.File { return c.files }

// LetGo is in place of Remove. It leaves the container to those who have a copy of its Files.
func (c *Container) LetGo() {
	for _, file := range c.files {
		_ = file.Close()
	}
	c.keeper.free(c)
}

// take waits for a container that is on its way out, as in a restart.
func (k *Keeper) take(ctx context.Context, c *Container, options []string) error {
	engine := c.removal.engineID()
	for {
		k.mu.Lock()
		at := slices.IndexFunc(options, func(option string) bool { return k.taken[exclusive{engine, option}] != nil })
		if at < 0 {
			for _, option := range options {
				k.taken[exclusive{engine, option}] = c
			}
			k.mu.Unlock()
			return nil
		}
		other := k.taken[exclusive{engine, options[at]}]
		stopping := other.stopping
		k.mu.Unlock()
		if !stopping {
			return fmt.Errorf(`%w: only one container can have %q, and another server process has it; `+
				`remove that option, or set "mode": "shared" so that sessions use one container`, transport.ErrNeedsUser, options[at])
		}
		select {
		case <-other.removed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (k *Keeper) free(c *Container) {
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.taken, func(_ exclusive, other *Container) bool { return other == c })
	close(c.removed)
}

// Stopping says that Remove will follow, so that a successor waits for the name and ports.
func (c *Container) Stopping() {
	c.keeper.mu.Lock()
	defer c.keeper.mu.Unlock()
	c.stopping = true
}

// Remove is for when the command has ended. It only stops a container that has no --rm.
// If it fails, it is tried again before the engine's next container starts.
func (c *Container) Remove() error {
	defer c.LetGo()
	defer c.dismiss()
	err := c.removal.do(context.Background())
	if err != nil {
		c.keeper.notes.postpone(c.removal)
		return fmt.Errorf("its container may be left: %w", err)
	}
	c.keeper.notes.drop(c.removal)
	return nil
}
