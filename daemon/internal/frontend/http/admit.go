package http

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/internal/access"
	"github.com/mcpmux/mcpmux/internal/config"
)

const endpoint = "/mcp"

var errNoToken = refuse(http.StatusUnauthorized, `send "Authorization: Bearer TOKEN" with a token from mcpctl token create`)

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{w: w, r: r}
	if s.front.ending.Load() {
		w.Header().Set("Connection", "close")
	}
	refused := s.admit(x)
	if refused == nil {
		refused = x.serve()
	}
	if refused == nil {
		return
	}
	if !x.bodyRead {
		// Otherwise the rest of the body would be waited for.
		w.Header().Set("Connection", "close")
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second))
	}
	if refused == errEnded {
		refused = s.sendOn(x)
	}
	if refused == errNoToken {
		// With resource_metadata here, clients would start an OAuth login.
		w.Header().Set("WWW-Authenticate", `Bearer realm="mcpmux"`)
	}
	if refused != nil {
		refused.write(w)
	}
}

// admit finds the token and the server, and reads nothing of the body.
func (s *server) admit(x *exchange) *refusal {
	if reason := s.site.Load().foreign(x.r); reason != "" {
		return refuse(http.StatusForbidden, "%s", reason)
	}
	rest, found := strings.CutPrefix(x.r.URL.Path, endpoint)
	if !found || rest != "" && rest[0] != '/' || strings.Contains(rest, "/.well-known/") {
		return refuse(http.StatusNotFound, "the paths are %s and %[1]s/SERVER", endpoint)
	}
	scheme, secret, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	if x.bearer = (*s.front.bearers.Load())[access.Hash(strings.TrimSpace(secret))]; x.bearer == nil || !strings.EqualFold(scheme, "Bearer") {
		return errNoToken
	}
	if x.server = x.bearer.named(strings.Trim(rest, "/")); x.server != "" && (config.CheckName(x.server) != nil || !x.bearer.Allows(x.server)) {
		return refuse(http.StatusForbidden, "the token %s may not use the server %.130q", x.bearer.Name, x.server)
	}
	return nil
}

// named returns the token's name for the server of a path. It has a wrapped one as NAME@PLACE.
func (b *bearer) named(server string) string {
	at := slices.IndexFunc(b.Only, func(name string) bool { return strings.HasPrefix(name, server+"@") })
	if server == "" || at < 0 || slices.Contains(b.Only, server) || slices.Contains(b.Only, "!"+server) {
		return server
	}
	return b.Only[at]
}

// sendOn answers a request whose session was closed before it had said anything.
func (s *server) sendOn(x *exchange) *refusal {
	x.w.Header().Del(sessionHeader)
	switch {
	case x.bearer.revoked.Load():
		return errNoToken
	case !s.front.stopped.Load():
		return errNoSession
	}
	x.w.Header().Set("Connection", "close")
	if !s.front.portHeld.Load() {
		x.w.Header().Set("Retry-After", "1")
		return refuse(http.StatusServiceUnavailable, "%s", notRun)
	}
	// The client sends the same request on a new connection, which waits for the next daemon.
	x.w.Header().Set("Location", x.r.URL.RequestURI())
	x.w.WriteHeader(http.StatusTemporaryRedirect)
	return nil
}
