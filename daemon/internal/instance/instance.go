// Package instance is the life of a server's process: step decides when to start,
// stop and restart it, and Instance does so. What it is sent is left to package server.
package instance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known/mcpremote"
	"github.com/mcpmux/mcpmux/internal/privacy"
)

// DrainTime is how long running calls may go on when a server or the daemon stops.
const DrainTime = 10 * time.Second

var errOnPurpose = errors.New("was stopped before it replied")

// Owner is the server whose process it is. Its methods are called on its loop.
type Owner interface {
	// Configure says how to make the next connection, and where that logs.
	Configure() (backend.Config, *logs.Server)
	Connected(*backend.Backend)
	// Disconnected follows on every Configure. No call that still runs will be answered.
	Disconnected(cause string)
	// Load reports whether calls run, and whether any call or subscription depends on the server.
	Load() (running, used bool)
	Stepped()
}

// Instance runs one process at a time. Its methods run on Loop.
type Instance struct {
	State
	Policy  Policy
	Owner   Owner
	Loop    *serial.Loop
	History *events.History
	// After holds channels that must be closed before the first process starts.
	After []<-chan struct{}
	// Legacy says that the server is known not to answer server/discover.
	Legacy bool
	// Patient lets the calls of a process that is stopping take as long as they need.
	Patient bool

	end context.CancelCauseFunc
	// timer ends a backoff or a drain.
	timer serial.Timer
}

// Handle takes one step.
func (i *Instance) Handle(e Event) { i.handle(e, nil) }

func (i *Instance) handle(e Event, fault *Fault) {
	before := i.State
	var next action
	if i.State, next = step(before, e, fault, i.Policy, time.Now()); i.State == before {
		return
	}
	if i.Phase != before.Phase {
		i.timer.Stop()
	}
	switch next {
	case launch:
		ctx, end := context.WithCancelCause(context.Background())
		i.end = end
		go i.run(ctx)
	case stop:
		if !i.Patient {
			i.timer.Set(i.Loop, DrainTime, func() { i.end(errOnPurpose) })
		}
		i.CallEnded()
	case backOff:
		i.timer.Set(i.Loop, i.Backoff(i.Policy), func() { i.Handle(backoffOver) })
	case nothing:
	}
	i.Owner.Stepped()
}

// CallEnded lets a process that is stopping go, once its last call has ended.
func (i *Instance) CallEnded() {
	if i.Phase != Stopping {
		return
	}
	if running, _ := i.Owner.Load(); !running {
		i.end(errOnPurpose)
	}
}

// Abort ends the process at once, as a failure with that cause.
func (i *Instance) Abort(cause error) { i.end(cause) }

// run is the life of one process. It does all that may block.
func (i *Instance) run(ctx context.Context) {
	for _, done := range i.After {
		<-done
	}
	var setup backend.Config
	var log *logs.Server
	i.Loop.Wait(func() {
		setup, log = i.Owner.Configure()
		setup.Legacy = setup.Legacy || i.Legacy
	})
	record := func(kind events.Kind, detail string) {
		i.History.Add(events.Event{Kind: kind, Server: setup.Name, Detail: detail})
	}
	record(events.Start, "")
	b, err := i.serve(ctx, setup)

	var fault *Fault
	cause := errOnPurpose.Error()
	if !errors.Is(err, errOnPurpose) {
		fault = describe(err, setup, log)
		cause = fault.Text
	}
	i.Loop.Wait(func() {
		if i.end(errOnPurpose); fault != nil {
			_, used := i.Owner.Load()
			fault.WhileUnused = !used
			i.handle(lost, fault)
		}
		i.Owner.Disconnected(cause)
	})
	if b != nil {
		b.Close()
	}
	if fault == nil {
		record(events.Stop, "")
	} else {
		log.Note("mcpmux", err.Error())
		record(events.Exit, cause)
	}
	i.Loop.Do(func() { i.Handle(ended) })
}

// serve returns why the connection ended.
func (i *Instance) serve(ctx context.Context, setup backend.Config) (*backend.Backend, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	b, legacy, err := backend.Connect(ctx, setup)
	if ctx.Err() != nil {
		return b, context.Cause(ctx)
	}
	i.Loop.Wait(func() {
		if i.Legacy = legacy; err == nil {
			i.Owner.Connected(b)
		}
	})
	if err != nil {
		return nil, err
	}
	select {
	case <-b.Ended():
		return b, b.Err()
	case <-ctx.Done():
		return b, context.Cause(ctx)
	}
}

// describe says what happened and where to look, with no secret in it.
func describe(err error, setup backend.Config, log *logs.Server) *Fault {
	fault := &Fault{
		Text: setup.Mask(err.Error()), Stderr: log.Stderr(), ExitStatus: 1,
		NeedsUser: errors.Is(err, transport.ErrNeedsUser), Expired: errors.Is(err, transport.ErrExpired),
	}
	if exit, ok := errors.AsType[*transport.ExitError](err); ok {
		fault.ExitStatus = exit.Status
	}
	// Each restart would open another tab.
	if mcpremote.AwaitsLogin(fault.Stderr) {
		fault.NeedsUser = true
		fault.Text += ", while it waited for a login in the browser; run mcpctl restart " + setup.ShellName + " to log in"
	}
	if fault.NeedsUser || setup.Remote {
		return fault
	}
	if tail := log.Tail(); tail != "" {
		fault.Text += fmt.Sprintf(": %q", tail)
	}
	fault.Text = privacy.Explain(errors.New(fault.Text)).Error() + "; see mcpctl logs " + config.ShellName(setup.Name)
	return fault
}
