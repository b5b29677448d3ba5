package http

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	// placeholderResponse tells mcp-go that its request is over.
	placeholderResponse = `{"jsonrpc":"2.0","id":0,"result":{}}`
	eventStream         = "text/event-stream"
	// probeID is the id of the ping that tells a forgotten session from any other refusal.
	probeID = `"mcpmux-probe"`
	// goodbyeWait bounds the DELETE that ends a session.
	goodbyeWait = time.Second
)

// tap lies between mcp-go and the network. On the way out it puts the real
// message in the request. On the way in it gives messages straight to the link,
// in order, and shows mcp-go only the framing.
type tap struct{ *remote }

func (t tap) RoundTrip(original *http.Request) (*http.Response, error) {
	if original.Body != nil {
		_ = original.Body.Close()
	}
	x := exchangeOf(original.Context())
	out := outgoing{method: original.Method, url: original.URL, header: original.Header.Clone(), repeatable: true}
	t.mu.Lock()
	if t.version != "" {
		out.header.Set(mcp.HeaderProtocolVersion, t.version)
	}
	t.mu.Unlock()
	switch {
	case original.Method == http.MethodPost:
		return t.post(out, x)
	case original.Method == http.MethodDelete:
		return t.goodbye(original.Context(), out)
	case x == nil && !t.carrier.usesSSE():
		return t.listen(original.Context(), out)
	}
	response, err := t.web.do(original.Context(), out)
	if err != nil && x != nil {
		return nil, t.web.broken(fmt.Errorf("resuming it: %w", err))
	} else if err != nil {
		return nil, err
	}
	return t.events(response, x)
}

func (t tap) post(out outgoing, x *exchange) (*http.Response, error) {
	out.body = bytes.TrimSuffix(x.message.AppendLine(nil), []byte("\n"))
	out.mayHaveRun, out.repeatable = &x.mayHaveRun, x.opensLink() || strings.HasSuffix(x.message.Method, "/list")
	if x.version != "" {
		t.tools.describe(out.header, x)
	}
	response, err := t.web.do(x.ctx, out)
	if err != nil {
		if t.forgotten(x.ctx, out, err) {
			x.mayHaveRun.Store(false)
			t.expire(err.Error())
			return nil, transport.ErrExpired
		}
		return nil, err
	}
	if !x.message.IsRequest() || t.carrier.usesSSE() {
		discard(response)
		return placeholder(http.StatusAccepted, response.Header), nil
	}
	if mediaType(response) == eventStream {
		return t.events(response, x)
	}
	defer func() { _ = response.Body.Close() }()
	var body boundedText
	if response.ContentLength > jsonrpc.MaxMessageBytes {
		body.size = int(response.ContentLength)
	} else if _, err := io.Copy(&body, io.LimitReader(response.Body, 2*jsonrpc.MaxMessageBytes)); err != nil {
		return nil, t.web.broken(err)
	}
	if tooLarge := body.tooLarge(); tooLarge != nil {
		return nil, tooLarge
	}
	if !t.receiveAll(body.text(), x) {
		return nil, fmt.Errorf("%s did not answer with an MCP response (HTTP %d, content type %q); check the entry's url",
			t.web.host(), response.StatusCode, mediaType(response))
	}
	return placeholder(http.StatusOK, response.Header), nil
}

// receiveAll passes on a message or a batch, and reports whether it answered the parent.
func (r *remote) receiveAll(text jsonrpc.Raw, parent *exchange) (answered bool) {
	batch, isBatch := jsonrpc.Split(text)
	if !isBatch {
		return r.receive(text, parent)
	}
	for _, text := range batch {
		answered = r.receive(text, parent) || answered
	}
	return answered
}

// listen opens the stream on which a legacy server speaks unasked. mcp-go opens it again when it ends.
func (t tap) listen(ctx context.Context, out outgoing) (*http.Response, error) {
	select {
	case <-t.carrier.mayListen:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer t.carrier.noteListens()
	response, err := t.web.do(ctx, out)
	refused, _ := errors.AsType[*refusal](err)
	switch {
	case err == nil && mediaType(response) == eventStream:
		return t.events(response, nil)
	case err == nil:
		discard(response)
	case t.forgotten(ctx, out, err):
		t.expire(err.Error())
	case errors.Is(err, transport.ErrNeedsUser):
		t.endIfLoggedOut(err)
	case refused == nil || !refused.suggestsSSE():
		return nil, err
	}
	return placeholder(http.StatusMethodNotAllowed, http.Header{}), nil
}

func (t tap) goodbye(ctx context.Context, out outgoing) (*http.Response, error) {
	if t.Err() == nil {
		ctx, cancel := context.WithTimeout(ctx, goodbyeWait)
		defer cancel()
		if response, err := t.web.do(ctx, out); err == nil {
			discard(response)
		}
	}
	return placeholder(http.StatusOK, http.Header{}), nil
}

// forgotten reports whether a refusal means that the session is gone. The spec
// says 404, many servers say 400, and both have other causes; a session is gone
// if a ping in it is refused in the same way.
func (t tap) forgotten(ctx context.Context, out outgoing, err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	inSession := out.header.Get(mcp.HeaderSessionID) != "" || t.carrier.usesSSE()
	if !ok || !inSession || refused.status != http.StatusNotFound && refused.status != http.StatusBadRequest {
		return false
	}
	ping := outgoing{method: http.MethodPost, url: out.url, header: out.header.Clone()}
	ping.body = jsonrpc.Message{ID: probeID, Method: string(mcp.MethodPing)}.AppendLine(nil)
	ping.header.Set("Content-Type", "application/json")
	ping.header.Set("Accept", "application/json, "+eventStream)
	response, err := t.web.do(ctx, ping) //nolint:bodyclose // discard closes it.
	if err == nil {
		discard(response)
	}
	again, ok := errors.AsType[*refusal](err)
	return ok && again.status == refused.status && again.code() != jsonrpc.CodeMethodNotFound
}

func (t tap) events(response *http.Response, parent *exchange) (*http.Response, error) {
	if mediaType(response) != eventStream {
		discard(response)
		return nil, fmt.Errorf("%s did not answer with an event stream (content type %q); check the entry's url and type", t.web.host(), mediaType(response))
	}
	return &http.Response{StatusCode: http.StatusOK, Header: response.Header, Body: newStream(t.remote, response.Body, parent)}, nil
}

func placeholder(status int, header http.Header) *http.Response {
	header.Set("Content-Type", "application/json")
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(placeholderResponse))}
}

func mediaType(response *http.Response) string {
	name, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return name
}

func discard(response *http.Response) { drain(response.Body) }

// drain reads to the end of a body that should be over, so that its connection can be used again.
func drain(body io.ReadCloser) {
	const longest = 250 * time.Millisecond
	defer time.AfterFunc(longest, func() { _ = body.Close() }).Stop()
	_, _ = io.Copy(io.Discard, body)
	_ = body.Close()
}
