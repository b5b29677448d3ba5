package shim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/shim/internal/stream"
)

const (
	// connectTime is short, since a client waits for its handshake: Codex for 10 s in all.
	connectTime = 5 * time.Second
	// successorTime is how long a restart may take to bring its own daemon before the shim starts one.
	successorTime = 3 * time.Second
	// attachTime covers a daemon that drains and ends before the next can start.
	attachTime = 2 * ipc.ExitWait
	firstPause = 10 * time.Millisecond
	// longestPause is how often a shim with no daemon looks for one that another has started.
	longestPause = 5 * time.Second
	// A daemon that dies sooner than this after each start is not started again for nothing.
	shortLife     = 2 * time.Second
	maxShortLives = 3
)

// Connect opens the session before Run reads any input. If it fails, the caller can still hand stdio to another program.
func (r *Relay) Connect() (err error) {
	r.first, err = r.attach(context.Background(), connectTime)
	return err
}

// keepAttached opens a session with each daemon in turn.
func (r *Relay) keepAttached(ctx context.Context) {
	s, err := r.first, error(nil)
	if r.first = nil; s == nil {
		s, err = r.attach(ctx, attachTime)
	}
	for shortLives := 0; ; {
		switch {
		case ctx.Err() != nil:
			if s != nil {
				s.Close()
			}
			return
		case err != nil && r.Hello.Wrapped != nil:
			r.end(r.runDirectly(ctx, err))
			return
		case err != nil:
			r.failAll(err)
			s, err = r.await(ctx, nil)
			continue
		}
		began := time.Now()
		ending := r.relay(ctx, s)
		crashed := ending == 0
		if shortLives++; !crashed || time.Since(began) > shortLife {
			shortLives = 0
		}
		keepsCrashing := shortLives >= maxShortLives
		r.failLost(ctx, crashed, !keepsCrashing || r.Hello.Wrapped != nil)
		if r.Hello.Parent != nil && ctx.Err() == nil {
			r.Hello.Parent.Children = r.children.kept()
		}
		switch {
		case ending == stream.Restart:
			s, err = r.await(ctx, time.After(successorTime))
		case keepsCrashing && r.Hello.Wrapped != nil:
			s, err = nil, fmt.Errorf("mcpmuxd ended %d times in a row soon after its start", shortLives)
		case r.pending.owes() || crashed && !keepsCrashing:
			s, err = r.attach(ctx, attachTime)
		default:
			s, err = r.await(ctx, nil)
		}
	}
}

// await joins a daemon that someone else starts, until patience ends or, if that is nil, a message needs one.
func (r *Relay) await(ctx context.Context, patience <-chan time.Time) (*stream.Stream, error) {
	needed, spoken := r.needed, r.spoken
	if patience != nil {
		needed, spoken = nil, nil
	}
	for pause := firstPause; ; pause = min(pause+pause/4, longestPause) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-needed:
			if r.pending.owes() {
				return r.attach(ctx, attachTime)
			}
		case <-spoken:
			if len(r.Hello.Parent.Children) > 0 {
				return r.attach(ctx, attachTime)
			}
		case <-patience:
			return r.attach(ctx, attachTime)
		case <-time.After(pause):
			if s, err := r.open(ctx, r.Dial, attachTime); err == nil {
				return s, nil
			}
		}
	}
}

// attach starts a daemon if need be.
func (r *Relay) attach(ctx context.Context, limit time.Duration) (*stream.Stream, error) {
	deadline := time.Now().Add(limit)
	for pause := firstPause; ; pause = min(2*pause, 10*firstPause) {
		s, err := r.open(ctx, r.Start, time.Until(deadline))
		if !errors.Is(err, stream.ErrUnavailable) || time.Until(deadline) <= pause {
			return s, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

var errSilent = errors.New("mcpmuxd did not answer in time")

func (r *Relay) open(ctx context.Context, dial func(context.Context) (net.Conn, error), limit time.Duration) (*stream.Stream, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errSilent)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	conn, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	return stream.Open(ctx, conn, r.Hello)
}

// relay uses one stream to its end. It returns 0 unless the daemon ended in good order.
func (r *Relay) relay(ctx context.Context, s *stream.Stream) stream.Ending {
	defer context.AfterFunc(ctx, s.Close)()
	// The backlog is sent beside the receiving, so that neither can block the other.
	resent := make(chan struct{})
	go func() {
		defer close(resent)
		r.sending.Lock()
		defer r.sending.Unlock()
		for _, line := range r.pending.lines() {
			if last := line[len(line)-1].number; s.Send(lineOf(line).Bytes()) == nil {
				r.pending.markSent(last)
			}
		}
		r.stream = s
		r.passOnInputEnd()
	}()
	ending := r.receive(ctx, s)
	s.Close()
	<-resent
	return ending
}

func (r *Relay) receive(ctx context.Context, s *stream.Stream) stream.Ending {
	for {
		response, err := s.Receive()
		if err != nil {
			return 0
		}
		if len(response.ResumeState) > 0 {
			r.Hello.ResumeState, r.hasState = bytes.Clone(response.ResumeState), response.HasState
		}
		for _, summons := range response.Summons {
			r.children.summon(ctx, summons)
		}
		if len(response.Stderr) > 0 {
			_, _ = r.Stderr.Write(response.Stderr)
		}
		if len(response.Messages) > 0 {
			r.write(response.Messages)
		}
		if response.Exit {
			r.end(ExitError(response.ExitStatus))
		}
		for _, id := range response.SettledIDs {
			r.pending.settle(jsonrpc.Own(id))
		}
		if response.Confirm {
			// It may have to wait behind a message of the client.
			go func() { _ = s.Confirm() }()
		}
		if response.Ending != 0 {
			return response.Ending
		}
	}
}

// failLost ends the use of a stream, and fails the requests that cannot go to the next daemon.
func (r *Relay) failLost(ctx context.Context, crashed, mayRepeat bool) {
	mayHaveRun := jsonrpc.Errorf(jsonrpc.CodeInternalError, "mcpmuxd ended during the call; it may have run, and was not repeated")
	notKept := jsonrpc.Errorf(jsonrpc.CodeInternalError,
		"mcpmuxd ended before the call ran, and mcpmux keeps at most %d MiB of calls for the next daemon; send it again", maxPendingBytes>>20)
	r.sending.Lock()
	defer r.sending.Unlock()
	if r.stream = nil; ctx.Err() != nil {
		return
	}
	r.pending.fail(func(e *entry, sent bool) *jsonrpc.Error {
		switch {
		case crashed && sent && (!e.repeatable || !mayRepeat):
			return mayHaveRun
		case len(e.text) == 0:
			return notKept
		}
		return nil
	}, r.writeLine)
}

func (r *Relay) failAll(cause error) {
	_, _ = fmt.Fprintf(r.Stderr, "mcpmux: %v\n", cause)
	fault := jsonrpc.Errorf(jsonrpc.CodeInternalError, "mcpmux cannot reach its daemon: %v; run mcpctl doctor", cause)
	r.sending.Lock()
	defer r.sending.Unlock()
	r.pending.fail(func(*entry, bool) *jsonrpc.Error { return fault }, r.writeLine)
}
