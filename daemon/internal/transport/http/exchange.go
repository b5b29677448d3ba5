package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/mcpheader"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// An exchange is one message on its way out and, for a request, the wait for its response.
type exchange struct {
	message   jsonrpc.Message
	stateless bool
	headers   http.Header // those that repeated a stateless request when it was last sent
	ctx       context.Context
	abort     context.CancelFunc
	// mayHaveRun is set from the moment there is a connection, unless the server then says that it ran nothing.
	mayHaveRun atomic.Bool
	// result takes the place of the sink for a request of the link's own.
	result  chan jsonrpc.Object
	settled chan struct{} // closed once a request has its outcome
	done    chan struct{} // closed once its HTTP requests are over
}

func (l *link) newExchange(m jsonrpc.Message) *exchange {
	x := &exchange{message: m, stateless: mcpheader.Version(m) != "", settled: make(chan struct{}), done: make(chan struct{})}
	x.ctx, x.abort = context.WithCancel(l.ctx)
	return x
}

func (x *exchange) is(method mcp.MCPMethod) bool { return x.message.Method == string(method) }

func (x *exchange) isHandshake() bool {
	return x.is(mcp.MethodServerDiscover) || x.is(mcp.MethodInitialize) || x.is(mcp.MethodNotificationInitialized)
}

func (x *exchange) isSettled() bool {
	select {
	case <-x.settled:
		return true
	default:
		return false
	}
}

// run sends a message once after is closed, and sees that a request gets its outcome.
func (l *link) run(x *exchange, after <-chan struct{}) {
	defer close(x.done)
	defer x.abort()
	if after != nil {
		select {
		case <-after:
		case <-x.ctx.Done():
		}
	}
	var err error
	switch {
	case l.isEnding() || x.ctx.Err() != nil:
		err = transport.ErrEnded
	case x.stateless && l.client.launch.SSE:
		err = errors.New("the SSE transport does not carry the stateless protocol")
	case x.is(mcp.MethodInitialize):
		err = l.initialize(x)
	case x.is(mcp.MethodNotificationInitialized):
		err = l.post(x)
		l.startListening(x.ctx)
	default:
		if err = l.post(x); l.relearnTools(x, err) {
			err = l.post(x)
		}
	}
	if err != nil && !x.isSettled() {
		l.handleFault(x, err)
	}
}

// handleFault decides what a fault means for the message and for the link.
func (l *link) handleFault(x *exchange, err error) {
	id := x.message.ID
	if !x.message.IsRequest() {
		id = ""
	}
	refused, _ := errors.AsType[*refusal](err)
	_, unreachable := errors.AsType[unreachableError](err)
	needsUser := errors.Is(err, transport.ErrNeedsUser)
	switch {
	case x.ctx.Err() != nil:
		err = fmt.Errorf("the connection to %s was closed before its response", l.client.host())
	case x.is(mcp.MethodServerDiscover) && (needsUser || refused != nil && refused.status >= http.StatusBadGateway):
		// Some gateways answer thus to a method that they do not know. If the fault is real, initialize meets it too.
		l.fail(id, errors.New(err.Error()))
		return
	case x.isHandshake() && (needsUser || refused != nil && refused.temporary()),
		x.is(mcp.MethodNotificationInitialized) && refused == nil:
		l.settle(id) // A failed request would be taken to say which era the server is of.
		l.end(err)
		return
	case needsUser:
		l.fail(id, err)
		l.endIfLoggedOut(err)
		return
	case refused != nil && refused.fault != "":
		l.respond(jsonrpc.Message{ID: id, Error: refused.fault})
		return
	case unreachable && (x.isHandshake() || !l.callsRunning()):
		l.end(err)
	}
	if x.mayHaveRun.Load() || !l.isEnding() {
		l.fail(id, err)
	} else if l.settle(id) != nil {
		l.sink.Undelivered(id)
	}
}

// endIfLoggedOut lets the server's status show that its login is gone. A link
// that never had one stays, since some servers want a login for certain calls only.
func (l *link) endIfLoggedOut(err error) {
	if _, lost := errors.AsType[lostLoginError](err); lost && !l.callsRunning() {
		l.end(err)
	}
}

// cancelRequest closes a request's stream. To a stateless server that is the
// cancellation; any other must be told, after the request itself.
func (l *link) cancelRequest(request *exchange, cancellation jsonrpc.Message) {
	request.abort()
	<-request.done
	if !request.stateless && request.mayHaveRun.Load() {
		l.run(l.newExchange(cancellation), nil)
	}
}

// settle gives its caller the right to a request's one outcome. It returns nil if another has had that.
func (l *link) settle(id jsonrpc.Raw) *exchange {
	l.mu.Lock()
	defer l.mu.Unlock()
	x := l.pending[id.Key()]
	if x != nil {
		delete(l.pending, id.Key())
		close(x.settled)
		time.AfterFunc(drainTime, x.abort) // Some servers keep a stream open after its response.
	}
	return x
}

func (l *link) fail(id jsonrpc.Raw, cause error) {
	if x := l.settle(id); x != nil && x.result == nil {
		l.sink.Failed(id, cause)
	}
}

// respond passes on a response, after learning from it what later requests need.
func (l *link) respond(m jsonrpc.Message) {
	x := l.settle(m.ID)
	switch {
	case x == nil:
		return
	case x.is(mcp.MethodInitialize):
		l.client.setVersion(m.Result.Get("protocolVersion").Clone().Text())
	case (x.is(mcp.MethodToolsList) || x.message.Method == call.ListEvents) && x.stateless:
		learn := func(page jsonrpc.Raw) jsonrpc.Raw { return l.tools.learn(x.message.Method, page) }
		m.Result = m.Result.Edit(learn, strings.TrimSuffix(x.message.Method, "/list"))
	}
	if !x.isHandshake() {
		l.proven.Store(true)
	}
	if x.result != nil {
		x.result <- m.Result
	} else {
		l.sink.Receive(m, "")
	}
}
