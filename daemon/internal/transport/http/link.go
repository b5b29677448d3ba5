// Package http is the link to a remote server: by Streamable HTTP of any revision,
// or by the older HTTP+SSE. It owns the HTTP session, and leaves MCP's to the backend.
package http

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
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

type link struct {
	sink   transport.Sink
	client *client
	tools  markedTools
	opened time.Time

	ctx       context.Context // ends every HTTP request
	cancel    context.CancelFunc
	exchanges sync.WaitGroup
	listener  sync.WaitGroup // reads the stream that belongs to no request
	ended     chan struct{}

	// sseEndpoint is where messages go on the HTTP+SSE transport, and nil on Streamable HTTP.
	sseEndpoint atomic.Pointer[url.URL]
	// proven says that a request has been answered since the handshake.
	proven atomic.Bool

	mu      sync.Mutex
	pending map[jsonrpc.Raw]*exchange // requests that have had no outcome
	// handshake is closed once the last step of the handshake is through. Later messages wait for it.
	handshake <-chan struct{}
	ending    bool
	err       error
}

// Open returns a link to launch.URL. It connects when the first message is sent.
func Open(launch *plan.Launch, secrets *secret.Store, log *logs.Server, sink transport.Sink) (transport.Link, error) {
	client, err := newClient(launch, secrets)
	if err != nil {
		return nil, err
	}
	l := &link{
		sink: sink, client: client, tools: markedTools{log: log, byName: map[marked]*mcp.Tool{}}, opened: time.Now(),
		ended: make(chan struct{}), pending: map[jsonrpc.Raw]*exchange{},
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l, nil
}

func (l *link) Send(m jsonrpc.Message) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ending {
		return transport.ErrEnded
	}
	if m.Method == string(mcp.MethodNotificationCancelled) {
		id := m.Params.Get("requestId").Key()
		if request := l.pending[id]; request != nil {
			delete(l.pending, id)
			l.exchanges.Go(func() { l.cancelRequest(request, m) })
		}
		return nil
	}
	x, after := l.newExchange(m), l.handshake
	if m.IsRequest() {
		l.pending[m.ID.Key()] = x
	}
	if x.is(mcp.MethodInitialize) || x.is(mcp.MethodNotificationInitialized) {
		l.handshake = x.done
	}
	if m.IsResponse() {
		after = nil // The handshake may be waiting for this answer.
	}
	l.exchanges.Go(func() { l.run(x, after) })
	return nil
}

func (l *link) Ended() <-chan struct{} { return l.ended }

func (l *link) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *link) Close() {
	l.end(nil)
	l.cancel()
	<-l.ended
}

func (l *link) PID() int { return 0 }

func (l *link) HasSession() bool { return l.client.hasSession() || l.sseEndpoint.Load() != nil }

// end starts to end the link. A nil cause is Close.
func (l *link) end(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ending {
		return
	}
	l.ending, l.err = true, cause
	for _, x := range l.pending {
		// It has no response to wait for.
		if x.is(mcp.MethodSubscriptionsListen) {
			x.abort()
		}
	}
	go func() {
		grace := time.AfterFunc(endGrace, l.cancel)
		l.exchanges.Wait()
		grace.Stop()
		if errors.Is(cause, transport.ErrExpired) {
			_ = pause(l.ctx, shortestLife-time.Since(l.opened))
		}
		l.cancel()
		l.listener.Wait()
		if cause == nil {
			l.deleteSession()
		}
		l.client.close()
		close(l.ended)
	}()
}

// expire ends a link whose session is gone. That is a fault only if the session never worked.
func (l *link) expire(how string) {
	if l.proven.Load() {
		l.end(fmt.Errorf("%w: %s", transport.ErrExpired, how))
	} else {
		l.end(fmt.Errorf("%s dropped the session as soon as it began: %s", l.client.host(), how))
	}
}

func (l *link) isEnding() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ending
}

// callsRunning reports whether ending the link would cut off a call that the server is working on.
func (l *link) callsRunning() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, x := range l.pending {
		if x.mayHaveRun.Load() && !x.is(mcp.MethodSubscriptionsListen) {
			return true
		}
	}
	return false
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err()
}
