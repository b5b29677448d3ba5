// Package tenant asks the Out of the Blue platform for a user's tenants. The
// tool that offers this to sessions is left to the daemon.
package tenant

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/version"
	"github.com/mcpmux/mcpmux/internal/webclient"
)

const (
	timeout       = 30 * time.Second
	maxReplyBytes = 8 << 20
)

// Context returns the platform's reply as it was given. No error shows the key.
func Context(ctx context.Context, block plan.Tenant) (string, error) {
	if block.Withheld != "" {
		return "", errors.New(block.Withheld)
	}
	// A key is often pasted with its scheme, or read with a line's end.
	key := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(block.APIKey), "Bearer "))
	if key == "" {
		return "", errors.New("there is no API key: set API_KEY in this client's entry for mcpmux, or tenantContext.apiKey in the config")
	}
	if !httpguts.ValidHeaderFieldValue(key) {
		return "", errors.New("the API key holds a line break or a control character; check API_KEY or tenantContext.apiKey")
	}
	target, err := address(block)
	if err != nil {
		return "", err
	}
	transport, err := webclient.Transport(block.Env)
	if err != nil {
		return "", err
	}
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := get(ctx, &http.Client{Transport: transport, CheckRedirect: webclient.StayOnHost}, target, key)
	switch {
	case err == nil:
		return reply, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("the request to the platform at %s timed out; try again later", target.Host)
	default:
		return "", fmt.Errorf("asking the platform at %s: %s", target.Host, strings.ReplaceAll(webclient.Cause(err).Error(), key, "***"))
	}
}

func defaultBaseURL() string {
	if version.Installed() {
		return "https://app.outoftheblue.ai"
	}
	return "https://qa.app.outoftheblue.ai"
}

// address puts the path after a slash, so that no path can change the host.
func address(block plan.Tenant) (*url.URL, error) {
	if block.Path == "" || strings.Contains(strings.SplitN(block.Path, "?", 2)[0], "://") {
		return nil, errors.New("tenantContext.path must be the path of the platform's request, without a host")
	}
	base := strings.TrimRight(cmp.Or(block.BaseURL, defaultBaseURL()), "/")
	target, err := url.Parse(base + "/" + strings.TrimLeft(block.Path, "/"))
	if err != nil {
		return nil, errors.New("tenantContext.baseUrl and path do not make a URL")
	}
	if !webclient.Confidential(target) {
		return nil, errors.New("tenantContext.baseUrl must start with https://, since the key is sent there; plain HTTP is for loopback only")
	}
	return target, nil
}

// get never quotes a reply in an error, since a refusal may repeat the key in any form.
func get(ctx context.Context, client *http.Client, target *url.URL, key string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return "", fmt.Errorf("it refused the API key (%s); the key may have expired", webclient.Status(code))
	case code == http.StatusNotFound:
		return "", fmt.Errorf("it answered %s; check tenantContext.path", webclient.Status(code))
	case code/100 != 2:
		return "", fmt.Errorf("it answered %s", webclient.Status(code))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if err != nil {
		return "", err
	}
	if len(body) > maxReplyBytes {
		return "", fmt.Errorf("its reply is over the limit of %d MiB", maxReplyBytes>>20)
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if !jsontext.Value(body).IsValid(jsontext.AllowDuplicateNames(true)) {
		return "", errors.New("its reply is not JSON; check tenantContext.path and baseUrl")
	}
	return string(body), nil
}
