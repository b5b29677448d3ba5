package http

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	link "github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

const (
	// endpointWait is how long an SSE stream may take to name its endpoint.
	endpointWait = 10 * time.Second
	// listenWait is how long the first requests wait for the GET stream, which carries what they set off.
	listenWait = 250 * time.Millisecond
)

// carrier picks and drives mcp-go's transport. What it hands mcp-go are
// placeholders, which the tap replaces with the exchange's message.
type carrier struct {
	link   *remote
	client *http.Client
	// stateless carries modern requests, which have no session and no GET stream.
	stateless *transport.StreamableHTTP
	onlySSE   bool

	// mayListen is closed when the server knows that we are initialized, and
	// listening when the first GET after that has been answered.
	mayListen, listening     chan struct{}
	allowListen, noteListens func()

	mu      sync.Mutex
	session transport.Interface // set by initialize
}

func quiet() *slog.Logger { return slog.New(slog.DiscardHandler) }

func newCarrier(r *remote, onlySSE bool) (*carrier, error) {
	c := &carrier{link: r, client: &http.Client{Transport: tap{r}}, onlySSE: onlySSE, mayListen: make(chan struct{}), listening: make(chan struct{})}
	c.allowListen = sync.OnceFunc(func() { close(c.mayListen) })
	c.noteListens = sync.OnceFunc(func() { close(c.listening) })
	var err error
	c.stateless, err = c.streamable()
	return c, err
}

func (c *carrier) streamable(options ...transport.StreamableHTTPCOption) (*transport.StreamableHTTP, error) {
	options = append(options, transport.WithHTTPBasicClient(c.client), transport.WithHTTPLogger(quiet()))
	return transport.NewStreamableHTTP(c.link.web.url.String(), options...)
}

func (c *carrier) current() transport.Interface {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == nil {
		return c.stateless
	}
	return c.session
}

func (c *carrier) use(session transport.Interface) {
	c.mu.Lock()
	old := c.session
	c.session = session
	c.mu.Unlock()
	if old != nil {
		_ = old.Close()
	}
}

func (c *carrier) usesSSE() bool {
	_, sse := c.current().(*transport.SSE)
	return sse
}

func (c *carrier) close() {
	c.use(nil)
	_ = c.stateless.Close()
}

// send returns once a request has had its response, or any other message has been accepted.
func (c *carrier) send(x *exchange) error {
	switch {
	case x.is(mcp.MethodInitialize):
		return c.initialize(x)
	case x.version != "" && c.onlySSE:
		return errors.New("the SSE transport does not carry the stateless protocol")
	case x.is(mcp.MethodNotificationInitialized) && !c.usesSSE():
		err := c.post(x)
		c.allowListen()
		select {
		case <-c.listening:
		case <-time.After(listenWait):
		case <-x.ctx.Done():
		}
		return err
	}
	return c.post(x)
}

func (c *carrier) post(x *exchange) error {
	if x.message.IsRequest() && !c.usesSSE() {
		_, err := c.current().SendRequest(x.ctx, transport.JSONRPCRequest{ID: mcp.NewRequestId(int64(0)), Method: x.message.Method})
		select {
		case <-x.settled:
			return nil
		default:
			return c.unanswered(err)
		}
	}
	if err := c.current().SendNotification(x.ctx, mcp.JSONRPCNotification{}); err != nil || !x.message.IsRequest() {
		return err
	}
	select {
	case <-x.settled:
		return nil
	case <-x.ctx.Done():
		return x.ctx.Err()
	}
}

// unanswered words the faults that arise in mcp-go, and leaves the tap's own as they are.
func (c *carrier) unanswered(err error) error {
	if err != nil && webclient.Cause(err) != err { //nolint:errorlint // Identity tells whether it came through the HTTP client.
		return err
	}
	return fmt.Errorf("the connection to %s ended before the response; the call may have run, and was not sent again", c.link.web.host())
}

// initialize opens a session by Streamable HTTP or, if the server will not have that, by SSE.
func (c *carrier) initialize(x *exchange) error {
	if c.onlySSE {
		if err := c.openSSE(x); err != nil {
			return err
		}
		return c.post(x)
	}
	//nolint:staticcheck // The GET stream is deprecated with the revisions that this session speaks.
	session, err := c.streamable(transport.WithContinuousListening(), transport.WithContinuousListeningBackoff(time.Second, 30*time.Second))
	if err != nil {
		return err
	}
	c.use(session)
	if err := session.Start(c.link.ctx); err != nil {
		return err
	}
	err = c.post(x)
	if refused, ok := errors.AsType[*refusal](err); !ok || !refused.suggestsSSE() {
		return err
	}
	fallback := c.openSSE(x)
	if fallback == nil {
		return c.post(x)
	}
	c.use(nil) // The server may yet be a modern one.
	if errors.Is(fallback, link.ErrNeedsUser) {
		return fallback
	}
	return err
}

func (c *carrier) openSSE(x *exchange) error {
	session, err := transport.NewSSE(c.link.web.url.String(),
		transport.WithHTTPClient(c.client), transport.WithSSELogger(quiet()), transport.WithEndpointTimeout(endpointWait))
	if err != nil {
		return err
	}
	c.use(session)
	// The stream outlives the request, and is given up with it only until it has named its endpoint.
	ctx, cancel := context.WithCancel(c.link.ctx)
	defer context.AfterFunc(x.ctx, cancel)()
	session.SetConnectionLostHandler(func(error) {
		cancel()
		if session.GetEndpoint() != nil {
			c.link.expire("its event stream ended")
			c.link.abortRunning()
		}
	})
	err = session.Start(ctx)
	if err != nil && webclient.Cause(err) == err { //nolint:errorlint // As in unanswered.
		return fmt.Errorf("the event stream of %s named no endpoint on that host; check the entry's url and type", c.link.web.host())
	}
	return err
}

// abortRunning stops the wait for responses that can no longer come.
func (r *remote) abortRunning() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, x := range r.pending {
		x.abort()
	}
}
