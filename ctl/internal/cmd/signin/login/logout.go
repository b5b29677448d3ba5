package login

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpmux/mcpmux/internal/oauth"
	"github.com/mcpmux/mcpmux/internal/secret"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

// Logout forgets a server's login and revokes its tokens, and reports whether there was one. Without
// a URL it does so for every login under that name. stillValid is told why a login could not be revoked.
func Logout(ctx context.Context, secrets *secret.Store, server oauth.Server, stillValid func(error)) (bool, error) {
	logins := secrets.Logins()
	keys, err := logins.List()
	found := false
	for _, key := range keys {
		if key != server.Key() && (server.URL != "" || key[:max(0, strings.LastIndexByte(key, '@'))] != server.Name) {
			continue
		}
		// It is forgotten first, so that neither a slow issuer nor a refresh keeps it in use.
		stored, unrevoked := logins.Get(key)
		found, err = true, errors.Join(err, logins.Delete(key))
		if unrevoked == nil {
			unrevoked = revoke(ctx, stored, server)
		}
		if unrevoked != nil {
			stillValid(unrevoked)
		}
	}
	return found, err
}

// revoke follows RFC 7009. It names both tokens, since an issuer need not end the one with the other.
func revoke(ctx context.Context, stored string, server oauth.Server) error {
	g, err := oauth.DecodeGrant(stored)
	if err != nil {
		return err
	}
	if g.Authority.RevocationEndpoint == "" {
		return fmt.Errorf("%s offers no way to revoke them", g.Authority.Issuer)
	}
	resource, err := url.Parse(g.Authority.Resource)
	if err != nil {
		return err
	}
	if _, err := (discovery{server: resource}).allowed(g.Authority.RevocationEndpoint); err != nil {
		return err
	}
	web, err := webclient.Transport(server.Env)
	if err != nil {
		return err
	}
	defer web.CloseIdleConnections()
	if g.Token.RefreshToken == "" {
		err = revokeToken(ctx, web, g, server, "access_token", g.Token.AccessToken)
	} else if err = revokeToken(ctx, web, g, server, "refresh_token", g.Token.RefreshToken); err == nil {
		_ = revokeToken(ctx, web, g, server, "access_token", g.Token.AccessToken) // Many cannot revoke these, which soon expire.
	}
	if err != nil {
		return fmt.Errorf("asking %s to revoke them: %s", g.Authority.Issuer, g.Explain(err, server))
	}
	return nil
}

func revokeToken(ctx context.Context, web http.RoundTripper, g *oauth.Grant, server oauth.Server, kind, token string) error {
	form := url.Values{"token": {token}, "token_type_hint": {kind}}
	clientSecret, basic := g.Credentials(server)
	if !basic {
		form.Set("client_id", g.ClientID)
	}
	if !basic && clientSecret != "" {
		form.Set("client_secret", clientSecret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.Authority.RevocationEndpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if basic {
		request.SetBasicAuth(url.QueryEscape(g.ClientID), url.QueryEscape(clientSecret))
	}
	response, err := oauth.Client(web).Do(request)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode/100 != 2 {
		return errors.New(webclient.Status(response.StatusCode))
	}
	return nil
}
