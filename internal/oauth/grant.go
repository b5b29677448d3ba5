// Package oauth is what mcpctl and the daemon both know of a login: how it is
// stored, and how its client asks for tokens. mcpctl logs in, and the daemon refreshes.
package oauth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/redact"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

// RequestTimeout bounds each request of a login.
const RequestTimeout = 20 * time.Second

// Server is a remote server's entry, as far as a login needs it.
type Server struct {
	Name, URL string
	// Headers are the configured ones, which only the server itself gets.
	Headers map[string]string
	OAuth   config.OAuth
	// Env holds the proxy and certificate settings.
	Env []string
}

// Key binds a login to an entry's name and URL, so that two entries can hold
// two accounts, and an entry that points elsewhere gets no token.
func (s Server) Key() string {
	sum := sha256.Sum256([]byte(s.URL))
	return fmt.Sprintf("%s@%x", s.Name, sum[:16])
}

// Authority is what discovery found. It is stored with the tokens, which
// therefore go back to the issuer that gave them and to no other.
type Authority struct {
	oauthex.AuthServerMeta
	Resource string `json:"resource"`
}

// Grant is one stored login.
type Grant struct {
	Authority Authority `json:"authority"`
	ClientID  string    `json:"clientId"`
	// ClientSecret is set for a client that we registered; a configured one stays in the config.
	ClientSecret string   `json:"clientSecret,omitzero"`
	AuthMethod   string   `json:"authMethod,omitzero"`
	Scopes       []string `json:"scopes,omitzero"`
	Token        Token    `json:"token"`
}

// Token is what the token endpoint last gave.
type Token struct {
	AccessToken  string `json:"access_token"`
	RefreshToken string `json:"refresh_token,omitzero"`
	// ExpiresIn is the access token's whole life, in seconds.
	ExpiresIn int64     `json:"expires_in,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// DecodeGrant reads what Encode wrote.
func DecodeGrant(stored string) (*Grant, error) {
	g := new(Grant)
	if json.Unmarshal([]byte(stored), g) != nil {
		return nil, errors.New("the stored login is damaged")
	}
	return g, nil
}

// Encode returns the text to store.
func (g *Grant) Encode() (string, error) {
	encoded, err := json.Marshal(g)
	return string(encoded), err
}

// Client returns an HTTP client for requests that carry a credential.
func Client(web http.RoundTripper) *http.Client {
	return &http.Client{Transport: web, CheckRedirect: webclient.StayOnHost, Timeout: RequestTimeout}
}

// Credentials returns the client's secret, if it has one, and whether that goes in a Basic header rather than in the form.
func (g *Grant) Credentials(server Server) (secret string, basic bool) {
	const inHeader, inForm = "client_secret_basic", "client_secret_post"
	secret = g.ClientSecret
	if g.ClientID == server.OAuth.ClientID {
		secret = cmp.Or(server.OAuth.ClientSecret, secret)
	}
	if secret == "" || g.AuthMethod == "none" {
		return "", false
	}
	offered := g.Authority.TokenEndpointAuthMethodsSupported
	return secret, g.AuthMethod == inHeader || g.AuthMethod != inForm && slices.Contains(offered, inHeader) && !slices.Contains(offered, inForm)
}

// RequestToken sends a form to the token endpoint, and keeps the tokens that it gives.
func (g *Grant) RequestToken(ctx context.Context, web http.RoundTripper, server Server, form url.Values) error {
	form.Set("resource", g.Authority.Resource)
	// Of the library's configs only this one takes any form, and a refresh must name the resource too.
	request := clientcredentials.Config{ClientID: g.ClientID, TokenURL: g.Authority.TokenEndpoint, EndpointParams: form, AuthStyle: oauth2.AuthStyleInParams}
	var basic bool
	if request.ClientSecret, basic = g.Credentials(server); basic {
		request.AuthStyle = oauth2.AuthStyleInHeader
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, Client(web)))
	if err != nil {
		return err
	}
	// The monotonic clock stands still while a laptop sleeps.
	g.Token = Token{AccessToken: token.AccessToken, RefreshToken: token.RefreshToken, ExpiresAt: token.Expiry.Round(0)}
	if !token.Expiry.IsZero() {
		g.Token.ExpiresIn = int64(time.Until(token.Expiry).Round(time.Second).Seconds())
	}
	return nil
}

// Explain words a fault of the authorization server, whose answer may repeat what it was sent.
func (g *Grant) Explain(err error, server Server, sent ...string) string {
	secrets := append(sent, g.Token.RefreshToken, g.Token.AccessToken, g.ClientSecret, server.OAuth.ClientSecret) //nolint:gocritic // sent is ours.
	text := webclient.Cause(err).Error()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		text = webclient.Status(refusal.Response.StatusCode)
		if refusal.ErrorCode != "" {
			text = refusal.ErrorCode + ": " + cmp.Or(refusal.ErrorDescription, text)
		}
	}
	return webclient.Excerpt(redact.New(secrets).String(text))
}
