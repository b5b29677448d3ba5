// Package backend is the edge toward one running instance. It hides the server's
// protocol era, remaps ids and progress tokens, and finds the owner of what the
// server sends by itself. When to start or stop a server is left to instance.
package backend

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Events are what a backend tells its instance. They never block, and are called with no lock held.
type Events interface {
	// ListChanged passes on one of the three list_changed notifications.
	ListChanged(method string)
	ResourceUpdated(params jsonrpc.Object)
	// Undelivered hands back a call that has not run, because the link is ending.
	Undelivered(*call.Call)
	// NeedsUser reports a fault that only the user can mend.
	NeedsUser(cause error)
	// Owner is the one session of a per-session instance, and nil otherwise.
	Owner() call.Peer
	// Note writes to the server's log.
	Note(source, text string)
	// Mask hides secrets in a text that is about to be shown.
	Mask(string) string
}

// Config says how to reach a server, and what to tell it.
type Config struct {
	Name string
	Open func(context.Context, transport.Sink) (transport.Link, error)
	// Client is what the server is told about its client, where it cannot be told per call.
	Client *call.Client
	// Root answers roots/list when no client is asked. Empty means that there are no roots.
	Root string
	// SkipProbe says that the server is known to be legacy.
	SkipProbe    bool
	Remote       bool
	StartTimeout time.Duration
	// MaxRequestBytes bounds what a client can make a stdio server read outside a call.
	MaxRequestBytes int
	Events          Events
}

// era is what differs between the two kinds of server.
type era interface {
	// params gives a call's params the form that the server expects. The lock is held.
	params(params jsonrpc.Object, client *call.Client) jsonrpc.Object
	// start sends a call for the first time.
	start(c *call.Call)
	// finish takes the server's reply to a call.
	finish(c *call.Call, r call.Reply)
	// subscribe asks for a resource's updates, and returns how to end them.
	subscribe(uri jsonrpc.Raw, session call.Peer, done func(call.Reply)) (unsubscribe func())
	// admitLogs makes sure that the server sends log messages of that level. The lock is held.
	admitLogs(level string)
}

// Backend is one link to a server. Its methods may be called concurrently.
type Backend struct {
	config Config
	// Greeting is set once Connect has returned.
	Greeting Greeting
	// knowsRoots is set once a client has told the server its roots.
	knowsRoots atomic.Bool
	needsUser  atomic.Pointer[error]

	mu            sync.Mutex
	link          transport.Link
	era           era // fixed once Connect has returned
	lastID        int64
	pending       map[int64]*request
	owners        owners
	questions     map[jsonrpc.Raw]*question
	subscriptions map[string]*subscription
}

// request is a call as the server knows it. Its id doubles as its progress token.
type request struct {
	call *call.Call
	// progressToken is the caller's own.
	progressToken jsonrpc.Raw
	// continued marks a later round of a call, which must not start again elsewhere.
	continued bool
	// acknowledged takes the acknowledgement of a listen.
	acknowledged func(granted jsonrpc.Raw)
}

// Call passes a call on. Its reply arrives through the call.
func (b *Backend) Call(c *call.Call) {
	switch {
	case c.Method == call.Subscribe:
		b.subscribe(c)
	case !call.IsAboutTask(c.Method):
		b.era.start(c)
	default:
		if t := b.ownTask(c); t == nil {
			c.Finish(call.Fail(jsonrpc.CodeInvalidParams, "%s: has restarted, and no longer has this task", b.config.Name))
		} else if c.Method == call.Listen {
			modern{b}.watchTask(c, t)
		} else {
			b.era.start(c)
		}
	}
}

func (b *Backend) send(r *request, params jsonrpc.Object) {
	c := r.call
	b.mu.Lock()
	b.lastID++
	id := b.lastID
	if !c.Hold(func(reason string) { b.abandon(id, reason) }) {
		b.mu.Unlock()
		return
	}
	wireID := jsonrpc.Int(id)
	if r.progressToken = params.Get("_meta").Get("progressToken"); r.progressToken != "" {
		params = call.WithMeta(params, "progressToken", wireID)
	}
	if c.Caller != nil {
		b.era.admitLogs(c.Client.LogLevel)
	}
	b.pending[id] = r
	err := b.link.Send(jsonrpc.Message{ID: wireID, Method: c.Method, Params: b.era.params(params, c.Client)})
	b.mu.Unlock()

	if errors.Is(err, transport.ErrEnded) {
		sink{b}.Undelivered(wireID)
	} else if err != nil {
		sink{b}.Failed(wireID, err)
	}
}

// abandon tells the server that nobody waits for a request any more.
func (b *Backend) abandon(id int64, reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.pending[id]
	if r == nil {
		return
	}
	delete(b.pending, id)
	b.owners.abandon(r.call.Session)
	if r.call.Method == call.Initialize || r.call.Method == call.Discover {
		return
	}
	params := jsonrpc.Object{}.With("requestId", jsonrpc.Int(id))
	if reason != "" {
		params = params.With("reason", jsonrpc.String(reason))
	}
	_ = b.link.Send(jsonrpc.Message{Method: call.Cancelled, Params: params})
}

// Notify passes a client's notification on.
func (b *Backend) Notify(method string, params jsonrpc.Object) {
	if method == call.RootsChanged && b.Greeting.Revision == call.ModernRevision {
		return
	}
	if m := (jsonrpc.Message{Method: method, Params: params}); b.fits(m) {
		_ = b.link.Send(m)
	}
}

// fits keeps one session's large message from ending a server that all share.
func (b *Backend) fits(m jsonrpc.Message) bool {
	return b.config.Remote || m.Size() <= b.config.MaxRequestBytes
}

func (b *Backend) tooLarge(m jsonrpc.Message) *jsonrpc.Error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%s: the answer has %d bytes, and the limit is %d bytes (maxRequestBytes)",
		b.config.Name, m.Size(), b.config.MaxRequestBytes)
}

// AdmitLogs makes the server send log messages of that level from now on, where it has such a setting.
func (b *Backend) AdmitLogs(level string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.era.admitLogs(level)
}

// tell makes a call of the gateway's own. If the link ends first, done is not called.
func (b *Backend) tell(method string, params jsonrpc.Object, done func(call.Reply)) *call.Call {
	c := call.New(method, params, b.config.Client, done)
	b.send(&request{call: c}, params)
	return c
}

// Request makes a call of the gateway's own, and waits. An error means that no reply came.
func (b *Backend) Request(ctx context.Context, method string, params jsonrpc.Object) (call.Reply, error) {
	replies := make(chan call.Reply, 1)
	c := b.tell(method, params, func(r call.Reply) { replies <- r })
	select {
	case r := <-replies:
		return r, nil
	case <-ctx.Done():
		c.Cancel("no reply in time")
		return call.Reply{}, context.Cause(ctx)
	case <-b.link.Ended():
		if len(replies) > 0 {
			return <-replies, nil
		}
		return call.Reply{}, b.Err()
	}
}

// Ended is closed when the link has ended. Calls in flight are then the instance's to fail.
func (b *Backend) Ended() <-chan struct{} { return b.link.Ended() }

// Err says why the link ended.
func (b *Backend) Err() error {
	if err := b.link.Err(); err != nil {
		return err
	}
	return transport.ErrEnded
}

// KnowsRoots reports whether what the server lists may depend on one client's roots.
func (b *Backend) KnowsRoots() bool { return b.knowsRoots.Load() }

// PID is the server's process id, or 0.
func (b *Backend) PID() int { return b.link.PID() }

// Close ends the server, and waits for that.
func (b *Backend) Close() {
	b.mu.Lock()
	questions := b.questions
	b.questions = map[jsonrpc.Raw]*question{}
	b.mu.Unlock()
	for _, q := range questions {
		q.withdraw()
	}
	b.link.Close()
}

func (b *Backend) unavailable(cause error) call.Reply {
	return call.Unavailable("%s", b.config.Events.Mask(fmt.Sprintf("%s: %v", b.config.Name, cause)))
}
