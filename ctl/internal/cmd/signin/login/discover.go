package login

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
	"golang.org/x/net/publicsuffix"

	"github.com/mcpmux/mcpmux/internal/oauth"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

var errNoDocument = errors.New("no metadata")

// discovery finds a server's authorization server, and checks what each of the two says of itself.
type discovery struct {
	web    http.RoundTripper
	server *url.URL
	// expected is the issuer that the entry names, if it does.
	expected string
}

// resourceMetadata is what a server says of itself (RFC 9728).
type resourceMetadata struct {
	Resource             resources `json:"resource"`
	AuthorizationServers []string  `json:"authorization_servers"`
	ScopesSupported      []string  `json:"scopes_supported"`
}

// resources is one URL by the RFC, and a list of them from GitLab.
type resources []string

func (r *resources) UnmarshalJSON(text []byte) error {
	if text[0] == '[' {
		return json.Unmarshal(text, (*[]string)(r))
	}
	*r = resources{""}
	return json.Unmarshal(text, &(*r)[0])
}

// discover returns the authority, and the scopes that the server suggests.
func (d discovery) discover(ctx context.Context, headers map[string]string) (oauth.Authority, []string, error) {
	challenge, err := d.challenge(ctx, headers)
	if err != nil {
		return oauth.Authority{}, nil, fmt.Errorf("cannot reach %s: %w", d.server.Host, webclient.Cause(err))
	}
	resource, err := d.resource(ctx, challenge.ResourceMetadata)
	if err != nil {
		return oauth.Authority{}, nil, err
	}
	found, err := d.issuer(ctx, resource.AuthorizationServers[max(0, slices.Index(resource.AuthorizationServers, d.expected))])
	if err != nil {
		return oauth.Authority{}, nil, err
	}
	found.Resource = resource.Resource[0]
	if len(challenge.Scopes) > 0 {
		return found, challenge.Scopes, nil
	}
	return found, resource.ScopesSupported, nil
}

// challenge asks without a token: by POST, and then by GET for a server on the SSE transport.
func (d discovery) challenge(ctx context.Context, headers map[string]string) (oauth.Challenge, error) {
	client := oauth.Client(d.web)
	for _, attempt := range []struct{ method, body string }{{http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"ping"}`}, {http.MethodGet, ""}} {
		request, err := http.NewRequestWithContext(ctx, attempt.method, d.server.String(), strings.NewReader(attempt.body))
		if err != nil {
			return oauth.Challenge{}, err
		}
		for name, value := range headers {
			request.Header.Set(name, strings.TrimSpace(value))
		}
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, text/event-stream")
		response, err := client.Do(request)
		if err != nil && attempt.method == http.MethodPost {
			return oauth.Challenge{}, err
		} else if err != nil {
			break
		}
		_ = response.Body.Close()
		if response.StatusCode == http.StatusUnauthorized {
			return oauth.ParseChallenge(response.Header), nil
		}
	}
	return oauth.Challenge{}, nil
}

func (d discovery) resource(ctx context.Context, advertised string) (resourceMetadata, error) {
	const wellKnown = "/.well-known/oauth-protected-resource"
	origin, path := originAndPath(d.server)
	addresses := []string{origin + wellKnown + path, origin + wellKnown}
	if advertised != "" {
		addresses = []string{advertised}
	}
	found, err := firstDocument[resourceMetadata](ctx, d, addresses)
	if errors.Is(err, errNoDocument) && advertised == "" {
		// Under revision 2025-03-26 a server is its own authorization server.
		return resourceMetadata{Resource: resources{origin + path}, AuthorizationServers: []string{origin}}, nil
	} else if err != nil {
		return found, fmt.Errorf("reading the server's OAuth metadata: %w", err)
	}
	named := slices.IndexFunc(found.Resource, func(resource string) bool { return covers(resource, d.server) })
	if named < 0 {
		return found, fmt.Errorf("the server's OAuth metadata is for the resource %q, not for this server, so a token would be for someone else", strings.Join(found.Resource, " "))
	}
	found.Resource = found.Resource[named:]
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

func (d discovery) issuer(ctx context.Context, issuer string) (oauth.Authority, error) {
	const plain, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	address, err := d.allowed(issuer)
	if err != nil {
		return oauth.Authority{}, err
	}
	origin, path := originAndPath(address)
	found, err := firstDocument[oauth.Authority](ctx, d, []string{origin + plain + path, origin + openID + path, origin + path + openID})
	switch {
	case errors.Is(err, errNoDocument):
		return found, fmt.Errorf("%s offers no OAuth login (%w); if the server takes a key, put that in the entry's headers", address.Host, err)
	case err != nil:
		return found, fmt.Errorf("reading the metadata of the authorization server: %w", err)
	}
	for _, endpoint := range []string{found.AuthorizationEndpoint, found.TokenEndpoint, cmp.Or(found.RegistrationEndpoint, issuer)} {
		if _, err := d.allowed(endpoint); err != nil {
			return found, err
		}
	}
	return found, d.checkIssuer(issuer, found)
}

// checkIssuer refuses metadata that departs from the spec, unless the entry vouches for its issuer by name.
func (d discovery) checkIssuer(asked string, found oauth.Authority) error {
	same := func(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }
	methods, renamed := found.CodeChallengeMethodsSupported, !same(found.Issuer, asked)
	setting := fmt.Sprintf(`set "oauth": {"issuer": %q} in the entry`, found.Issuer)
	switch {
	case len(methods) > 0 && !slices.Contains(methods, "S256"):
		return fmt.Errorf("the authorization server %q does not offer PKCE with S256, which a safe login needs", asked)
	case renamed && !sameSite(found.Issuer, found.TokenEndpoint):
		// Anyone can put another's name in metadata, to be sent a code that was meant for that other.
		return fmt.Errorf("the authorization server %q calls itself %q and takes codes at %q, so its metadata cannot be trusted", asked, found.Issuer, found.TokenEndpoint)
	case d.expected != "" && !same(found.Issuer, d.expected):
		return fmt.Errorf("oauth.issuer is %q, but the server's authorization server calls itself %q", d.expected, found.Issuer)
	case d.expected != "":
		return nil
	case renamed:
		return fmt.Errorf("the authorization server %q calls itself %q, so its metadata cannot be trusted; if you expect that issuer, %s", asked, found.Issuer, setting)
	case len(methods) == 0:
		return fmt.Errorf("the authorization server %q does not say that it checks PKCE, which a safe login needs; if you know that it does, as Entra ID and Cognito do, %s", asked, setting)
	}
	return nil
}

// sameSite reports whether two addresses lie under one registered domain.
func sameSite(a, b string) bool {
	site := func(address string) string {
		parsed, err := url.Parse(address)
		if err != nil {
			return ""
		}
		host := strings.ToLower(parsed.Hostname())
		domain, _ := publicsuffix.EffectiveTLDPlusOne(host)
		return cmp.Or(domain, host)
	}
	return site(a) == site(b)
}

// allowed keeps a login on HTTPS, and keeps a distant server from aiming it at this machine.
func (d discovery) allowed(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil || !webclient.Confidential(parsed) || webclient.Loopback(parsed) && !webclient.Loopback(d.server) {
		return nil, fmt.Errorf("the login would use %q, which is not an HTTPS address of another machine", address)
	}
	return parsed, nil
}

// firstDocument returns the first of the addresses that holds JSON. One that is down is a fault, not an absence.
func firstDocument[T any](ctx context.Context, d discovery, addresses []string) (T, error) {
	const longest, mostRedirects = 1 << 20, 5
	var none T
	client := &http.Client{Transport: d.web, Timeout: oauth.RequestTimeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > mostRedirects {
			return http.ErrUseLastResponse
		}
		_, err := d.allowed(next.URL.String())
		return err
	}}
	for _, address := range slices.Compact(addresses) {
		if _, err := d.allowed(address); err != nil {
			return none, err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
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
