package http

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

// endpointWait is how long the stream of the HTTP+SSE transport may take to name its endpoint.
const endpointWait = 10 * time.Second

// initialize opens a session by Streamable HTTP or, if the server will not have that, by HTTP+SSE.
func (l *link) initialize(x *exchange) error {
	var refusedPost error
	if !l.client.launch.SSE {
		refusedPost = l.post(x)
		if refused, ok := errors.AsType[*refusal](refusedPost); !ok || !refused.notOffered() {
			return refusedPost
		}
	}
	switch err := l.openSSE(x.ctx); {
	case err == nil:
		return l.post(x)
	case refusedPost == nil || errors.Is(err, transport.ErrNeedsUser):
		return err
	}
	return refusedPost // The server may yet be a stateless one.
}

// openSSE opens the stream that carries all that the server sends. The session lasts as long as it does.
func (l *link) openSSE(opening context.Context) error {
	opening, stop := context.WithTimeout(opening, endpointWait)
	defer stop()
	ctx, cancel := context.WithCancel(l.ctx)
	defer context.AfterFunc(opening, cancel)()
	events, err := l.getStream(ctx, "", sharedStreamLimit)
	if err != nil {
		return err
	}
	kind, data := "", ""
	for kind != "endpoint" && events.err == nil {
		kind, data = events.next()
	}
	endpoint, err := l.client.url.Parse(strings.TrimSpace(data))
	if events.err != nil || err != nil || !webclient.SameHost(l.client.url, endpoint) {
		events.close()
		return fmt.Errorf("the event stream of %s named no endpoint on that host; check the entry's url and type", l.client.host())
	}
	l.sseEndpoint.Store(endpoint)
	l.listener.Go(func() {
		l.expire(fmt.Sprintf("its event stream ended (%s)", l.client.mask(l.receiveEvents(events, nil).Error(), "")))
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, x := range l.pending {
			x.abort() // Its response can no longer come.
		}
	})
	return nil
}
