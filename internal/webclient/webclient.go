// Package webclient makes HTTP transports that follow a given environment's
// proxy and certificate variables, and says where a credential may be sent.
package webclient

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpproxy"
)

// IdleTimeout is how long an unused connection is trusted to be alive.
const IdleTimeout = 30 * time.Second

// Transport returns a transport for an environment of NAME=value pairs. Its
// keepalives end, in about half a minute, a connection that died without a word.
func Transport(env []string) (*http.Transport, error) {
	variables := map[string]string{}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
	}
	eitherCase := func(name string) string { return cmp.Or(variables[name], variables[strings.ToLower(name)]) }
	proxy := (&httpproxy.Config{
		HTTPProxy:  cmp.Or(eitherCase("HTTP_PROXY"), eitherCase("ALL_PROXY")),
		HTTPSProxy: cmp.Or(eitherCase("HTTPS_PROXY"), eitherCase("ALL_PROXY")),
		NoProxy:    eitherCase("NO_PROXY"),
	}).ProxyFunc()
	roots, err := trustedRoots(variables)
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{
		// This allows for one lost DNS query, and still tells soon of a network that drops packets.
		Timeout:         7 * time.Second,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 3},
	}
	return &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DialContext:         dialer.DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: 15 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 20 * time.Second, PingTimeout: 15 * time.Second},
		IdleConnTimeout:     IdleTimeout,
		MaxIdleConnsPerHost: 16,
	}, nil
}

// trustedRoots adds the named certificates to the system's. It returns nil, which stands for the system's, if there are none.
func trustedRoots(variables map[string]string) (*x509.CertPool, error) {
	var roots *x509.CertPool
	add := func(file string) error {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if roots == nil {
			if roots, err = x509.SystemCertPool(); err != nil {
				roots = x509.NewCertPool()
			}
		}
		if !roots.AppendCertsFromPEM(content) {
			return fmt.Errorf("%s holds no PEM certificate", file)
		}
		return nil
	}
	for _, name := range []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"} {
		if file := variables[name]; file != "" {
			if err := add(file); err != nil {
				return nil, fmt.Errorf("reading the certificates that %s names: %w", name, err)
			}
		}
	}
	for _, dir := range filepath.SplitList(variables["SSL_CERT_DIR"]) {
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			_ = add(filepath.Join(dir, file.Name())) // Such a folder holds other files too.
		}
	}
	return roots, nil
}

// Confidential reports whether a request to u is hidden from the network: by HTTPS, or by staying on this machine.
func Confidential(u *url.URL) bool {
	return u.Scheme == "https" && u.Host != "" || u.Scheme == "http" && Loopback(u)
}

// Loopback reports whether u names this machine.
func Loopback(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && address.IsLoopback()
}

// SameHost reports whether a credential meant for home may go to other: the
// two have one origin, or other is the HTTPS form of home.
func SameHost(home, other *url.URL) bool {
	if !strings.EqualFold(home.Hostname(), other.Hostname()) {
		return false
	}
	from, to := schemeAndPort(home), schemeAndPort(other)
	return from == to || from == "http:80" && to == "https:443"
}

func schemeAndPort(u *url.URL) string {
	if u.Scheme == "https" {
		return "https:" + cmp.Or(u.Port(), "443")
	}
	return u.Scheme + ":" + cmp.Or(u.Port(), "80")
}

// StayOnHost is an http.Client's CheckRedirect for requests that carry a credential.
func StayOnHost(next *http.Request, via []*http.Request) error {
	const mostRedirects = 5
	if !SameHost(via[0].URL, next.URL) {
		return fmt.Errorf("it redirects to %s://%s, and credentials do not follow a redirect to another host", next.URL.Scheme, next.URL.Host)
	}
	if len(via) > mostRedirects {
		return errors.New("it redirects in a loop")
	}
	return nil
}

// Cause takes from an error the URL that net/http puts in it, which may hold a key.
func Cause(err error) error {
	for {
		withURL, ok := errors.AsType[*url.Error](err)
		if !ok {
			return err
		}
		err = withURL.Err
	}
}

// Status words a status code without the server's own text.
func Status(code int) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", code, http.StatusText(code)))
}

// Excerpt makes one short, printable line of a server's text. Mask secrets first, since a cut one no longer matches.
func Excerpt(text string) string {
	const longest = 300
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > longest {
		return string(line[:longest]) + "..."
	}
	return string(line)
}
