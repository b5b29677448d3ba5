package login

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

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
	return &fixture{t, issuer, secret.Open(paths.Under(t.TempDir())), oauth.Server{Name: "docs", URL: issuer.Resource}}
}

func (f *fixture) login(scopes ...string) error {
	var browser sync.WaitGroup
	defer browser.Wait()
	return Login(f.Context(), f.secrets, f.server, Prompt{Scopes: scopes, Open: func(address string) {
		browser.Go(func() { oauthtest.Browse(f, address, true) })
	}})
}

func (f *fixture) mustLogin(scopes ...string) oauth.Token {
	f.Helper()
	if err := f.login(scopes...); err != nil {
		f.Fatal(err)
	}
	stored, _ := f.secrets.Logins().Get(f.server.Key())
	g, err := oauth.DecodeGrant(stored)
	if err != nil || !slices.Contains(f.issuer.With(nil).Issued, g.Token.AccessToken) || strings.Contains(stored, oauthtest.ClientSecret) {
		f.Fatalf("the store holds %q, %v", stored, err)
	}
	return g.Token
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
	f.issuer.With(func(s *oauthtest.State) { s.NoScopes = true })
	wantScope("")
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

func TestAResourceThatIsAListIsAccepted(t *testing.T) {
	f := newFixture(t)
	f.issuer.With(func(s *oauthtest.State) { s.ResourceList = true })
	f.mustLogin()
}

func TestAClientThatIsRegisteredForLocalhost(t *testing.T) {
	f := newFixture(t)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := free.Addr().(*net.TCPAddr).Port
	_ = free.Close()
	f.issuer.With(func(s *oauthtest.State) { s.Redirect = fmt.Sprintf("http://localhost:%d/callback", port) })
	f.server.OAuth = config.OAuth{ClientID: oauthtest.ClientID, ClientSecret: oauthtest.ClientSecret, CallbackHost: "localhost", CallbackPort: port}
	f.mustLogin()
}

func TestMetadataThatDepartsFromTheSpecNeedsItsIssuerNamed(t *testing.T) {
	for name, change := range map[string]func(*oauthtest.State){
		"the issuer drops the path, as Atlassian's": func(s *oauthtest.State) {
			s.Metadata.Issuer = strings.TrimSuffix(s.Metadata.Issuer, "/realm")
			s.ClaimedIssuer = s.Metadata.Issuer
		},
		"PKCE is not listed, as by Entra ID": func(s *oauthtest.State) { s.Metadata.CodeChallengeMethodsSupported = nil },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			issuer := f.issuer.With(change).Metadata.Issuer
			if err := f.login(); !strings.Contains(fmt.Sprint(err), `"oauth": {"issuer": "`+issuer+`"}`) {
				t.Errorf("by default: %v", err)
			}
			f.server.OAuth.Issuer = issuer + "/other"
			if err := f.login(); !strings.Contains(fmt.Sprint(err), "oauth.issuer is") {
				t.Errorf("with another issuer: %v", err)
			}
			f.server.OAuth.Issuer = issuer
			f.mustLogin()
		})
	}
}

func TestANamedIssuerDoesNotExcuseEverything(t *testing.T) {
	const issuer = "https://cf.mcp.vendor.example"
	for _, c := range []struct {
		tokenEndpoint, method string
		want                  bool
	}{
		{"https://id.vendor.example/token", "S256", true},
		{"https://id.vendor.example/token", "plain", false},
		{"https://id.other.example/token", "S256", false},
	} {
		var found oauth.Authority
		found.Issuer, found.TokenEndpoint, found.CodeChallengeMethodsSupported = issuer, c.tokenEndpoint, []string{c.method}
		if err := (discovery{expected: issuer}).checkIssuer("https://mcp.vendor.example", found); (err == nil) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func (f *fixture) logout(server oauth.Server) (warning string) {
	f.Helper()
	found, err := Logout(f.Context(), f.secrets, server, func(why error) { warning = why.Error() })
	if left, _ := f.secrets.Logins().List(); !found || err != nil || len(left) > 0 {
		f.Fatalf("Logout gave %v, %v, and left %q", found, err, left)
	}
	return warning
}

func TestLogoutRevokesBothTokens(t *testing.T) {
	for _, method := range []string{"none", "client_secret_post", "client_secret_basic"} {
		f := newFixture(t)
		f.issuer.With(func(s *oauthtest.State) { s.Metadata.TokenEndpointAuthMethodsSupported = []string{method} })
		entry := oauth.Server{Name: "docs"} // as when the entry is gone
		if method != "none" {
			f.server.OAuth = config.OAuth{ClientID: oauthtest.ClientID, ClientSecret: oauthtest.ClientSecret}
			entry = f.server
		}
		token := f.mustLogin()
		warning := f.logout(entry)
		if revoked := f.issuer.With(nil).Revoked; warning != "" || !slices.Equal(revoked, []string{token.RefreshToken, token.AccessToken}) {
			t.Errorf("%s: revoked %q, with the warning %q", method, revoked, warning)
		}
	}
}

func TestLogoutForgetsWhatItCannotRevoke(t *testing.T) {
	for want, endpoint := range map[string]func(string) string{
		"503":           func(usual string) string { return usual },
		"offers no way": func(string) string { return "" },
		"not an HTTPS":  func(string) string { return "file:///revoke" },
	} {
		f := newFixture(t)
		f.issuer.With(func(s *oauthtest.State) { s.Metadata.RevocationEndpoint = endpoint(s.Metadata.RevocationEndpoint) })
		f.mustLogin()
		f.issuer.With(func(s *oauthtest.State) { s.Down = true })
		if warning := f.logout(f.server); !strings.Contains(warning, want) {
			t.Errorf("the warning is %q; want %q", warning, want)
		}
	}
}
