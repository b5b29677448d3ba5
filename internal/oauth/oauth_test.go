package oauth

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/oauth/oauthtest"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/secret"
)

type fixture struct {
	*testing.T
	issuer  *oauthtest.Issuer
	secrets *secret.Store
	server  Server
}

func newFixture(t *testing.T) *fixture {
	issuer := oauthtest.New(t, http.NotFoundHandler())
	return &fixture{t, issuer, secret.Open(paths.Under(t.TempDir())), Server{Name: "docs", URL: issuer.Resource}}
}

func (f *fixture) login(scopes ...string) error {
	var browser sync.WaitGroup
	defer browser.Wait()
	return Login(f.Context(), f.secrets, f.server, Prompt{Scopes: scopes, Open: func(address string) {
		browser.Go(func() { oauthtest.Browse(f, address, true) })
	}})
}

func (f *fixture) mustLogin(scopes ...string) (*Source, string) {
	f.Helper()
	if err := f.login(scopes...); err != nil {
		f.Fatal(err)
	}
	source := NewSource(f.secrets, f.server)
	token, err := source.Token(f.Context())
	if err != nil || !slices.Contains(f.issuer.With(nil).Issued, token) {
		f.Fatalf("the token is %q, %v", token, err)
	}
	return source, token
}

func TestScopes(t *testing.T) {
	f := newFixture(t)
	wantScope := func(want string, extra ...string) {
		t.Helper()
		if f.mustLogin(extra...); f.issuer.With(nil).Scope != want {
			t.Errorf("asked for %q; want %q", f.issuer.With(nil).Scope, want)
		}
	}
	wantScope("read")
	wantScope("read write", "write")
	wantScope("admin read write", "admin")
	f.issuer.With(func(s *oauthtest.State) { s.Quiet = true })
	wantScope("all")
	f.server.OAuth.Scopes = []string{"mine"}
	wantScope("mine")
}

func TestALoginThatFailsItsChecksStoresNothing(t *testing.T) {
	for want, change := range map[string]func(*oauthtest.State){
		"for someone else":   func(s *oauthtest.State) { s.ClaimedResource += "-other" },
		"cannot be trusted":  func(s *oauthtest.State) { s.Metadata.Issuer += "-other" },
		"PKCE":               func(s *oauthtest.State) { s.Metadata.CodeChallengeMethodsSupported = []string{"plain"} },
		"issuer mismatch":    func(s *oauthtest.State) { s.ClaimedIssuer += "-other" },
		"has none":           func(s *oauthtest.State) { s.ClaimedIssuer = "" },
		"not an HTTPS":       func(s *oauthtest.State) { s.Metadata.AuthorizationEndpoint = "file:///login" },
		"set oauth.clientId": func(s *oauthtest.State) { s.Metadata.RegistrationEndpoint = "" },
		"503":                func(s *oauthtest.State) { s.Down = true },
	} {
		f := newFixture(t)
		f.issuer.With(change)
		err := f.login()
		if stored, _ := f.secrets.Logins().List(); err == nil || !strings.Contains(err.Error(), want) || len(stored) > 0 {
			t.Errorf("got %v, and %d logins; want %q", err, len(stored), want)
		}
	}
}

func TestAddressesThatALoginMayUse(t *testing.T) {
	distant := discovery{server: &url.URL{Scheme: "https", Host: "mcp.example"}}
	for address, want := range map[string]bool{"https://id.example": true, "http://id.example": false, "https://localhost": false, "http://127.0.0.1": false} {
		if _, err := distant.allowed(address); (err == nil) != want {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestPastedAddressAndStrayCallbacks(t *testing.T) {
	f, pasted, strays := newFixture(t), make(chan string, 2), 0
	err := Login(t.Context(), f.secrets, f.server, Prompt{Pasted: pasted, Stray: func() { strays++ }, Open: func(address string) {
		end := oauthtest.Browse(t, address, false)
		stray := strings.Replace(end, "state=", "state=x", 1)
		if page := oauthtest.Browse(t, stray, true); !strings.Contains(page, "does not belong") {
			t.Errorf("a stray callback got %q", page)
		}
		pasted <- stray
		pasted <- " " + end + "\r"
	}})
	if err != nil || strays != 1 {
		t.Errorf("got %v after %d strays", err, strays)
	}
}

func TestAllInstancesShareOneRefresh(t *testing.T) {
	f := newFixture(t)
	f.server.OAuth = config.OAuth{ClientID: oauthtest.ClientID, ClientSecret: oauthtest.ClientSecret}
	_, old := f.mustLogin()
	var instances sync.WaitGroup
	for range 16 {
		instances.Go(func() {
			if token, err := NewSource(f.secrets, f.server).Replace(t.Context(), old); err != nil || token == old {
				t.Errorf("got %q, %v", token, err)
			}
		})
	}
	instances.Wait()
	state := f.issuer.With(nil)
	stored, _ := f.secrets.Logins().Get(f.server.key())
	if state.Refreshes != 1 || !strings.Contains(stored, state.Issued[3]) || strings.Contains(stored, oauthtest.ClientSecret) {
		t.Errorf("%d refreshes left %s", state.Refreshes, stored)
	}
}

func TestRefreshAheadOfExpiry(t *testing.T) {
	f := newFixture(t)
	source, old := f.mustLogin()
	source.login.grant.Token.ExpiresAt = time.Now().Add(20 * time.Second)
	f.issuer.With(func(s *oauthtest.State) { s.Down = true })
	if token, err := source.Token(t.Context()); token != old {
		t.Errorf("a token that still works gave way to %q, %v", token, err)
	}
	if _, err := source.Replace(t.Context(), old); err == nil || errors.Is(err, ErrLogin) {
		t.Errorf("an outage gave %v", err)
	}
	f.issuer.With(func(s *oauthtest.State) { s.Down = false })
	source.login.retryAt = time.Time{}
	if token, err := source.Token(t.Context()); token == old || err != nil {
		t.Errorf("got %q, %v", token, err)
	}
}

func TestARevokedLoginAsksForANewOne(t *testing.T) {
	f := newFixture(t)
	source, old := f.mustLogin()
	f.issuer.Revoke()
	if _, err := source.Replace(t.Context(), old); !errors.Is(err, ErrLogin) || strings.Contains(err.Error(), f.issuer.With(nil).Issued[1]) {
		t.Errorf("got %v", err)
	}
	_, fresh := f.mustLogin()
	if token, err := source.Token(t.Context()); token != fresh {
		t.Errorf("after a new login: %q, %v", token, err)
	}
}

func TestALoginServesOneEntryUntilLogout(t *testing.T) {
	f := newFixture(t)
	source, _ := f.mustLogin()
	for _, other := range []Server{{Name: "docs", URL: f.server.URL + "/other"}, {Name: "other", URL: f.server.URL}} {
		if token, err := NewSource(f.secrets, other).Token(t.Context()); token != "" || err != nil {
			t.Errorf("%+v got %q, %v", other, token, err)
		}
	}
	if found, err := Logout(f.secrets, Server{Name: "docs"}); !found || err != nil {
		t.Fatalf("Logout: %v, %v", found, err)
	}
	source.login.refresh(t.Context(), f.server) // as if it had been under way
	if token, err := source.Token(t.Context()); token != "" || err != nil {
		t.Errorf("after logout: %q, %v", token, err)
	}
}
