package http

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/http/tokens"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/oauth"
	"github.com/mcpmux/mcpmux/internal/redact"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

// unreachableError says that a request got no connection, and so did not run.
type unreachableError string

func (e unreachableError) Error() string { return string(e) }

// userError is transport.ErrNeedsUser in words of its own.
type userError string

func needsUser(format string, args ...any) error { return userError(fmt.Sprintf(format, args...)) }

func (e userError) Error() string { return string(e) }

func (userError) Unwrap() error { return transport.ErrNeedsUser }

// lostLoginError says that the login with which a link began has ended.
type lostLoginError struct{ error }

func (e lostLoginError) Unwrap() error { return e.error }

// A refusal is a response with an HTTP status other than success.
type refusal struct {
	status int
	text   string
	// fault is the JSON-RPC error in the body, if there is one.
	fault     jsonrpc.Raw
	challenge oauth.Challenge
	// atHome is false after a redirect to another host.
	atHome bool
}

func (r *refusal) Error() string { return r.text }

func (r *refusal) code() int64 {
	code, _ := r.fault.Get("code").Int()
	return code
}

// temporary reports whether the server, or what stands before it, is busy or down.
func (r *refusal) temporary() bool {
	return r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout || r.status >= http.StatusBadGateway
}

// notOffered is the spec's sign of a server that does not take this kind of request at this URL.
func (r *refusal) notOffered() bool {
	modern := []int64{mcp.HEADER_MISMATCH, mcp.MISSING_REQUIRED_CLIENT_CAPABILITY, mcp.UNSUPPORTED_PROTOCOL_VERSION}
	return slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, r.status) && !slices.Contains(modern, r.code())
}

func (c *client) readRefusal(response *http.Response, token string) *refusal {
	const longestBody, longestQuoted = 1 << 20, 4 << 10
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(response.Body, longestBody))
	text := oneLine(string(body))
	refused := &refusal{
		status:    response.StatusCode,
		text:      fmt.Sprintf("%s answered %s", response.Request.URL.Host, webclient.Status(response.StatusCode)),
		challenge: oauth.ParseChallenge(response.Header),
		atHome:    webclient.SameHost(c.url, response.Request.URL),
	}
	if m, fault := jsonrpc.Parse(text); fault == nil && m.Error.Get("code").IsNumber() && m.Error.Get("message").IsString() {
		refused.fault = m.Error
		text = jsonrpc.Raw(m.Error.Get("message").Text())
	}
	if text != "" && len(text) <= longestQuoted && mediaType(response) != "text/html" {
		refused.text += ": " + c.mask(string(text), token)
	}
	return refused
}

func (c *client) broken(cause error) error {
	return fmt.Errorf("the connection to %s broke before the response (%s); the call may have run, and was not sent again", c.host(), c.mask(cause.Error(), ""))
}

// mask makes a server's or the network's words fit for an error.
func (c *client) mask(text, token string) string {
	secrets := append(slices.Clone(c.launch.Secrets), token, c.url.RawQuery)
	for _, values := range c.header {
		// A server may repeat a credential without its scheme.
		_, credential, _ := strings.Cut(values[0], " ")
		secrets = append(secrets, values[0], credential)
	}
	return webclient.Excerpt(redact.New(secrets).String(text))
}

// denied says what to do about a refusal of our credentials.
func (c *client) denied(refused *refusal) error {
	status := webclient.Status(refused.status)
	switch {
	case !refused.atHome:
		return needsUser("%s, after a redirect from %s, and credentials do not follow a redirect to another host; if you trust that host, put it in the entry's url", refused.text, c.host())
	case c.header.Get("Authorization") != "":
		return needsUser("%s refused the entry's credentials (%s); correct them, or remove them and run `%s`", c.host(), status, c.loginCommand())
	case refused.status == http.StatusForbidden:
		command := []string{c.loginCommand()}
		for _, scope := range refused.challenge.Scopes {
			command = append(command, "--scope", config.ShellWord(webclient.Excerpt(scope)))
		}
		return needsUser("the login does not allow this (%s, insufficient_scope); run `%s`", status, strings.Join(command, " "))
	}
	return c.askForLogin(tokens.ErrLogin)
}

// tokenFault words the reason why there is no token to send.
func (c *client) tokenFault(err error) error {
	switch {
	case !errors.Is(err, tokens.ErrLogin):
		return &refusal{status: http.StatusServiceUnavailable, text: err.Error()} // The login may well work later.
	case c.hadToken.Load():
		return lostLoginError{c.askForLogin(err)}
	}
	return c.askForLogin(err)
}

func (c *client) askForLogin(err error) error {
	if len(c.header) > 0 {
		return needsUser("%v; run `%s`, or check the entry's headers", err, c.loginCommand())
	}
	return needsUser("%v; run `%s`", err, c.loginCommand())
}

func (c *client) loginCommand() string { return "mcpctl login " + config.ShellName(c.launch.Name) }
