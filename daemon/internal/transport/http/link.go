// Package http is the link to a server on HTTP. mcp-go's transports keep the
// session, resume streams and find the SSE endpoint. They would re-encode
// messages, so those travel beneath them, as bytes: see tap.go.
package http

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/secret"
)

const (
	// endGrace lets the calls in flight on an ending link learn whether they ran.
	endGrace = 2 * time.Second
	// shortestLife keeps a server that forgets every session from causing a tight loop.
	shortestLife = 250 * time.Millisecond
)

type remote struct {
	sink    transport.Sink
	web     *web
	carrier *carrier
	tools   toolHeaders
	opened  time.Time

	ctx     context.Context // ends every HTTP request
	cancel  context.CancelFunc
	working sync.WaitGroup // the exchanges
	ended   chan struct{}
	// sinkUse is held for reading while the sink is called, since mcp-go's goroutines do that too.
	sinkUse sync.RWMutex

	mu      sync.Mutex
	pending map[jsonrpc.Raw]*exchange // requests that have had no outcome
	// handshake is closed once the last step of the handshake is through. Later messages wait for it.
	handshake <-chan struct{}
	version   string // what initialize agreed on
	// proven says that a request has been answered since the handshake.
	proven bool
	ending bool
	err    error
}

// Open returns a link to launch.URL. It connects when the first message is sent.
func Open(launch *plan.Launch, secrets *secret.Store, log *logs.Server, sink transport.Sink) (transport.Link, error) {
	web, err := newWeb(launch, secrets)
	if err != nil {
		return nil, err
	}
	r := &remote{sink: sink, web: web, tools: toolHeaders{log: log}, opened: time.Now(), ended: make(chan struct{}), pending: map[jsonrpc.Raw]*exchange{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	if r.carrier, err = newCarrier(r, launch.SSE); err != nil {
		r.cancel()
		return nil, err
	}
	return r, nil
}

func (r *remote) Send(m jsonrpc.Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ending {
		return transport.ErrEnded
	}
	if m.Method == string(mcp.MethodNotificationCancelled) {
		id := m.Params.Get("requestId").Key()
		if given := r.pending[id]; given != nil {
			delete(r.pending, id)
			given.abort()
			r.working.Go(func() { r.giveUp(given, m) })
		}
		return nil
	}
	x, after := r.newExchange(m), r.handshake
	if m.IsRequest() {
		r.pending[m.ID.Key()] = x
	}
	if x.is(mcp.MethodInitialize) || x.is(mcp.MethodNotificationInitialized) {
		r.handshake = x.done
	}
	if m.IsResponse() {
		after = nil // The handshake may be waiting for this answer.
	}
	r.working.Go(func() { r.run(x, after) })
	return nil
}

func (r *remote) Ended() <-chan struct{} { return r.ended }

func (r *remote) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

func (r *remote) Close() {
	r.end(nil)
	r.cancel()
	<-r.ended
}

func (r *remote) PID() int { return 0 }

// end starts to end the link. A nil cause is Close.
func (r *remote) end(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ending {
		return
	}
	r.ending, r.err = true, cause
	for _, x := range r.pending {
		if x.is(mcp.MethodSubscriptionsListen) {
			x.abort()
		}
	}
	go func() {
		grace := time.AfterFunc(endGrace, r.cancel)
		r.working.Wait()
		grace.Stop()
		if errors.Is(cause, transport.ErrExpired) {
			_ = pause(r.ctx, shortestLife-time.Since(r.opened))
		}
		r.cancel()
		r.carrier.close()
		r.web.close()
		r.sinkUse.Lock()
		defer r.sinkUse.Unlock()
		close(r.ended)
	}()
}

// expire ends a link whose session is gone. That is a fault only if the session never worked.
func (r *remote) expire(how string) {
	r.mu.Lock()
	proven := r.proven
	r.mu.Unlock()
	if proven {
		r.end(fmt.Errorf("%w: %s", transport.ErrExpired, how))
	} else {
		r.end(fmt.Errorf("%s dropped the session as soon as it began: %s", r.web.host(), how))
	}
}

func (r *remote) isEnding() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ending
}

// tell calls the sink, unless the link has ended.
func (r *remote) tell(call func(transport.Sink)) {
	r.sinkUse.RLock()
	defer r.sinkUse.RUnlock()
	select {
	case <-r.ended:
	default:
		call(r.sink)
	}
}

// settle claims the right to give a request its one outcome. It returns nil if that has been done.
func (r *remote) settle(id jsonrpc.Raw) *exchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	x := r.pending[id.Key()]
	delete(r.pending, id.Key())
	return x
}

func (r *remote) fail(id jsonrpc.Raw, cause error) {
	if x := r.settle(id); x != nil {
		if x.reply == nil {
			r.tell(func(sink transport.Sink) { sink.Failed(id, cause) })
		}
		close(x.settled)
	}
}

func pause(ctx context.Context, duration time.Duration) error {
	if duration <= 0 {
		return nil
	}
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
