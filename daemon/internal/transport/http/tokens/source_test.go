package tokens

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/e2e/servers/oauthtest"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/oauth"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/secret"
)

type fixture struct {
	*testing.T
	issuer  *oauthtest.Issuer
	secrets *secret.Store
	server  oauth.Server
}

func newFixture(t *testing.T) *fixture {
	issuer := oauthtest.New(t, http.NotFoundHandler())
	return &fixture{t, issuer, secret.Open(paths.Under(t.TempDir())), oauth.Server{Name: "docs", URL: issuer.Resource, OAuth: config.OAuth{ClientID: oauthtest.ClientID, ClientSecret: oauthtest.ClientSecret}}}
}

func (f *fixture) mustLogin() (*Source, string) {
	f.Helper()
	stored, issued := f.issuer.StoredLogin()
	if err := f.secrets.Logins().Set(f.server.Key(), stored); err != nil {
		f.Fatal(err)
	}
	source := NewSource(f.secrets, f.server)
	if token, err := source.Token(f.Context()); token != issued {
		f.Fatalf("the token is %q, %v", token, err)
	}
	return source, issued
}

func TestAllInstancesShareOneRefresh(t *testing.T) {
	f := newFixture(t)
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
	stored, _ := f.secrets.Logins().Get(f.server.Key())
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
	for _, other := range []oauth.Server{{Name: "docs", URL: f.server.URL + "/other"}, {Name: "other", URL: f.server.URL}} {
		if token, err := NewSource(f.secrets, other).Token(t.Context()); token != "" || err != nil {
			t.Errorf("%+v got %q, %v", other, token, err)
		}
	}
	if err := f.secrets.Logins().Delete(f.server.Key()); err != nil {
		t.Fatal(err)
	}
	source.login.refresh(t.Context(), f.server) // as if it had been under way
	if token, err := source.Token(t.Context()); token != "" || err != nil {
		t.Errorf("after logout: %q, %v", token, err)
	}
}
