// Package login logs the user in to a remote server with OAuth, and out again.
package login

import (
	"cmp"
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

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/mcpmux/mcpmux/internal/oauth"
	"github.com/mcpmux/mcpmux/internal/secret"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

const (
	// userTimeout is how long the user has to finish in the browser.
	userTimeout  = 10 * time.Minute
	callbackPath = "/callback"
	loopback     = "127.0.0.1"
	// offlineAccess is the scope without which some issuers give no refresh token.
	offlineAccess = "offline_access"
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
func Login(ctx context.Context, secrets *secret.Store, server oauth.Server, prompt Prompt) error {
	address, err := url.Parse(server.URL)
	if err != nil || !webclient.Confidential(address) {
		return errors.New("a login needs an https url, or a token would cross the network in the clear; plain HTTP is for loopback only")
	}
	web, err := webclient.Transport(server.Env)
	if err != nil {
		return err
	}
	defer web.CloseIdleConnections()
	found, suggested, err := discovery{web, address, server.OAuth.Issuer}.discover(ctx, server.Headers)
	if err != nil {
		return err
	}
	g, err := newGrant(secrets, server, found, suggested, prompt.Scopes)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(loopback, strconv.Itoa(server.OAuth.CallbackPort)))
	if err != nil {
		return fmt.Errorf("waiting for the browser: %w; free the port, or change oauth.callbackPort", err)
	}
	defer func() { _ = listener.Close() }()

	redirect := fmt.Sprintf("http://%s:%d%s", cmp.Or(server.OAuth.CallbackHost, loopback), listener.Addr().(*net.TCPAddr).Port, callbackPath)
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", found.Resource)}
	if g.ClientID == "" {
		if err := register(ctx, web, g, redirect); err != nil {
			return fmt.Errorf("registering with %s: %s; if you have a client id there, set oauth.clientId in the entry", found.Issuer, g.Explain(err, server))
		}
		// OpenID Connect drops the scope unless consent is asked for. A new client needs that anyway,
		// whereas for one that an administrator has approved, Entra ID would ask the administrator again.
		if slices.Contains(g.Scopes, offlineAccess) {
			options = append(options, oauth2.SetAuthURLParam("prompt", "consent"))
		}
	}
	client := oauth2.Config{ClientID: g.ClientID, Endpoint: oauth2.Endpoint{AuthURL: found.AuthorizationEndpoint}, RedirectURL: redirect, Scopes: g.Scopes}
	return awaitCallback(ctx, listener, state, client.AuthCodeURL(state, options...), prompt, func(query url.Values) error {
		code, err := codeIn(query, found)
		if err == nil {
			err = g.RequestToken(ctx, web, server, url.Values{"grant_type": {"authorization_code"}, "code": {code}, "redirect_uri": {redirect}, "code_verifier": {verifier}})
		}
		if err != nil {
			return fmt.Errorf("%s did not log you in: %s", found.Issuer, g.Explain(err, server, code, verifier))
		}
		encoded, err := g.Encode()
		if err != nil {
			return err
		}
		return secrets.Logins().Set(server.Key(), encoded)
	})
}

// register makes a client for this login (RFC 7591). Keycloak refuses any member that the RFC does not name, and Spring an empty scope.
func register(ctx context.Context, web http.RoundTripper, g *oauth.Grant, redirect string) error {
	client, err := oauthex.RegisterClient(ctx, g.Authority.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
		ClientName: "mcpmux", ApplicationType: "native", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"}, Scope: strings.Join(g.Scopes, " "),
	}, oauth.Client(web))
	if err == nil {
		g.ClientID, g.ClientSecret, g.AuthMethod = client.ClientID, client.ClientSecret, client.TokenEndpointAuthMethod
	}
	return err
}

// codeIn reads the redirect. Until its issuer is checked (RFC 9207), not even its error is believed.
func codeIn(query url.Values, from oauth.Authority) (string, error) {
	switch issuer := query.Get("iss"); {
	case slices.ContainsFunc([]string{"code", "state", "iss", "error"}, func(name string) bool { return len(query[name]) > 1 }):
		return "", errors.New("the redirect repeats a parameter")
	case issuer == "" && from.AuthorizationResponseIssParameterSupported:
		return "", errors.New("it promises an iss parameter, and the redirect has none")
	case issuer != "" && issuer != from.Issuer:
		return "", fmt.Errorf("issuer mismatch: the redirect comes from %q", issuer)
	case query.Has("error"):
		return "", errors.New(strings.TrimSuffix(query.Get("error")+": "+query.Get("error_description"), ": "))
	case query.Get("code") == "":
		return "", errors.New("the redirect has no code")
	}
	return query.Get("code"), nil
}

// newGrant chooses the client and the scopes.
func newGrant(secrets *secret.Store, server oauth.Server, found oauth.Authority, suggested, extra []string) (*oauth.Grant, error) {
	g := &oauth.Grant{Authority: found, ClientID: server.OAuth.ClientID, Scopes: server.OAuth.Scopes}
	if len(g.Scopes) == 0 {
		g.Scopes = suggested
		if len(suggested) > 0 && slices.Contains(found.ScopesSupported, offlineAccess) {
			g.Scopes = append(g.Scopes, offlineAccess)
		}
	}
	stored, _ := secrets.Logins().Get(server.Key())
	if last, err := oauth.DecodeGrant(stored); err == nil {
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
	browser := &http.Server{ReadHeaderTimeout: oauth.RequestTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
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
