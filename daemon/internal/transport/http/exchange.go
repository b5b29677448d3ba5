package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

// An exchange is one message on its way out and, for a request, the wait for its response.
type exchange struct {
	message jsonrpc.Message
	// version is the one that a modern request names, and empty for any other message.
	version string
	ctx     context.Context // holds the exchange, for the tap
	abort   context.CancelFunc
	// mayHaveRun is set from the moment there is a connection, unless the server then says that it ran nothing.
	mayHaveRun atomic.Bool
	// reply takes the response to a request of the link's own.
	reply   chan jsonrpc.Message
	settled chan struct{} // closed when the response or a failure has been passed on
	done    chan struct{}
}

type exchangeKey struct{}

func (r *remote) newExchange(m jsonrpc.Message) *exchange {
	x := &exchange{
		message: m,
		version: m.Params.Get("_meta").Get(mcp.MetaKeyProtocolVersion).Text(),
		settled: make(chan struct{}),
		done:    make(chan struct{}),
	}
	x.ctx, x.abort = context.WithCancel(context.WithValue(r.ctx, exchangeKey{}, x))
	return x
}

func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

func (x *exchange) is(method mcp.MCPMethod) bool { return x.message.Method == string(method) }

func (x *exchange) opensLink() bool {
	return x.is(mcp.MethodServerDiscover) || x.is(mcp.MethodInitialize) || x.is(mcp.MethodNotificationInitialized)
}

// run sends a message once after is closed, and sees that a request gets its outcome.
func (r *remote) run(x *exchange, after <-chan struct{}) {
	defer close(x.done)
	defer x.abort()
	if after != nil {
		select {
		case <-after:
		case <-x.ctx.Done():
		}
	}
	err := transport.ErrEnded
	if !r.isEnding() && x.ctx.Err() == nil {
		err = r.carrier.send(x)
	}
	refused, _ := errors.AsType[*refusal](err)
	if refused != nil && refused.code() == mcp.HEADER_MISMATCH && refused.status == http.StatusBadRequest && x.is(mcp.MethodToolsCall) && r.relearnTools(x) {
		err = r.carrier.send(x)
	}
	if err != nil {
		r.judge(x, webclient.Cause(err))
	}
}

// judge decides what a fault means for the message and for the link.
func (r *remote) judge(x *exchange, err error) {
	id := x.message.ID
	if !x.message.IsRequest() {
		id = ""
	}
	refused, _ := errors.AsType[*refusal](err)
	_, unreachable := errors.AsType[unreachableError](err)
	switch {
	case x.ctx.Err() != nil:
		err = fmt.Errorf("the connection to %s was closed before its response", r.web.host())
	case x.opensLink() && (errors.Is(err, transport.ErrNeedsUser) || refused != nil && refused.passing()),
		x.is(mcp.MethodNotificationInitialized) && refused == nil:
		r.settle(id) // A failed probe would be remembered as a legacy server.
		r.end(err)
		return
	case errors.Is(err, transport.ErrNeedsUser):
		r.fail(id, err)
		r.endIfLoggedOut(err)
		return
	case refused != nil && refused.fault != "" && !errors.Is(err, transport.ErrExpired):
		r.respond(jsonrpc.Message{ID: id, Error: refused.fault})
		return
	case unreachable && (x.opensLink() || !r.othersRunning()):
		r.end(err)
	}
	if x.mayHaveRun.Load() || !r.isEnding() {
		r.fail(id, err)
	} else if r.settle(id) != nil {
		r.tell(func(sink transport.Sink) { sink.Undelivered(id) })
	}
}

// endIfLoggedOut lets the server's status show that its login is gone. A link
// that never had one stays, since some servers want a login for certain calls only.
func (r *remote) endIfLoggedOut(err error) {
	if _, lost := errors.AsType[lostLoginError](err); lost && !r.othersRunning() {
		r.end(err)
	}
}

// othersRunning reports whether ending the link would cut off a call that the server is working on.
func (r *remote) othersRunning() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, x := range r.pending {
		if x.mayHaveRun.Load() && !x.is(mcp.MethodSubscriptionsListen) {
			return true
		}
	}
	return false
}

// giveUp follows the abort of a request. To a modern server that was the
// cancellation; a legacy one must be told, after the request itself.
func (r *remote) giveUp(given *exchange, cancellation jsonrpc.Message) {
	<-given.done
	if given.version == "" && given.mayHaveRun.Load() {
		r.run(r.newExchange(cancellation), nil)
	}
}

// receive passes on one message from the server, and reports whether it answered the parent.
func (r *remote) receive(text jsonrpc.Raw, parent *exchange) bool {
	m, fault := jsonrpc.Parse(text)
	if parent != nil && m.IsResponse() && m.Error != "" && (m.ID == "" || m.ID == jsonrpc.Null) {
		m.ID = parent.message.ID
	}
	switch {
	case fault != nil:
		return r.reject(m, fmt.Errorf("%s sent a faulty message: %w", r.web.host(), fault), parent)
	case m.IsResponse():
		r.respond(m)
		return parent != nil && m.ID.Key() == parent.message.ID.Key()
	case parent == nil:
		r.tell(func(sink transport.Sink) { sink.Receive(m, "") })
	default:
		r.tell(func(sink transport.Sink) { sink.Receive(m, parent.message.ID) })
	}
	return false
}

// reject tells whoever waits for a message that cannot be passed on, and reports whether that was the parent.
func (r *remote) reject(envelope jsonrpc.Message, cause error, parent *exchange) bool {
	switch {
	case envelope.IsRequest():
		_ = r.Send(jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "%v", cause).Response(envelope.ID))
	case envelope.IsResponse() && envelope.ID != "":
		r.fail(envelope.ID, cause)
		return parent != nil && envelope.ID.Key() == parent.message.ID.Key()
	}
	return false
}

// respond passes on a response, after learning from it what later requests need.
func (r *remote) respond(m jsonrpc.Message) {
	x := r.settle(m.ID)
	if x == nil {
		return
	}
	defer close(x.settled)
	r.mu.Lock()
	if x.is(mcp.MethodInitialize) {
		r.version = m.Result.Get("protocolVersion").Text()
	}
	r.proven = r.proven || !x.opensLink()
	r.mu.Unlock()
	if x.is(mcp.MethodToolsList) && x.version != "" {
		m.Result = m.Result.Edit(r.tools.learn, "tools")
	}
	if x.reply != nil {
		x.reply <- m
		return
	}
	r.tell(func(sink transport.Sink) { sink.Receive(m, "") })
}
