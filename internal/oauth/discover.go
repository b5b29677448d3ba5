package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/mcpmux/mcpmux/internal/webclient"
)

var errNoDocument = errors.New("no metadata")

// discovery finds a server's authorization server, and checks what each of the two says of itself.
type discovery struct {
	web    http.RoundTripper
	server *url.URL
}

// resourceMetadata is what a server says of itself (RFC 9728).
type resourceMetadata struct {
	Resource             string   `json:"resource"`
	AuthorizationServers []string `json:"authorization_servers"`
	ScopesSupported      []string `json:"scopes_supported"`
}

// discover returns the authority, and the scopes that the server suggests.
func (d discovery) discover(ctx context.Context, headers map[string]string) (authority, []string, error) {
	challenge, err := d.challenge(ctx, headers)
	if err != nil {
		return authority{}, nil, fmt.Errorf("cannot reach %s: %w", d.server.Host, webclient.Cause(err))
	}
	resource, err := d.resource(ctx, challenge.ResourceMetadata)
	if err != nil {
		return authority{}, nil, err
	}
	found, err := d.issuer(ctx, resource.AuthorizationServers[0])
	if err != nil {
		return authority{}, nil, err
	}
	found.Resource, found.AuthorizationServers = resource.Resource, []string{found.Issuer}
	if len(challenge.Scopes) > 0 {
		return found, challenge.Scopes, nil
	}
	return found, resource.ScopesSupported, nil
}

// challenge knocks without a token: by POST, and then by GET for a server on the SSE transport.
func (d discovery) challenge(ctx context.Context, headers map[string]string) (Challenge, error) {
	client := &http.Client{Transport: d.web, CheckRedirect: webclient.StayOnHost, Timeout: requestTimeout}
	for _, knock := range []struct{ method, body string }{{http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"ping"}`}, {http.MethodGet, ""}} {
		request, err := http.NewRequestWithContext(ctx, knock.method, d.server.String(), strings.NewReader(knock.body))
		if err != nil {
			return Challenge{}, err
		}
		for name, value := range headers {
			request.Header.Set(name, strings.TrimSpace(value))
		}
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, text/event-stream")
		response, err := client.Do(request)
		if err != nil && knock.method == http.MethodPost {
			return Challenge{}, err
		} else if err != nil {
			break
		}
		_ = response.Body.Close()
		if response.StatusCode == http.StatusUnauthorized {
			return ParseChallenge(response.Header), nil
		}
	}
	return Challenge{}, nil
}

func (d discovery) resource(ctx context.Context, advertised string) (resourceMetadata, error) {
	const wellKnown = "/.well-known/oauth-protected-resource"
	origin, path := originAndPath(d.server)
	layout := []string{origin + wellKnown + path, origin + wellKnown}
	if advertised != "" {
		layout = []string{advertised}
	}
	found, err := firstDocument[resourceMetadata](ctx, d, layout)
	if errors.Is(err, errNoDocument) && advertised == "" {
		// Under revision 2025-03-26 a server is its own authorization server.
		return resourceMetadata{Resource: origin + path, AuthorizationServers: []string{origin}}, nil
	} else if err != nil {
		return found, fmt.Errorf("reading the server's OAuth metadata: %w", err)
	}
	if !covers(found.Resource, d.server) {
		return found, fmt.Errorf("the server's OAuth metadata is for the resource %q, not for this server, so a token would be for someone else", found.Resource)
	}
	if len(found.AuthorizationServers) == 0 {
		return found, errors.New("the server's OAuth metadata names no authorization server")
	}
	return found, nil
}

// covers reports whether a resource is the server's URL, or a folder that holds it.
func covers(resource string, server *url.URL) bool {
	named, err := url.Parse(resource)
	if err != nil {
		return false
	}
	_, outer := originAndPath(named)
	_, inner := originAndPath(server)
	return named.Scheme == server.Scheme && webclient.SameHost(server, named) && strings.HasPrefix(inner+"/", outer+"/")
}

func (d discovery) issuer(ctx context.Context, issuer string) (authority, error) {
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	address, err := d.allowed(issuer)
	if err != nil {
		return authority{}, err
	}
	origin, path := originAndPath(address)
	found, err := firstDocument[authority](ctx, d, []string{origin + oauth + path, origin + openID + path, origin + path + openID})
	switch {
	case errors.Is(err, errNoDocument):
		return found, fmt.Errorf("%s offers no OAuth login (%w); if the server takes a key, put that in the entry's headers", address.Host, err)
	case err != nil:
		return found, fmt.Errorf("reading the metadata of the authorization server: %w", err)
	case strings.TrimSuffix(found.Issuer, "/") != strings.TrimSuffix(issuer, "/"):
		return found, fmt.Errorf("the authorization server %q calls itself %q, so its metadata cannot be trusted", issuer, found.Issuer)
	case !slices.Contains(found.CodeChallengeMethodsSupported, "S256"):
		return found, fmt.Errorf("the authorization server %q does not offer PKCE with S256, which a safe login needs", issuer)
	}
	for _, endpoint := range []string{found.AuthorizationEndpoint, found.TokenEndpoint, cmp.Or(found.RegistrationEndpoint, issuer)} {
		if _, err := d.allowed(endpoint); err != nil {
			return found, err
		}
	}
	return found, nil
}

// allowed keeps a login on HTTPS, and keeps a distant server from aiming it at this machine.
func (d discovery) allowed(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil || !webclient.Confidential(parsed) || webclient.Loopback(parsed) && !webclient.Loopback(d.server) {
		return nil, fmt.Errorf("the login would use %q, which is not an HTTPS address of another machine", address)
	}
	return parsed, nil
}

// firstDocument returns the first of the places that holds JSON. A place that is down is a fault, not an absence.
func firstDocument[T any](ctx context.Context, d discovery, layout []string) (T, error) {
	const longest, mostRedirects = 1 << 20, 5
	var none T
	client := &http.Client{Transport: d.web, Timeout: requestTimeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > mostRedirects {
			return http.ErrUseLastResponse
		}
		_, err := d.allowed(next.URL.String())
		return err
	}}
	for _, place := range slices.Compact(layout) {
		if _, err := d.allowed(place); err != nil {
			return none, err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, place, nil)
		if err != nil {
			return none, err
		}
		request.Header.Set("Accept", "application/json")
		response, err := client.Do(request)
		if err != nil {
			return none, fmt.Errorf("asking %s: %w", request.URL.Host, webclient.Cause(err))
		}
		var document T
		err = json.UnmarshalRead(io.LimitReader(response.Body, longest), &document)
		_ = response.Body.Close()
		if response.StatusCode == http.StatusOK && err == nil {
			return document, nil
		}
		if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
			return none, fmt.Errorf("%s answered %s", request.URL.Host, webclient.Status(response.StatusCode))
		}
	}
	return none, errNoDocument
}

func originAndPath(address *url.URL) (origin, path string) {
	return address.Scheme + "://" + address.Host, strings.TrimRight(address.EscapedPath(), "/")
}
