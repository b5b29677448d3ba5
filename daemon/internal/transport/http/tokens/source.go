// Package tokens keeps the logins that mcpctl stored fresh. Sending a token is left to the link.
package tokens

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/oauth2"

	"github.com/mcpmux/mcpmux/internal/oauth"
	"github.com/mcpmux/mcpmux/internal/secret"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

// ErrLogin marks a fault that only a new login ends.
var ErrLogin = errors.New("a login is needed")

// Source gives one link its access tokens.
type Source struct {
	server oauth.Server
	login  *login
	// revision is the store's when this Source last read it. It is guarded by login.turn.
	revision string
}

// login is shared by all the instances of an entry, since a refresh token may be single-use.
type login struct {
	store *secret.Store
	key   string

	turn  chan struct{} // a lock that a cancelled call can stop waiting for
	grant *oauth.Grant  // nil if there is none
	// stored is the text last seen in the store. If unsaved, grant is newer.
	stored  string
	unsaved bool
	// fault stands in for a refresh until retryAt, so that waiting calls share one attempt.
	fault   error
	retryAt time.Time
}

type loginKey struct {
	store *secret.Store
	key   string
}

var logins sync.Map // loginKey to *login

// NewSource returns the tokens of a server. It reads nothing yet.
func NewSource(secrets *secret.Store, server oauth.Server) *Source {
	key := server.Key()
	shared, _ := logins.LoadOrStore(loginKey{secrets, key}, &login{store: secrets.Logins(), key: key, turn: make(chan struct{}, 1)})
	return &Source{server: server, login: shared.(*login)}
}

// Token returns an access token, or "" if the user has not logged in.
func (s *Source) Token(ctx context.Context) (string, error) {
	return s.token(ctx, false, "")
}

// Replace returns another token than the one that the server refused, or ErrLogin.
func (s *Source) Replace(ctx context.Context, refused string) (string, error) {
	token, err := s.token(ctx, true, refused)
	if err == nil && token == "" {
		err = ErrLogin
	}
	return token, err
}

func (s *Source) token(ctx context.Context, replace bool, refused string) (string, error) {
	l := s.login
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if revision := l.store.Revision(); revision != s.revision || replace || l.grant != nil && expiring(l.grant.Token) {
		if err := l.load(); err != nil {
			return "", fmt.Errorf("%w: reading the last one: %w", ErrLogin, err)
		}
		s.revision = revision
	}
	if l.grant == nil {
		return "", nil
	}
	current := l.grant.Token
	wasRefused := replace && current.AccessToken == refused
	if !wasRefused && !expiring(current) {
		return current.AccessToken, nil
	}
	if time.Now().After(l.retryAt) {
		// A refresh that is cut short may spend the refresh token and lose the new one.
		l.refresh(context.WithoutCancel(ctx), s.server)
	}
	switch {
	case l.fault == nil:
		return l.grant.Token.AccessToken, nil
	case !wasRefused && time.Now().Before(current.ExpiresAt):
		return current.AccessToken, nil
	default:
		return "", l.fault
	}
}

// expiring leaves a margin for the trip to the server, within half of a short token's life.
func expiring(token oauth.Token) bool {
	margin := min(30*time.Second, time.Duration(token.ExpiresIn)*time.Second/2)
	return !token.ExpiresAt.IsZero() && time.Until(token.ExpiresAt) <= margin
}

// load takes up what a login or a logout has changed in the store.
func (l *login) load() error {
	stored, err := l.store.Get(l.key)
	switch {
	case errors.Is(err, secret.ErrNotFound):
		l.grant, l.stored, l.unsaved = nil, "", false
	case err != nil && l.grant == nil:
		return err
	case err != nil: // A keyring that has been locked since takes nothing from us.
	case stored != l.stored:
		next, err := oauth.DecodeGrant(stored)
		if err != nil {
			return err
		}
		l.grant, l.stored, l.unsaved, l.fault, l.retryAt = next, stored, false, nil, time.Time{}
	case l.unsaved:
		l.save()
	}
	return nil
}

// save never undoes a login or a logout. If the store fails, the tokens live
// on in memory, and the next load tries again.
func (l *login) save() {
	encoded, err := l.grant.Encode()
	swapped := false
	if err == nil {
		swapped, _ = l.store.Swap(l.key, l.stored, encoded)
	}
	if l.unsaved = !swapped; swapped {
		l.stored = encoded
	}
}

func (l *login) refresh(ctx context.Context, server oauth.Server) {
	if l.fault = refresh(ctx, l.grant, server); l.fault != nil {
		l.retryAt = time.Now().Add(time.Second)
		return
	}
	l.save()
}

func refresh(ctx context.Context, g *oauth.Grant, server oauth.Server) error {
	if g.Token.RefreshToken == "" {
		return fmt.Errorf("%w: the last one has expired", ErrLogin)
	}
	web, err := webclient.Transport(server.Env)
	if err != nil {
		return err
	}
	defer web.CloseIdleConnections()
	err = g.RequestToken(ctx, web, server, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Token.RefreshToken}})
	if err == nil {
		return nil
	}
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	if refused && !slices.Contains([]string{"", "server_error", "temporarily_unavailable"}, refusal.ErrorCode) {
		return fmt.Errorf("%w: %s did not renew the last one (%s)", ErrLogin, g.Authority.Issuer, g.Explain(err, server))
	}
	return fmt.Errorf("renewing the login at %s: %s", g.Authority.Issuer, g.Explain(err, server))
}
