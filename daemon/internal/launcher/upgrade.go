package launcher

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/command"
)

const (
	lookUpInterval = time.Hour
	// lookUpDelay leaves the processor to the server that has just started.
	lookUpDelay = 5 * time.Second
	lookUpLimit = 10 * time.Minute
)

// ErrNoPackage means that a command has no launcher that is understood.
var ErrNoPackage = errors.New("it is not started by npx, pnpm dlx or uvx, or runs as written")

// Upgrade is the outcome of a look-up.
type Upgrade struct {
	Package string
	// Old is "" if the package was not installed.
	Old, New string
	// Unchecked says why the registry was not asked.
	Unchecked string
}

// Upgrade installs the version that a command's tag or range means now. Servers that run are left as they are.
func (v *Resolver) Upgrade(ctx context.Context, c command.Command, keepLauncher bool) (Upgrade, error) {
	return v.lookUp(ctx, c, keepLauncher, newestNow)
}

func (v *Resolver) lookUp(ctx context.Context, c command.Command, keepLauncher bool, how reach) (Upgrade, error) {
	var stderr bytes.Buffer
	r := v.prepare(ctx, c, keepLauncher, &stderr)
	if r == nil {
		return Upgrade{}, ErrNoPackage
	}
	outcome, err := v.upgrade(ctx, r, how)
	outcome.Package = strings.TrimSpace(strings.TrimPrefix(r.parsed.Summary(), string(r.parsed.Launcher)))
	if text := strings.Join(strings.Fields(stderr.String()), " "); errors.Is(err, errUnresolved) && text != "" {
		err = fmt.Errorf("%s failed: %s", r.parsed.Launcher, text)
	}
	return outcome, errors.Join(context.Cause(ctx), err)
}

func (v *Resolver) upgrade(ctx context.Context, r *request, how reach) (Upgrade, error) {
	if r.Program == "" {
		return Upgrade{}, fmt.Errorf("%s is not on the server's PATH", r.parsed.Launcher)
	}
	if r.handling <= askEachStart {
		return Upgrade{Unchecked: fmt.Sprintf("%s resolves it at each start", r.parsed.Launcher)}, nil
	}
	done, err := v.turns.await(ctx, "upgrade "+r.parsed.Name)
	if err != nil {
		return Upgrade{}, err
	}
	defer done()
	began := time.Now()
	old, err := v.find(ctx, r)
	if err == nil {
		// Data from before the first start through us lies with this version.
		var unstarted Resolved
		err = r.data.place(old, &unstarted)
		unstarted.Release()
	}
	if err != nil {
		return Upgrade{}, err
	}
	before := r.record.Version
	outcome := Upgrade{Old: old.Version, New: old.Version}
	switch r.record = v.load(r.key); {
	case r.record.LookedUp.After(began): // It had to be installed.
		outcome.Old = before
	case !old.InCache:
		outcome.Unchecked = "it is installed in the project or globally"
	case r.handling == exactVersion:
		outcome.Unchecked = "its command names this version"
	default:
		res, failure := r.launcher.resolve(ctx, r, how)
		if ctx.Err() != nil {
			return outcome, nil
		}
		// A failure counts as a look-up, or a registry that is down would be asked at each start.
		err = v.update(r.key, func(rec *record) {
			if rec.LookedUp = time.Now(); failure == nil && res.Version != old.Version {
				res.Circumstances, outcome.New = r.circumstances(), res.Version
				rec.add(res)
			}
		})
		err = errors.Join(failure, err)
	}
	return outcome, err
}

// lookUps upgrades packages in the background: after a start, and while they run.
type lookUps struct {
	resolver *Resolver
	ctx      context.Context
	cancel   context.CancelFunc
	waiting  sync.WaitGroup
	delay    time.Duration

	mu sync.Mutex
	// packages has an entry for each key that a goroutine is looking after.
	packages map[string]*packageInUse
}

type packageInUse struct {
	// latest is the command of the latest start.
	latest    command.Command
	processes int
	// started says that there was a start since the last look-up was due.
	started bool
}

func newLookUps(resolver *Resolver) *lookUps {
	l := &lookUps{resolver: resolver, delay: lookUpDelay, packages: map[string]*packageInUse{}}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

func (l *lookUps) close() {
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	l.waiting.Wait()
}

// keepCurrent notes that a process of the package runs, until release is called.
func (l *lookUps) keepCurrent(key string, c command.Command) (release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.packages[key]
	if p == nil {
		p = &packageInUse{}
		if l.packages[key] = p; l.ctx.Err() == nil {
			l.waiting.Go(func() { l.lookAfter(key, p) })
		}
	}
	p.latest, p.started = c, true
	p.processes++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		p.processes--
	}
}

func (l *lookUps) lookAfter(key string, p *packageInUse) {
	// The times are the wall clock's, so that one in the future, from a clock that was set back, is due as well.
	untilDue := func() time.Duration {
		if left := time.Until(l.resolver.load(key).LookedUp.Add(lookUpInterval)); left <= lookUpInterval {
			return left
		}
		return 0
	}
	for wait := l.delay; ; {
		select {
		case <-l.ctx.Done():
			return
		case <-time.After(wait):
		}
		if wait = untilDue(); wait > 0 {
			continue
		}
		l.mu.Lock()
		c, wanted := p.latest, p.started || p.processes > 0
		if p.started = false; !wanted {
			delete(l.packages, key)
		}
		l.mu.Unlock()
		if !wanted {
			return
		}
		l.lookUp(c)
		wait = lookUpInterval
	}
}

// lookUp takes turns with the others in the background, to spare the processor. Upgrade does not wait for that turn.
func (l *lookUps) lookUp(c command.Command) {
	done, err := l.resolver.turns.await(l.ctx, "in the background")
	if err != nil {
		return
	}
	defer done()
	ctx, cancel := context.WithTimeout(l.ctx, lookUpLimit)
	defer cancel()
	_, _ = l.resolver.lookUp(ctx, c, false, newest) // The installed version goes on serving.
}
