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
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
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
	Metadata oauthex.AuthServerMeta
	// ClaimedResource is what the resource's metadata says, and ClaimedIssuer what the redirect does.
	ClaimedResource, ClaimedIssuer string
	// ResourceList makes the resource's metadata give a list for the resource, as GitLab's does.
	ResourceList bool
	// NoScopes makes the resource suggest none.
	NoScopes bool
	// Redirect, if set, is the only one that the configured client may use.
	Redirect string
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
	// Revoked holds the tokens that a client has revoked.
	Revoked []string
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
	i.state = State{ClaimedResource: i.Resource, ClaimedIssuer: i.URL, Lifetime: 3600, Metadata: oauthex.AuthServerMeta{
		Issuer: i.URL, AuthorizationEndpoint: i.URL + "/authorize?realm=test", TokenEndpoint: i.URL + "/token", RegistrationEndpoint: i.URL + "/register",
		RevocationEndpoint:            i.URL + "/revoke",
		CodeChallengeMethodsSupported: []string{"S256"}, AuthorizationResponseIssParameterSupported: true,
	}}
	i.handle(issuer, "GET /realm/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) { _ = json.MarshalWrite(w, i.state.Metadata) })
	i.handle(issuer, "POST /realm/register", i.register)
	i.handle(issuer, "GET /realm/authorize", i.authorize)
	i.handle(issuer, "POST /realm/token", i.token)
	i.handle(issuer, "POST /realm/revoke", i.revoke)
	i.handle(resource, "GET /.well-known/oauth-protected-resource", func(w http.ResponseWriter, _ *http.Request) {
		named, scopes := strconv.Quote(i.state.ClaimedResource), `"all"`
		if i.state.ResourceList {
			named = `["https://other.invalid",` + named + "]"
		}
		if i.state.NoScopes {
			scopes = ""
		}
		_, _ = fmt.Fprintf(w, `{"resource":%s,"authorization_servers":[%q],"scopes_supported":[%s]}`, named, i.URL, scopes)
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

// register refuses a member that it does not know, as Keycloak does, and an empty scope, as Spring does.
func (i *Issuer) register(w http.ResponseWriter, r *http.Request) {
	var client struct {
		Redirects  []string `json:"redirect_uris"`
		Name       string   `json:"client_name"`
		Type       string   `json:"application_type"`
		AuthMethod string   `json:"token_endpoint_auth_method"`
		Grants     []string `json:"grant_types"`
		Responses  []string `json:"response_types"`
		Scope      *string  `json:"scope"`
	}
	if json.UnmarshalRead(r.Body, &client, json.RejectUnknownMembers(true)) != nil || len(client.Redirects) != 1 || client.Scope != nil && *client.Scope == "" {
		refuse(w, "invalid_client_metadata", "")
		return
	}
	id := rand.Text()
	i.clients[id] = client.Redirects[0]
	_, _ = fmt.Fprintf(w, `{"client_id":%q}`, id)
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	client, redirect := query.Get("client_id"), query.Get("redirect_uri")
	known := client == ClientID && (i.state.Redirect == "" || i.state.Redirect == redirect) || i.clients[client] == redirect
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
	if !valid || !i.knowsClient(r) || r.FormValue("resource") != i.Resource {
		refuse(w, "invalid_grant", "not "+r.FormValue("refresh_token"))
		return
	}
	access, refresh := i.issue()
	_, _ = fmt.Fprintf(w, `{"access_token":%q,"refresh_token":%q,"token_type":"bearer","expires_in":%d}`, access, refresh, i.state.Lifetime)
}

func (i *Issuer) issue() (access, refresh string) {
	access, refresh = rand.Text(), rand.Text()
	i.access[access], i.refreshTokens[refresh] = true, true
	i.state.Issued = append(i.state.Issued, access, refresh)
	return access, refresh
}

// knowsClient takes a secret only in the way that the metadata offers.
func (i *Issuer) knowsClient(r *http.Request) bool {
	client, secret := r.FormValue("client_id"), r.FormValue("client_secret")
	if slices.Contains(i.state.Metadata.TokenEndpointAuthMethodsSupported, "client_secret_basic") {
		client, secret, _ = r.BasicAuth()
	}
	return i.clients[client] != "" || client == ClientID && secret == ClientSecret
}

func (i *Issuer) revoke(w http.ResponseWriter, r *http.Request) {
	switch token := r.FormValue("token"); {
	case i.state.Down:
		w.WriteHeader(http.StatusServiceUnavailable)
	case !i.knowsClient(r):
		refuse(w, "invalid_client", "")
	default:
		delete(i.access, token)
		delete(i.refreshTokens, token)
		i.state.Revoked = append(i.state.Revoked, token)
	}
}

// StoredLogin issues tokens to the configured client, and returns them as mcpmux 0.1.0 stored a login.
func (i *Issuer) StoredLogin() (stored, access string) {
	var refresh string
	i.With(func(*State) { access, refresh = i.issue() })
	return fmt.Sprintf(`{"authority":{"issuer":%[1]q,"authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token",`+
		`"response_types_supported":[],"revocation_endpoint":"%[1]s/revoke","resource":%[2]q,"authorization_servers":[%[1]q]},"clientId":%[3]q,"scopes":["read"],`+
		`"token":{"issuer":%[1]q,"access_token":%[4]q,"token_type":"bearer","refresh_token":%[5]q,"expires_in":3600,"expires_at":%[6]q}}`,
		i.URL, i.Resource, ClientID, access, refresh, time.Now().Add(time.Hour).Format(time.RFC3339Nano)), access
}

func refuse(w http.ResponseWriter, code, description string) {
	w.WriteHeader(http.StatusBadRequest)
	_, _ = fmt.Fprintf(w, `{"error":%q,"error_description":%q}`, code, description)
}

// Browse is a user who agrees at once. It returns the page at which they end up or, without follow, its address.
func Browse(tb testing.TB, address string, follow bool) string {
	cookies, _ := cookiejar.New(nil)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Jar: cookies}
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
