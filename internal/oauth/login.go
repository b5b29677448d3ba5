package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/mcpmux/mcpmux/internal/secret"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

const (
	// userTimeout is how long the user has to finish in the browser.
	userTimeout  = 10 * time.Minute
	callbackPath = "/callback"
)

// Prompt is a login's part that faces the user.
type Prompt struct {
	// Scopes are asked for on top of the entry's, and of those granted before.
	Scopes []string
	// Open sends the user to the authorization server's page.
	Open func(address string)
	// Pasted gives addresses at which a browser on another machine ended up. It may be nil.
	Pasted <-chan string
	// Stray is told of a pasted address that does not belong to this login.
	Stray func()
}

// Login runs the authorization code flow and stores its tokens. If it fails, an earlier login stays.
func Login(ctx context.Context, secrets *secret.Store, server Server, prompt Prompt) error {
	address, err := url.Parse(server.URL)
	if err != nil || !webclient.Confidential(address) {
		return errors.New("a login needs an https url, or a token would cross the network in the clear; plain HTTP is for loopback only")
	}
	web, err := webclient.Transport(server.Env)
	if err != nil {
		return err
	}
	defer web.CloseIdleConnections()
	found, suggested, err := discovery{web, address}.discover(ctx, server.Headers)
	if err != nil {
		return err
	}
	g, err := newGrant(secrets, server, found, suggested, prompt.Scopes)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(server.OAuth.CallbackPort)))
	if err != nil {
		return fmt.Errorf("waiting for the browser: %w; free the port, or change oauth.callbackPort", err)
	}
	defer func() { _ = listener.Close() }()

	handler, tokens := g.handler(server, web, "http://"+listener.Addr().String()+callbackPath)
	if g.ClientID == "" {
		if err := handler.RegisterClient(ctx, "mcpmux"); err != nil {
			return fmt.Errorf("registering with %s: %s; if you have a client id there, set oauth.clientId in the entry", found.Issuer, explain(err))
		}
		g.ClientID, g.ClientSecret, g.AuthMethod = handler.GetClientID(), handler.GetClientSecret(), handler.GetTokenEndpointAuthMethod()
	}
	state, verifier := rand.Text(), rand.Text()+rand.Text()
	page, err := handler.GetAuthorizationURL(ctx, state, transport.GenerateCodeChallenge(verifier))
	if err != nil {
		return err
	}
	if strings.Contains(found.AuthorizationEndpoint, "?") {
		page = found.AuthorizationEndpoint + "&" + page[len(found.AuthorizationEndpoint)+1:]
	}
	return awaitCallback(ctx, listener, state, page, prompt, func(query url.Values) error {
		if err := handler.ProcessAuthorizationCallback(ctx, query, verifier); err != nil {
			return fmt.Errorf("%s did not log you in: %s", found.Issuer, explain(err, query.Get("code"), verifier, g.ClientSecret, server.OAuth.ClientSecret))
		}
		token, err := tokens.GetToken(ctx)
		if err != nil || token.AccessToken == "" {
			return fmt.Errorf("%s gave no access token", found.Issuer)
		}
		g.Token = *token
		encoded, err := g.encode()
		if err != nil {
			return err
		}
		return secrets.Logins().Set(server.key(), encoded)
	})
}

// newGrant chooses the client and the scopes.
func newGrant(secrets *secret.Store, server Server, found authority, suggested, extra []string) (*grant, error) {
	g := &grant{Authority: found, ClientID: server.OAuth.ClientID, Scopes: server.OAuth.Scopes}
	if len(g.Scopes) == 0 {
		g.Scopes = suggested
		if len(suggested) > 0 && slices.Contains(found.ScopesSupported, "offline_access") {
			g.Scopes = append(g.Scopes, "offline_access") // Some issuers give no refresh token without it.
		}
	}
	stored, _ := secrets.Logins().Get(server.key())
	if last, err := decodeGrant(stored); err == nil {
		if last.Authority.Issuer != found.Issuer && last.ClientID == g.ClientID {
			return nil, fmt.Errorf("oauth.clientId belongs to %s, and the server now names %s; if that is right, log out and then in again", last.Authority.Issuer, found.Issuer)
		}
		if last.Authority.Issuer == found.Issuer && len(extra) > 0 {
			extra = slices.Concat(extra, last.Scopes)
		}
	}
	g.Scopes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.Scopes, extra))))
	if g.ClientID == "" && found.RegistrationEndpoint == "" {
		return nil, fmt.Errorf("%s does not register clients by itself; register one there with the redirect http://127.0.0.1:PORT%s, and set oauth.clientId and oauth.callbackPort in the entry", found.Issuer, callbackPath)
	}
	return g, nil
}

// awaitCallback passes the authorization server's answer to finish. Any page can
// call the listener, so a request without this login's state changes nothing.
func awaitCallback(ctx context.Context, listener net.Listener, state, page string, prompt Prompt, finish func(url.Values) error) error {
	answers, finished := make(chan url.Values, 1), make(chan struct{})
	verdict := "The login did not succeed. The terminal says why."
	browser := &http.Server{ReadHeaderTimeout: requestTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		if r.URL.Path != callbackPath || r.URL.Query().Get("state") != state {
			http.Error(w, "This address does not belong to the login that mcpctl is waiting for.", http.StatusBadRequest)
			return
		}
		select {
		case answers <- r.URL.Query():
		default:
		}
		<-finished
		_, _ = fmt.Fprintln(w, verdict)
	})}
	go func() { _ = browser.Serve(listener) }()
	defer func() {
		close(finished)
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = browser.Shutdown(ctx)
		_ = browser.Close()
	}()

	prompt.Open(page)
	timeout := time.After(userTimeout)
	for {
		var query url.Values
		select {
		case query = <-answers:
		case line := <-prompt.Pasted:
			_, pasted, _ := strings.Cut(strings.TrimSpace(line), "?")
			pasted, _, _ = strings.Cut(pasted, "#")
			if query, _ = url.ParseQuery(pasted); query.Get("state") != state {
				prompt.Stray()
				continue
			}
		case <-timeout:
			return fmt.Errorf("the login was not finished in %v", userTimeout)
		case <-ctx.Done():
			return ctx.Err()
		}
		err := finish(query)
		if err == nil {
			verdict = "mcpmux is logged in. You can close this page."
		}
		return err
	}
}
