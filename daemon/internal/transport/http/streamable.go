package http

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	// listenWait is how long the first requests wait for the GET stream, which carries what they set off.
	listenWait = 250 * time.Millisecond
	// deleteWait bounds the DELETE that ends a session.
	deleteWait = time.Second
)

var errNoStream = errors.New("did not answer with an event stream")

func (l *link) newPost(m jsonrpc.Message) request {
	return request{
		method: http.MethodPost,
		url:    cmp.Or(l.sseEndpoint.Load(), l.client.url),
		header: http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, " + eventStream}},
		body:   bytes.TrimSuffix(m.AppendLine(nil), []byte("\n")),
	}
}

// post returns once a request has had its response, or any other message has been accepted.
func (l *link) post(x *exchange) error {
	out := l.newPost(x.message)
	out.mayHaveRun, out.repeatable = &x.mayHaveRun, x.isHandshake() || strings.HasSuffix(x.message.Method, "/list")
	if x.stateless {
		x.headers = l.tools.headers(x.message)
		maps.Copy(out.header, x.headers)
	}
	response, err := l.client.do(x.ctx, out)
	if err == nil && x.is(mcp.MethodInitialize) {
		l.client.setSession(response)
	}
	switch {
	case l.sessionGone(x.ctx, err):
		x.mayHaveRun.Store(false)
		l.expire(err.Error())
		return transport.ErrExpired
	case err != nil:
		return err
	case !x.message.IsRequest():
		drain(response)
		return nil
	case l.sseEndpoint.Load() != nil:
		drain(response)
		select {
		case <-x.settled:
		case <-x.ctx.Done():
		}
		return x.ctx.Err()
	case mediaType(response) == eventStream:
		return l.receiveStream(x, newStream(response.Body, jsonrpc.MaxMessageBytes))
	}
	return l.receiveBody(x, response)
}

// receiveStream reads a request's stream up to its response, and resumes it where the server numbers its events.
func (l *link) receiveStream(x *exchange, events *stream) error {
	const mostTries = 3
	for {
		err := l.receiveEvents(events, x)
		switch {
		case x.isSettled() || errors.Is(err, errTooLarge):
			return err
		case x.stateless || events.lastID == "":
			return l.client.broken(err)
		}
		last := events
		for try := 1; ; try++ {
			if err := pause(x.ctx, last.retry); err != nil {
				return err
			}
			if events, err = l.getStream(x.ctx, last.lastID, jsonrpc.MaxMessageBytes); err == nil {
				break
			}
			if refused, ok := errors.AsType[*refusal](err); try == mostTries || ok && !refused.temporary() {
				return l.client.broken(fmt.Errorf("resuming it: %w", err))
			}
		}
		events.lastID, events.retry = last.lastID, last.retry
	}
}

func (l *link) getStream(ctx context.Context, lastID string, limit int64) (*stream, error) {
	out := request{method: http.MethodGet, url: l.client.url, header: http.Header{"Accept": {eventStream}, "Cache-Control": {"no-cache"}}, repeatable: true}
	if lastID != "" {
		out.header.Set(mcp.HeaderLastEventID, lastID)
	}
	response, err := l.client.do(ctx, out)
	if err != nil {
		return nil, err
	}
	if mediaType(response) != eventStream {
		drain(response)
		return nil, fmt.Errorf("%s %w (content type %q); check the entry's url and type", l.client.host(), errNoStream, mediaType(response))
	}
	return newStream(response.Body, limit), nil
}

// startListening opens the stream on which a server with sessions speaks unasked.
func (l *link) startListening(ctx context.Context) {
	if l.sseEndpoint.Load() == nil {
		ctx, answered := context.WithCancel(ctx)
		defer answered()
		l.listener.Go(func() { l.listen(answered) })
		_ = pause(ctx, listenWait)
	}
}

// listen opens the stream again whenever it ends, unless the server offers none.
func (l *link) listen(answered func()) {
	const longestPause = 30 * time.Second
	for wait := time.Duration(0); pause(l.ctx, wait) == nil; {
		events, err := l.getStream(l.ctx, "", sharedStreamLimit)
		answered()
		refused, _ := errors.AsType[*refusal](err)
		switch {
		case err == nil:
			_ = l.receiveEvents(events, nil)
			wait = events.retry
		case l.sessionGone(l.ctx, err):
			l.expire(err.Error())
			return
		case errors.Is(err, transport.ErrNeedsUser), errors.Is(err, errNoStream), refused != nil && refused.notOffered():
			l.endIfLoggedOut(err)
			return
		default:
			wait = min(max(2*wait, defaultRetry), longestPause)
		}
	}
}

// sessionGone reports whether a refusal means that the server has forgotten the
// session. The spec says 404, many servers say 400, and both have other causes;
// a session is gone if a ping in it is refused in the same way.
func (l *link) sessionGone(ctx context.Context, err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	if !ok || refused.status != http.StatusNotFound && refused.status != http.StatusBadRequest ||
		!l.HasSession() {
		return false
	}
	again, ok := errors.AsType[*refusal](l.client.send(ctx, l.newPost(jsonrpc.Message{ID: `"mcpmux-ping"`, Method: string(mcp.MethodPing)})))
	return ok && again.status == refused.status && again.code() != jsonrpc.CodeMethodNotFound
}

func (l *link) deleteSession() {
	if l.client.hasSession() {
		ctx, cancel := context.WithTimeout(context.Background(), deleteWait)
		defer cancel()
		_ = l.client.send(ctx, request{method: http.MethodDelete, url: l.client.url})
	}
}
