package http

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"golang.org/x/net/http/httpguts"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/oauth"
	"github.com/mcpmux/mcpmux/internal/secret"
	"github.com/mcpmux/mcpmux/internal/version"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

// web makes one server's HTTP requests: with its credentials, at its pace, through its redirects.
type web struct {
	launch *plan.Launch
	url    *url.URL    // without user and password
	header http.Header // the configured headers
	// tokens is nil if the entry has its own Authorization header, or nothing stores logins.
	tokens   *oauth.Source
	hadToken atomic.Bool

	mu       sync.Mutex
	pool     *http.Transport
	lastUsed time.Time // by the wall clock, which goes on while a laptop sleeps
	// sessionHost is where the session id came from.
	sessionHost *url.URL
}

// outgoing is a request that can be made more than once.
type outgoing struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
	// repeatable says that running it twice does no harm.
	repeatable bool
	mayHaveRun *atomic.Bool // may be nil
}

func (o outgoing) note(mayHaveRun bool) {
	if o.mayHaveRun != nil {
		o.mayHaveRun.Store(mayHaveRun)
	}
}

func newWeb(launch *plan.Launch, secrets *secret.Store) (*web, error) {
	address, err := url.Parse(launch.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, needsUser("its url is not an http or https URL")
	}
	w := &web{launch: launch, url: address, header: http.Header{}}
	if user := address.User; user != nil {
		password, _ := user.Password()
		w.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
		address.User = nil
	}
	for _, name := range slices.Sorted(maps.Keys(launch.Headers)) {
		value := strings.TrimSpace(launch.Headers[name])
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, needsUser("its header %q holds a line break or another character that HTTP does not allow", name)
		}
		w.header.Set(name, value)
	}
	if w.pool, err = webclient.Transport(launch.Env); err != nil {
		return nil, needsUser("%v", err)
	}
	if secrets != nil && w.header.Get("Authorization") == "" {
		w.tokens = oauth.NewSource(secrets, oauth.Server{Name: launch.Name, URL: launch.URL, OAuth: launch.OAuth, Env: launch.Env})
	}
	return w, nil
}

func (w *web) host() string { return w.url.Host }

func (w *web) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pool.CloseIdleConnections()
}

// connections leaves behind those from before a quiet spell. They may have died in a
// sleep, and a call written to one would fail with no way to tell whether it ran.
func (w *web) connections() *http.Transport {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now().Round(0)
	if now.Sub(w.lastUsed) > webclient.IdleTimeout && !w.lastUsed.IsZero() {
		w.pool.CloseIdleConnections()
		w.pool = w.pool.Clone()
	}
	w.lastUsed = now
	return w.pool
}

// do returns a successful response. It tries again only where the server said that it ran nothing.
func (w *web) do(ctx context.Context, out outgoing) (*http.Response, error) {
	const mostTries = 4
	var token string
	var err error
	replaced := false
	for try := 1; ; try++ {
		if err := w.awaitTurn(ctx); err != nil {
			return nil, err
		}
		if w.tokens != nil {
			if token, err = w.tokens.Token(ctx); err != nil {
				return nil, w.tokenFault(err)
			}
		}
		if token != "" {
			w.hadToken.Store(true)
		}
		response, err := w.follow(ctx, out, token)
		if err != nil || response.StatusCode/100 == 2 {
			return response, err
		}
		refused, asksToWait := w.readRefusal(response, token), w.noteRetryAfter(response)
		switch status := response.StatusCode; {
		case status == http.StatusUnauthorized && w.tokens != nil && !replaced && refused.atHome:
			out.note(false)
			replaced = true
			if _, err := w.tokens.Replace(ctx, token); err != nil {
				return nil, w.tokenFault(err)
			}
		case status == http.StatusUnauthorized || status == http.StatusForbidden && refused.challenge.Error == "insufficient_scope":
			return nil, w.denied(refused)
		case asksToWait && try < mostTries && (status == http.StatusTooManyRequests || out.repeatable):
			out.note(false)
		default:
			return nil, refused
		}
	}
}

// follow makes a request and those that it is redirected to. net/http would take
// the configured headers to any host, and turn a redirected POST into a GET.
func (w *web) follow(ctx context.Context, out outgoing, token string) (*http.Response, error) {
	const mostRedirects = 5
	for range mostRedirects + 1 {
		response, err := w.once(ctx, out, token)
		if err != nil || response.StatusCode/100 != 3 {
			return response, err
		}
		discard(response)
		next, err := response.Location()
		if err != nil {
			return nil, fmt.Errorf("%s answered %s and named no other place", w.host(), webclient.Status(response.StatusCode))
		}
		next.User = nil
		keepsMethod := response.StatusCode == http.StatusTemporaryRedirect || response.StatusCode == http.StatusPermanentRedirect
		if !keepsMethod && out.method != http.MethodGet || next.Scheme != "https" && next.Scheme != out.url.Scheme {
			return nil, fmt.Errorf("%s redirects (%s) to %s, where a call cannot follow; if that is right, make it the entry's url",
				w.host(), webclient.Status(response.StatusCode), w.mask(next.Scheme+"://"+next.Host+next.EscapedPath(), token))
		}
		out.note(false)
		out.url = next
	}
	return nil, fmt.Errorf("%s redirects in a loop", w.host())
}

func (w *web) once(ctx context.Context, out outgoing, token string) (*http.Response, error) {
	// net/http asks for a second connection only if the first did not carry the request.
	var connected atomic.Bool
	note := func(has bool) { connected.Store(has); out.note(has) }
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { note(false) },
		GotConn: func(httptrace.GotConnInfo) { note(true) },
	})
	request, err := http.NewRequestWithContext(ctx, out.method, out.url.String(), bytes.NewReader(out.body))
	if err != nil {
		return nil, webclient.Cause(err)
	}
	w.setHeaders(request, out.header, token)
	response, err := w.connections().RoundTrip(request)
	switch {
	case err != nil && connected.Load():
		return nil, w.broken(err)
	case err != nil:
		return nil, unreachableError(fmt.Sprintf("cannot reach %s: %s", out.url.Host, w.mask(err.Error(), token)))
	}
	if response.Header.Get(mcp.HeaderSessionID) != "" {
		w.mu.Lock()
		w.sessionHost = out.url
		w.mu.Unlock()
	}
	return response, nil
}

func (w *web) setHeaders(request *http.Request, protocol http.Header, token string) {
	header := request.Header
	header.Set("User-Agent", "mcpmux/"+version.Version)
	if webclient.SameHost(w.url, request.URL) {
		maps.Copy(header, w.header)
		if token != "" {
			header.Set("Authorization", "Bearer "+token)
		}
		if host := header.Get("Host"); host != "" {
			request.Host = host
		}
	}
	maps.Copy(header, protocol)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sessionHost != nil && !webclient.SameHost(w.sessionHost, request.URL) {
		header.Del(mcp.HeaderSessionID)
	}
	if request.Method == http.MethodPost && (header["Idempotency-Key"] != nil || header["X-Idempotency-Key"] != nil) {
		request.GetBody = nil // These headers would let net/http send a call twice.
	}
}

func (w *web) broken(cause error) error {
	if errors.Is(cause, context.Canceled) {
		return cause
	}
	return fmt.Errorf("the connection to %s broke before the response (%s); the call may have run, and was not sent again", w.host(), w.mask(cause.Error(), ""))
}
