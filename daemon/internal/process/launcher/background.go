package launcher

import (
	"context"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
)

const (
	lookUpInterval = time.Hour
	// lookUpDelay leaves the processor to the server that has just started.
	lookUpDelay = 5 * time.Second
	lookUpLimit = 10 * time.Minute
)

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
	minAge   MinAge
}

// MinAge says how old a release of a command's package must be, or that no server has the package any more.
type MinAge func(command.Command) (age time.Duration, used bool)

// SetMinAge allows look-ups in the background.
func (v *Resolver) SetMinAge(minAge MinAge) {
	v.lookUps.mu.Lock()
	defer v.lookUps.mu.Unlock()
	v.lookUps.minAge = minAge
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
	l.minAge = func(command.Command) (time.Duration, bool) { return 0, false }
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
		c, minAge, wanted := p.latest, l.minAge, p.started || p.processes > 0
		if p.started = false; !wanted {
			delete(l.packages, key)
		}
		l.mu.Unlock()
		if !wanted {
			return
		}
		if age, used := minAge(c); used {
			l.lookUp(c, age)
		}
		wait = lookUpInterval
	}
}

// lookUp takes turns with the others in the background, to spare the processor. Upgrade does not wait for that turn.
func (l *lookUps) lookUp(c command.Command, minAge time.Duration) {
	done, err := l.resolver.turns.await(l.ctx, "in the background")
	if err != nil {
		return
	}
	defer done()
	ctx, cancel := context.WithTimeout(l.ctx, lookUpLimit)
	defer cancel()
	// The installed version goes on serving, whatever comes of it.
	_, _ = l.resolver.change(ctx, c, false, func(r *request) (Upgrade, error) { return l.resolver.upgrade(ctx, r, minAge, false) })
}
