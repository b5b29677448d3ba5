// Package oauth logs the user in to a remote server, stores what that grants,
// and keeps it fresh. Sending the token is left to the link.
package oauth

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/secret"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

const requestTimeout = 20 * time.Second

// Server is a remote server's entry, as far as a login needs it.
type Server struct {
	Name, URL string
	// Headers are the configured ones, which only the server itself gets.
	Headers map[string]string
	OAuth   config.OAuth
	// Env holds the proxy and certificate settings.
	Env []string
}

// key binds a login to an entry's name and URL, so that two entries can hold
// two accounts, and an entry that points elsewhere gets no token.
func (s Server) key() string {
	sum := sha256.Sum256([]byte(s.URL))
	return fmt.Sprintf("%s@%x", s.Name, sum[:16])
}

// authority is what discovery found. It is stored with the tokens, which
// therefore go back to the issuer that gave them and to no other.
type authority struct {
	transport.AuthServerMetadata
	Resource             string   `json:"resource"`
	AuthorizationServers []string `json:"authorization_servers"`
}

// grant is one stored login.
type grant struct {
	Authority authority `json:"authority"`
	ClientID  string    `json:"clientId"`
	// ClientSecret is set for a client that we registered; a configured one stays in the config.
	ClientSecret string          `json:"clientSecret,omitzero"`
	AuthMethod   string          `json:"authMethod,omitzero"`
	Scopes       []string        `json:"scopes,omitzero"`
	Token        transport.Token `json:"token"`
}

func decodeGrant(stored string) (*grant, error) {
	g := new(grant)
	if json.Unmarshal([]byte(stored), g) != nil {
		return nil, errors.New("the stored login is damaged")
	}
	return g, nil
}

func (g *grant) encode() (string, error) {
	encoded, err := json.Marshal(g)
	return string(encoded), err
}

// handler returns mcp-go's OAuth client for this grant, and the store in which it leaves new tokens.
func (g *grant) handler(server Server, web http.RoundTripper, redirectURI string) (*transport.OAuthHandler, transport.TokenStore) {
	tokens, clientSecret := transport.NewMemoryTokenStore(), g.ClientSecret
	if g.ClientID == server.OAuth.ClientID {
		clientSecret = cmp.Or(server.OAuth.ClientSecret, clientSecret)
	}
	handler := transport.NewOAuthHandler(transport.OAuthConfig{
		ClientID:                g.ClientID,
		ClientSecret:            clientSecret,
		CredentialsIssuer:       g.Authority.Issuer,
		TokenEndpointAuthMethod: g.AuthMethod,
		RedirectURI:             redirectURI,
		Scopes:                  g.Scopes,
		TokenStore:              tokens,
		PKCEEnabled:             true,
		HTTPClient:              &http.Client{Transport: discovered{g.Authority, web}, CheckRedirect: webclient.StayOnHost, Timeout: requestTimeout},
	})
	handler.SetBaseURL(g.Authority.Resource)
	return handler, tokens
}

// discovered answers mcp-go's requests for metadata, which are its only GETs, with
// what discover has checked. Its own discovery skips places that the spec names,
// and guesses endpoints when a server is down.
type discovered struct {
	authority authority
	web       http.RoundTripper
}

func (d discovered) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet || request.Response != nil {
		return d.web.RoundTrip(request)
	}
	document, err := json.Marshal(d.authority)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(document)), Request: request}, nil
}

// Logout forgets a server's login, and reports whether there was one. Without
// a URL it forgets every login under that name.
func Logout(secrets *secret.Store, server Server) (bool, error) {
	logins := secrets.Logins()
	keys, err := logins.List()
	found := false
	for _, key := range keys {
		if key == server.key() || server.URL == "" && key[:max(0, strings.LastIndexByte(key, '@'))] == server.Name {
			found, err = true, errors.Join(err, logins.Delete(key))
		}
	}
	return found, err
}
