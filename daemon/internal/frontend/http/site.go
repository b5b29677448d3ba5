package http

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
)

// containerHosts are how a container names the machine that runs it. Nobody can register a name under .internal.
var containerHosts = []string{"host.docker.internal", "host.containers.internal"}

// site is the config in force, with its certificate read. It is immutable.
type site struct {
	config.Listener
	// certificate is nil without TLS.
	certificate *tls.Certificate
	// hosts are its names, besides loopback's and the certificate's.
	hosts []string
}

func newSite(wanted *config.Listener) (*site, error) {
	s := &site{Listener: *wanted, hosts: slices.Concat(containerHosts, wanted.AllowedHosts)}
	if host, _, err := net.SplitHostPort(wanted.Listen); err == nil && !isWildcard(host) {
		s.hosts = append(s.hosts, host)
	}
	if wanted.TLS.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(wanted.TLS.Cert, wanted.TLS.Key)
		if err != nil {
			return nil, fmt.Errorf("cannot use the certificate %s with the key %s: %w", wanted.TLS.Cert, wanted.TLS.Key, err)
		}
		s.certificate = &certificate
	}
	return s, nil
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func (s *site) isOwn(host string) bool {
	return config.IsLoopback(host) || slices.ContainsFunc(s.hosts, func(own string) bool { return strings.EqualFold(own, host) }) ||
		s.certificate != nil && s.certificate.Leaf.VerifyHostname(host) == nil
}

// foreign says why a request may come from a web page, or returns "". The port of Host is free, since it may be a forwarded one.
func (s *site) foreign(r *http.Request) string {
	target := url.URL{Host: r.Host}
	if !s.isOwn(target.Hostname()) {
		return fmt.Sprintf(`the Host %.100q is not a name of this gateway; if it is, add it to "allowedHosts" in the config`, target.Hostname())
	}
	for _, text := range r.Header["Origin"] {
		if origin, err := url.Parse(text); err != nil || !s.isOwn(origin.Hostname()) || origin.Port() != target.Port() {
			return fmt.Sprintf("requests from the Origin %.100q are not allowed", text)
		}
	}
	return ""
}

// publicHost is the name to give clients.
func (s *site) publicHost() string {
	host, _, _ := net.SplitHostPort(s.Listen)
	if s.certificate == nil || !isWildcard(host) && s.certificate.Leaf.VerifyHostname(host) == nil {
		return host
	}
	names := slices.Concat(s.AllowedHosts, s.certificate.Leaf.DNSNames)
	for _, address := range s.certificate.Leaf.IPAddresses {
		names = append(names, address.String())
	}
	if at := slices.IndexFunc(names, func(name string) bool { return !strings.Contains(name, "*") }); at >= 0 {
		return names[at]
	}
	return "localhost"
}
