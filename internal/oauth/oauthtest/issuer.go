// Package oauthtest is a strict authorization server on loopback, for tests. It
// demands PKCE and the resource, and takes each code and refresh token once.
package oauthtest

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/mark3labs/mcp-go/client/transport"
)

// The client that is known without registering.
const (
	ClientID     = "configured-client"
	ClientSecret = "configured-client-secret"
)

// Issuer is the authorization server, and a resource that it protects.
type Issuer struct {
	// URL is the issuer, and Resource the protected endpoint.
	URL, Resource string

	mu    sync.Mutex
	state State
	// clients maps a registered id to its redirect.
	clients               map[string]string
	codes                 map[string]url.Values
	access, refreshTokens map[string]bool
}

// State is what a test may change and look at, through With.
type State struct {
	Metadata transport.AuthServerMetadata
	// ClaimedResource is what the resource's metadata says, and ClaimedIssuer what the redirect does.
	ClaimedResource, ClaimedIssuer string
	// Quiet leaves the metadata's place out of the challenge.
	Quiet bool
	// Down makes the token endpoint answer 503.
	Down bool
	// Lifetime is that of new access tokens, in seconds.
	Lifetime int
	// Refreshes counts the attempts to refresh.
	Refreshes int
	// Scope is what the last login asked for.
	Scope string
	// Issued holds every token so far.
	Issued []string
}

// New starts an Issuer that lets holders of a token through to protected.
func New(tb testing.TB, protected http.Handler) *Issuer {
	i := &Issuer{clients: map[string]string{}, codes: map[string]url.Values{}, access: map[string]bool{}, refreshTokens: map[string]bool{}}
	issuer, resource := http.NewServeMux(), http.NewServeMux()
	issuerServer, resourceServer := httptest.NewServer(issuer), httptest.NewServer(resource)
	tb.Cleanup(func() {
		issuerServer.Close()
		resourceServer.CloseClientConnections()
		resourceServer.Close()
	})
	i.URL, i.Resource = issuerServer.URL+"/realm", resourceServer.URL+"/mcp"
	i.state = State{ClaimedResource: i.Resource, ClaimedIssuer: i.URL, Lifetime: 3600, Metadata: transport.AuthServerMetadata{
		Issuer: i.URL, AuthorizationEndpoint: i.URL + "/authorize?realm=test", TokenEndpoint: i.URL + "/token", RegistrationEndpoint: i.URL + "/register",
		CodeChallengeMethodsSupported: []string{"S256"}, AuthorizationResponseIssParameterSupported: true,
	}}
	i.handle(issuer, "GET /realm/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) { _ = json.MarshalWrite(w, i.state.Metadata) })
	i.handle(issuer, "POST /realm/register", i.register)
	i.handle(issuer, "GET /realm/authorize", i.authorize)
	i.handle(issuer, "POST /realm/token", i.token)
	i.handle(resource, "GET /.well-known/oauth-protected-resource", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"resource":%q,"authorization_servers":[%q],"scopes_supported":["all"]}`, i.state.ClaimedResource, i.URL)
	})
	resource.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		valid, quiet := i.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")], i.state.Quiet
		i.mu.Unlock()
		if valid {
			protected.ServeHTTP(w, r)
			return
		}
		if !quiet {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer scope="read", resource_metadata="%s/.well-known/oauth-protected-resource"`, resourceServer.URL))
		}
		w.WriteHeader(http.StatusUnauthorized)
	})
	return i
}

func (i *Issuer) handle(mux *http.ServeMux, pattern string, handler http.HandlerFunc) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		i.With(func(*State) { handler(w, r) })
	})
}

// With changes the state, and returns the result. change may be nil.
func (i *Issuer) With(change func(*State)) State {
	i.mu.Lock()
	defer i.mu.Unlock()
	if change != nil {
		change(&i.state)
	}
	return i.state
}

// Expire ends every access token before its time.
func (i *Issuer) Expire() { i.With(func(*State) { clear(i.access) }) }

// Revoke ends every token.
func (i *Issuer) Revoke() { i.With(func(*State) { clear(i.access); clear(i.refreshTokens) }) }

func (i *Issuer) register(w http.ResponseWriter, r *http.Request) {
	var client struct {
		Redirects []string `json:"redirect_uris"`
	}
	if json.UnmarshalRead(r.Body, &client) != nil || len(client.Redirects) != 1 {
		refuse(w, "invalid_client_metadata", "")
		return
	}
	id := rand.Text()
	i.clients[id] = client.Redirects[0]
	_, _ = fmt.Fprintf(w, `{"client_id":%q}`, id)
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	known := query.Get("client_id") == ClientID || i.clients[query.Get("client_id")] == query.Get("redirect_uri")
	if !known || query.Get("realm") != "test" || query.Get("code_challenge_method") != "S256" || query.Get("resource") != i.Resource {
		refuse(w, "invalid_request", r.URL.RawQuery)
		return
	}
	code := rand.Text()
	i.codes[code], i.state.Scope = query, query.Get("scope")
	answer := url.Values{"code": {code}, "state": {query.Get("state")}, "iss": {i.state.ClaimedIssuer}}
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
}

func (i *Issuer) token(w http.ResponseWriter, r *http.Request) {
	if i.state.Down {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	var valid bool
	if refresh := r.FormValue("refresh_token"); r.FormValue("grant_type") == "refresh_token" {
		i.state.Refreshes++
		valid = i.refreshTokens[refresh]
		delete(i.refreshTokens, refresh)
	} else {
		asked, sum := i.codes[r.FormValue("code")], sha256.Sum256([]byte(r.FormValue("code_verifier")))
		valid = asked.Get("code_challenge") == base64.RawURLEncoding.EncodeToString(sum[:]) && asked.Get("redirect_uri") == r.FormValue("redirect_uri")
		delete(i.codes, r.FormValue("code"))
	}
	client := r.FormValue("client_id")
	known := i.clients[client] != "" || client == ClientID && r.FormValue("client_secret") == ClientSecret
	if !valid || !known || r.FormValue("resource") != i.Resource {
		refuse(w, "invalid_grant", "not "+r.FormValue("refresh_token"))
		return
	}
	access, refresh := rand.Text(), rand.Text()
	i.access[access], i.refreshTokens[refresh] = true, true
	i.state.Issued = append(i.state.Issued, access, refresh)
	_, _ = fmt.Fprintf(w, `{"access_token":%q,"refresh_token":%q,"token_type":"bearer","expires_in":%d}`, access, refresh, i.state.Lifetime)
}

func refuse(w http.ResponseWriter, code, description string) {
	w.WriteHeader(http.StatusBadRequest)
	_, _ = fmt.Fprintf(w, `{"error":%q,"error_description":%q}`, code, description)
}

// Browse is a user who agrees at once. It returns the page at which they end up or, without follow, its address.
func Browse(tb testing.TB, address string, follow bool) string {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	if !follow {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	request, err := http.NewRequestWithContext(tb.Context(), http.MethodGet, address, nil)
	var response *http.Response
	if err == nil {
		response, err = client.Do(request)
	}
	if err != nil {
		tb.Errorf("browsing: %v", err)
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	if !follow {
		return response.Header.Get("Location")
	}
	page, _ := io.ReadAll(response.Body)
	return string(page)
}
