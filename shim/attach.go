package shim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcpmux/mcpmux/internal/autostart"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

const (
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

// keepAttached opens a session with each daemon in turn.
func (r *relay) keepAttached(ctx context.Context) {
	s, shortLives := r.attach(ctx), 0
	for {
		if s == nil {
			s = r.await(ctx, r.needed, nil)
			continue
		}
		began := time.Now()
		farewell := r.carry(s)
		if shortLives++; time.Since(began) > shortLife {
			shortLives = 0
		}
		switch {
		case farewell == pb.Farewell_FAREWELL_RESTART:
			s = r.await(ctx, nil, time.After(successorTime))
		case r.ledger.owes() || farewell != pb.Farewell_FAREWELL_STOP && shortLives < maxShortLives:
			s = r.attach(ctx)
		default:
			s = nil
		}
	}
}

// await joins a daemon that someone else starts, until a request needs one or patience ends.
func (r *relay) await(ctx context.Context, needed <-chan struct{}, patience <-chan time.Time) *stream {
	for pause := firstPause; ; pause = min(pause+pause/4, longestPause) {
		select {
		case <-needed:
			if r.ledger.owes() {
				return r.attach(ctx)
			}
		case <-patience:
			return r.attach(ctx)
		case <-time.After(pause):
			if conn, err := ipc.Dial(ctx, r.Layout); err == nil {
				if s, err := openStream(ctx, conn, r.Hello); err == nil {
					return s
				}
			}
		}
	}
}

// attach starts a daemon if need be. If none can be had, it tells the client why and returns nil.
func (r *relay) attach(ctx context.Context) *stream {
	deadline, cancel := context.WithTimeout(ctx, attachTime)
	defer cancel()
	for pause := firstPause; ; pause = min(2*pause, 10*firstPause) {
		conn, err := autostart.Dial(deadline, r.Layout, ipc.OnDemand)
		if err == nil {
			var s *stream
			if s, err = openStream(ctx, conn, r.Hello); err == nil {
				return s
			}
		}
		// A daemon that is ending turns sessions away; its successor will not.
		if errors.Is(err, errTurnedAway) && deadline.Err() == nil {
			time.Sleep(pause)
			continue
		}
		_, _ = fmt.Fprintf(r.Stderr, "mcpmux: %v\n", err)
		r.fail(jsonrpc.Errorf(jsonrpc.CodeInternalError, "mcpmux cannot reach its daemon: %v; run mcpctl doctor", err),
			func(*entry) bool { return true })
		return nil
	}
}

// carry relays one stream to its end.
func (r *relay) carry(s *stream) pb.Farewell {
	// The backlog is sent beside the receiving, so that neither can block the other.
	resent := make(chan struct{})
	go func() {
		defer close(resent)
		r.sending.Lock()
		defer r.sending.Unlock()
		for _, line := range r.ledger.resend(s.conn.written.Load()) {
			_ = s.Send(&pb.AttachRequest{Message: line.Bytes()})
		}
		r.stream = s
	}()
	farewell := r.receive(s)
	s.close()
	<-resent
	r.sending.Lock()
	defer r.sending.Unlock()
	r.stream = nil
	if farewell == pb.Farewell_FAREWELL_UNSPECIFIED {
		// A request after which no byte left this process cannot have run.
		written := s.conn.written.Load()
		r.fail(jsonrpc.Errorf(jsonrpc.CodeInternalError, "mcpmuxd ended during the call; it may have run, and was not repeated"),
			func(e *entry) bool { return written > e.writtenBefore })
	}
	return farewell
}

func (r *relay) receive(s *stream) pb.Farewell {
	var frame ipc.Frame
	for response := &frame.Rest; ; {
		if err := s.RecvMsg(&frame); err != nil {
			return pb.Farewell_FAREWELL_UNSPECIFIED
		}
		if state := response.GetResumeState(); len(state) > 0 {
			r.Hello.ResumeState = state
		}
		r.writeParts(frame.Messages)
		frame.Messages.Free()
		clear(frame.Messages)
		for _, id := range response.GetSettledIds() {
			r.ledger.settle(jsonrpc.Own(id))
		}
		if response.GetFarewell() != pb.Farewell_FAREWELL_UNSPECIFIED {
			return response.GetFarewell()
		}
	}
}

func (r *relay) fail(fault *jsonrpc.Error, lost func(*entry) bool) {
	lines, ids := r.ledger.failures(fault, lost)
	r.write(lines)
	for _, id := range ids {
		r.ledger.settle(id)
	}
}
