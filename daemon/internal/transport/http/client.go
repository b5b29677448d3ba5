package http

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/http/cookiejar"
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
	"github.com/mcpmux/mcpmux/daemon/internal/transport/http/tokens"
	"github.com/mcpmux/mcpmux/internal/oauth"
	"github.com/mcpmux/mcpmux/internal/privacy"
	"github.com/mcpmux/mcpmux/internal/secret"
	"github.com/mcpmux/mcpmux/internal/version"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

// drainTime is how long a body that should be over may take to end.
const drainTime = 250 * time.Millisecond

// client makes one server's HTTP requests: with its credentials, at its pace, through its redirects.
type client struct {
	launch *plan.Launch
	url    *url.URL    // without user and password
	header http.Header // the configured headers
	// tokens is nil if the entry has its own Authorization header, or nothing stores logins.
	tokens   *tokens.Source
	hadToken atomic.Bool

	mu       sync.Mutex
	pool     *http.Transport
	lastUsed time.Time // by the wall clock, which goes on while a laptop sleeps
	// version and sessionID come from the response to initialize, and sessionHost is who gave that.
	version, sessionID string
	sessionHost        *url.URL
	// cookies keep a session on one node behind a load balancer. Each origin has a jar, since one jar ignores ports.
	cookies map[string]*cookiejar.Jar
}

// A request can be made more than once.
type request struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
	// repeatable says that running it twice does no harm.
	repeatable bool
	mayHaveRun *atomic.Bool // may be nil
}

func (r request) note(mayHaveRun bool) {
	if r.mayHaveRun != nil {
		r.mayHaveRun.Store(mayHaveRun)
	}
}

func newClient(launch *plan.Launch, secrets *secret.Store) (*client, error) {
	address, err := url.Parse(launch.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, needsUser("its url is not an http or https URL")
	}
	c := &client{launch: launch, url: address, header: http.Header{}, cookies: map[string]*cookiejar.Jar{}}
	if user := address.User; user != nil {
		password, _ := user.Password()
		c.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
		address.User = nil
	}
	for _, name := range slices.Sorted(maps.Keys(launch.Headers)) {
		value := strings.TrimSpace(launch.Headers[name])
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, needsUser("its header %q holds a line break or another character that HTTP does not allow", name)
		}
		c.header.Set(name, value)
	}
	if c.pool, err = webclient.Transport(launch.Env); err != nil {
		return nil, needsUser("%v", err)
	}
	if secrets != nil && c.header.Get("Authorization") == "" {
		c.tokens = tokens.NewSource(secrets, oauth.Server{Name: launch.Name, URL: launch.URL, OAuth: launch.OAuth, Env: launch.Env})
	}
	return c, nil
}

func (c *client) host() string { return c.url.Host }

func (c *client) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pool.CloseIdleConnections()
}

// connections leaves behind those from before a quiet spell. They may have died in a
// sleep, and a call written to one would fail with no way to tell whether it ran.
func (c *client) connections() *http.Transport {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now().Round(0)
	if now.Sub(c.lastUsed) > webclient.IdleTimeout && !c.lastUsed.IsZero() {
		c.pool.CloseIdleConnections()
		c.pool = c.pool.Clone()
	}
	c.lastUsed = now
	return c.pool
}

// send makes a request whose response is of no interest.
func (c *client) send(ctx context.Context, out request) error {
	response, err := c.do(ctx, out)
	if err == nil {
		drain(response)
	}
	return err
}

// do returns a successful response. It tries again only where the server said that it ran nothing.
func (c *client) do(ctx context.Context, out request) (*http.Response, error) {
	const mostTries = 4
	var token string
	var err error
	replaced := false
	for try := 1; ; try++ {
		if err := c.awaitTurn(ctx); err != nil {
			return nil, err
		}
		if c.tokens != nil {
			if token, err = c.tokens.Token(ctx); err != nil {
				return nil, c.tokenFault(err)
			}
		}
		if token != "" {
			c.hadToken.Store(true)
		}
		response, err := c.follow(ctx, out, token)
		if err != nil || response.StatusCode/100 == 2 {
			return response, err
		}
		refused, asksToWait := c.readRefusal(response, token), c.noteRetryAfter(response)
		switch status := response.StatusCode; {
		case status == http.StatusUnauthorized && c.tokens != nil && !replaced && refused.atHome:
			out.note(false)
			replaced = true
			if _, err := c.tokens.Replace(ctx, token); err != nil {
				return nil, c.tokenFault(err)
			}
		case status == http.StatusUnauthorized || status == http.StatusForbidden && refused.challenge.Error == "insufficient_scope":
			return nil, c.denied(refused)
		case asksToWait && try < mostTries && (status == http.StatusTooManyRequests || out.repeatable):
			out.note(false)
		default:
			return nil, refused
		}
	}
}

// follow makes a request and those that it is redirected to. net/http would take
// the configured headers to any host, and turn a redirected POST into a GET.
func (c *client) follow(ctx context.Context, out request, token string) (*http.Response, error) {
	const mostRedirects = 5
	for range mostRedirects + 1 {
		response, err := c.once(ctx, out, token)
		if err != nil || response.StatusCode/100 != 3 {
			return response, err
		}
		drain(response)
		next, err := response.Location()
		if err != nil {
			return nil, fmt.Errorf("%s answered %s and named no other place", c.host(), webclient.Status(response.StatusCode))
		}
		next.User = nil
		keepsMethod := response.StatusCode == http.StatusTemporaryRedirect || response.StatusCode == http.StatusPermanentRedirect
		if !keepsMethod && out.method != http.MethodGet || next.Scheme != "https" && next.Scheme != out.url.Scheme {
			return nil, fmt.Errorf("%s redirects (%s) to %s, where a call cannot follow; if that is right, make it the entry's url",
				c.host(), webclient.Status(response.StatusCode), c.mask(next.Scheme+"://"+next.Host+next.EscapedPath(), token))
		}
		out.note(false)
		out.url = next
	}
	return nil, fmt.Errorf("%s redirects in a loop", c.host())
}

func (c *client) once(ctx context.Context, out request, token string) (*http.Response, error) {
	// net/http asks for a second connection only if the first did not carry the request.
	var connected atomic.Bool
	note := func(has bool) { connected.Store(has); out.note(has) }
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { note(false) },
		GotConn: func(httptrace.GotConnInfo) { note(true) },
	})
	attempt, err := http.NewRequestWithContext(ctx, out.method, out.url.String(), bytes.NewReader(out.body))
	if err != nil {
		return nil, webclient.Cause(err)
	}
	c.setHeaders(attempt, out.header, token)
	jar := c.cookieJar(out.url)
	for _, cookie := range jar.Cookies(out.url) {
		attempt.AddCookie(cookie)
	}
	response, err := c.connections().RoundTrip(attempt)
	switch {
	case err != nil && connected.Load():
		return nil, c.broken(err)
	case err != nil:
		return nil, privacy.Explain(unreachableError(fmt.Sprintf("cannot reach %s: %s", out.url.Host, c.mask(err.Error(), token))))
	}
	jar.SetCookies(out.url, response.Cookies())
	return response, nil
}

func (c *client) cookieJar(address *url.URL) *cookiejar.Jar {
	c.mu.Lock()
	defer c.mu.Unlock()
	origin := address.Scheme + "://" + address.Host
	if c.cookies[origin] == nil {
		c.cookies[origin], _ = cookiejar.New(nil)
	}
	return c.cookies[origin]
}

func (c *client) setHeaders(attempt *http.Request, protocol http.Header, token string) {
	header := attempt.Header
	header.Set("User-Agent", "mcpmux/"+version.Version)
	if webclient.SameHost(c.url, attempt.URL) {
		maps.Copy(header, c.header)
		if token != "" {
			header.Set("Authorization", "Bearer "+token)
		}
		if host := header.Get("Host"); host != "" {
			attempt.Host = host
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.version != "" {
		header.Set(mcp.HeaderProtocolVersion, c.version)
	}
	if c.sessionID != "" && webclient.SameHost(c.sessionHost, attempt.URL) {
		header.Set(mcp.HeaderSessionID, c.sessionID)
	}
	maps.Copy(header, protocol)
	if attempt.Method == http.MethodPost && (header["Idempotency-Key"] != nil || header["X-Idempotency-Key"] != nil) {
		attempt.GetBody = nil // These headers would let net/http send a call twice.
	}
}

func (c *client) setSession(response *http.Response) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessionID, c.sessionHost = response.Header.Get(mcp.HeaderSessionID), response.Request.URL
}

func (c *client) setVersion(version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version = version
}

func (c *client) hasSession() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sessionID != ""
}

func mediaType(response *http.Response) string {
	name, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return name
}

// drain reads to the end of a body that should be over, so that its connection can be used again.
func drain(response *http.Response) {
	defer time.AfterFunc(drainTime, func() { _ = response.Body.Close() }).Stop()
	_, _ = io.Copy(io.Discard, response.Body)
	_ = response.Body.Close()
}
