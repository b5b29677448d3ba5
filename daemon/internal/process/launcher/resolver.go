package launcher

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

// Resolver finds what commands run. Its methods may be called concurrently.
type Resolver struct {
	stateDir string
	run      Runner
	// records is held while one is changed.
	records sync.Mutex
	turns   turns
	data    dataFiles
	lookUps *lookUps
	// faults holds, by key, why the last look-up failed. It may show a secret, and so is not stored.
	faults sync.Map
}

// NewResolver remembers nothing if stateDir is empty, and then asks the launcher at each start.
func NewResolver(stateDir string, run Runner) *Resolver {
	v := &Resolver{stateDir: stateDir, run: run}
	v.lookUps = newLookUps(v)
	if stateDir != "" {
		forgetUnused(stateDir)
	}
	return v
}

// Close ends the work in the background, and waits for it.
func (v *Resolver) Close() { v.lookUps.close() }

// Resolved is a command that is ready to run.
type Resolved struct {
	command.Command
	// Version is the package's, or "" if the command runs as written.
	Version string
	// Untried says that this version has yet to start well.
	Untried bool
	// Data is the folder in which its data file is kept for it, if any.
	Data string

	files    []*os.File
	releases []func()
}

// Files keep the package from being deleted, for as long as any process has a copy of them open.
func (r *Resolved) Files() []*os.File { return r.files }

// Release must be called once the command has ended, or has failed to start.
func (r *Resolved) Release() {
	for _, release := range r.releases {
		release()
	}
}

// Resolve returns the program that a launcher would run, and installs its package if need be. Any other
// command comes back as written, and so does one that the launcher cannot resolve, to fail in its own words.
func (v *Resolver) Resolve(ctx context.Context, c command.Command, keepLauncher bool, stderr io.Writer) (*Resolved, error) {
	resolved := &Resolved{Command: c}
	r := v.prepare(ctx, c, keepLauncher, stderr)
	if r == nil {
		return resolved, nil
	}
	res, err := v.find(ctx, r)
	if err == nil && res.Lock != "" {
		err = resolved.hold(ctx, res)
	}
	if err == nil {
		v.apply(r, res, resolved)
	} else if !errors.Is(err, errUnresolved) {
		return nil, err
	}
	if err := r.data.place(res, resolved); err != nil {
		resolved.Release()
		return nil, err
	}
	// With a .npmrc, a server can have npx run as written.
	if resolved.Sandbox = c.Sandbox; r.isCutOff && (r.handling != runAsWritten || r.parsed.Launcher == known.Npx) {
		resolved.seal()
	}
	return resolved, nil
}

// prepare returns nil for a command without a launcher.
func (v *Resolver) prepare(ctx context.Context, c command.Command, keepLauncher bool, stderr io.Writer) *request {
	r := parse(c)
	if r == nil {
		return nil
	}
	r.run, r.stderr, r.stateDir, r.data = v.run, stderr, v.stateDir, v.data.of(v.stateDir, r, stderr)
	var err error
	if r.Program, err = c.Locate(); err != nil || keepLauncher {
		return r
	}
	if r.parsed.Launcher == known.Npx && isShim(r.Program) {
		r.passShim(ctx)
	}
	if r.isCutOff = c.Sandbox != nil && !c.Sandbox.Network; r.isCutOff {
		r.run = r.fetching(v.run)
	}
	if r.handling = r.launcher.assess(r); v.stateDir == "" {
		r.handling = min(r.handling, askEachStart)
	}
	return r
}

// find takes what is remembered, then what is installed, and only then goes to the network.
func (v *Resolver) find(ctx context.Context, r *request) (resolution, error) {
	switch r.handling {
	case runAsWritten:
		return resolution{}, errUnresolved
	case askEachStart:
		return r.launcher.resolve(ctx, r, installation{}, online)
	}
	circumstances := r.circumstances()
	// Of the sessions that start a server at once, one asks and the others find its answer.
	done, err := v.turns.await(ctx, r.key+circumstances)
	if err != nil {
		return resolution{}, err
	}
	defer done()
	r.record = v.load(r.key)
	if res, ok := r.record.holding(circumstances); ok {
		return res, nil
	}
	// Of the projects that want a new package at once, one goes ahead, and the others then find it installed.
	if ahead := "new " + r.spec; r.record.Version == "" {
		if done := v.turns.take(ahead); done != nil {
			defer done()
		} else if v.turns.awaitOther(ctx, ahead) {
			r.record = v.load(r.key)
		}
	}
	res, err := r.findInstalled(ctx)
	fresh := false
	if err != nil {
		if res, fresh, err = v.install(ctx, r); err != nil {
			return resolution{}, err
		}
	}
	if res.Circumstances = circumstances; fresh || res.storable() || res.InCache && (res.Version != r.record.Version || !r.record.Exact) {
		_ = v.update(r.key, func(rec *record) {
			if fresh {
				rec.LookedUp = time.Now()
			}
			if rec.Version == r.record.Version || rec.Version == res.Version { // Or else an upgrade has overtaken us.
				rec.add(res)
			}
		})
	}
	return res, nil
}

// findInstalled asks no registry. It takes no version from the cache but the record's, if that has one.
func (r request) findInstalled(ctx context.Context) (resolution, error) {
	r.stderr = nil
	// The empty one is the command as written, which may prefer a copy in the project or a global one.
	wanted := []installation{{}}
	if r.record.Exact {
		wanted = []installation{r.record.installation, {}}
	} else if r.record.Version != "" {
		wanted = append(wanted, r.record.installation)
	}
	for _, want := range wanted {
		res, err := r.launcher.resolve(ctx, &r, want, offline)
		recorded := res.Version == r.record.Version && (want.Version != "" || !r.record.Exact)
		if err == nil && (!res.InCache || r.record.Version == "" || recorded) {
			return res, nil
		}
	}
	return resolution{}, errUnresolved
}

// install takes turns, since two npm processes that fill one folder spoil it. fresh says that the registry chose the version.
func (v *Resolver) install(ctx context.Context, r *request) (res resolution, fresh bool, err error) {
	if v.turns.awaitOther(ctx, r.spec) {
		// The other has most likely done it for us, and any number can find that at once.
		r.record = v.load(r.key)
		if res, err = r.findInstalled(ctx); err == nil {
			return res, false, nil
		}
	}
	done, err := v.turns.await(ctx, r.spec)
	if err != nil {
		return resolution{}, false, err
	}
	defer done()
	if r.record.Version != "" {
		if res, err = r.launcher.resolve(ctx, r, r.record.installation, online); err == nil || ctx.Err() != nil {
			return res, false, err
		}
	}
	// This is a first installation, or the recorded version has been withdrawn.
	res, err = r.launcher.resolve(ctx, r, installation{}, online)
	return res, true, err
}

func (v *Resolver) apply(r *request, res resolution, to *Resolved) {
	written := to.Command
	to.Command = command.Command{Program: res.Argv[0], Args: slices.Concat(res.Argv[1:], r.parsed.Args), Dir: res.Dir}
	to.Env, to.Version = slices.Concat(r.Env, []string{"PATH=" + res.PathPrefix + r.Getenv("PATH")}, res.Env), res.Version
	if v.stateDir == "" {
		return
	}
	to.Untried = res.InCache && (r.record.Version != res.Version || r.record.Untried)
	_ = os.Chtimes(packageFile(v.stateDir, r.key, ""), time.Time{}, time.Now())
	if r.wantsCompileCache() {
		to.Env = append(to.Env, "NODE_COMPILE_CACHE="+packageFile(v.stateDir, r.key, "compile-cache"))
	}
	if r.handling == followRegistry && res.InCache {
		to.releases = append(to.releases, v.lookUps.keepCurrent(r.key, written))
	}
}

// hold takes the lock that the launcher would have held while the server runs.
func (r *Resolved) hold(ctx context.Context, res resolution) error {
	lock, err := statefile.Hold(res.Lock)
	for ; errors.Is(err, statefile.ErrHeld) && ctx.Err() == nil; lock, err = statefile.Hold(res.Lock) {
		time.Sleep(50 * time.Millisecond)
	}
	if err != nil || !exists(res.Argv[0]) {
		_ = lock.Close()
		return errUnresolved
	}
	r.files = append(r.files, lock)
	r.releases = append(r.releases, func() { _ = lock.Close() })
	return nil
}

// turns is a set of locks by name, for which the wait can be given up.
type turns struct {
	taken sync.Map // Holds a channel that is closed when the turn is over.
}

func (t *turns) await(ctx context.Context, name string) (done func(), err error) {
	for ; ctx.Err() == nil; t.awaitOther(ctx, name) {
		if done = t.take(name); done != nil {
			return done, nil
		}
	}
	return nil, context.Cause(ctx)
}

// take returns nil if it is somebody else's turn.
func (t *turns) take(name string) (done func()) {
	mine := make(chan struct{})
	if _, taken := t.taken.LoadOrStore(name, mine); taken {
		return nil
	}
	return func() { t.taken.Delete(name); close(mine) }
}

// awaitOther reports whether it was somebody's turn, and returns when that is over.
func (t *turns) awaitOther(ctx context.Context, name string) bool {
	other, taken := t.taken.Load(name)
	if taken {
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
		}
	}
	return taken
}
