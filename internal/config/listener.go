package config

import (
	"errors"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

// ListenerKey is the key of File.Listener.
const ListenerKey = "http"

// Listener says where clients are served over HTTP. Its paths are as written: see Resolved.
type Listener struct {
	// Listen is HOST:PORT, or the path of a Unix socket.
	Listen string `json:"listen"`
	TLS    TLS    `json:"tls,omitzero"`
	// AllowedHosts are further names by which clients reach this machine.
	AllowedHosts []string `json:"allowedHosts,omitempty"`
	// Fault is as in Entry. A faulty listener does not listen.
	Fault string `json:"error,omitzero"`
}

// TLS names a certificate and its private key, both PEM files.
type TLS struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

var listenerKeys = keys[Listener]{own: map[string]func(field, *Listener){
	"listen": func(f field, l *Listener) { l.Listen = strings.TrimSpace(f.text()) },
	"tls":    func(f field, l *Listener) { tlsKeys.read(f.reader, f.members(), &l.TLS) },
	"allowedHosts": func(f field, l *Listener) {
		l.AllowedHosts = f.list(func(at hujson.Value, host string) {
			if _, err := netip.ParseAddr(host); err != nil && (host == "" || strings.ContainsAny(host, ":/* ")) {
				f.fail(at, "each item of %q must be one name or address, without a scheme, a port or a *", f.key)
			}
		})
	},
}}

var tlsKeys = keys[TLS]{
	own: map[string]func(field, *TLS){
		"cert": func(f field, t *TLS) { t.Cert = f.text() },
		"key":  func(f field, t *TLS) { t.Key = f.text() },
	},
	aliases: map[string]string{"certificate": "cert", "certFile": "cert", "keyFile": "key"},
}

func readListener(f field, c *File) {
	if filepath.Base(c.Path) == ProjectFileName {
		f.warn(f.value, "%q counts only in the user config, and is ignored here", f.key)
		return
	}
	first := len(f.file.Diagnostics)
	c.Listener = &Listener{}
	listenerKeys.read(f.reader, f.members(), c.Listener)
	if err := c.Listener.check(); err != nil && len(f.since(first, Error)) == 0 {
		f.fail(f.value, "%s: %v", ListenerKey, err)
	}
	c.Listener.Fault = strings.Join(f.since(first, Error), "; ")
}

func (l *Listener) check() error {
	if (l.TLS.Cert == "") != (l.TLS.Key == "") {
		return errors.New(`"tls" needs both "cert" and "key"`)
	}
	if strings.Contains(l.Listen+l.TLS.Cert+l.TLS.Key, "${") {
		return errors.New("variables are not expanded here; a path may start with ~/")
	}
	if l.IsSocket() {
		return nil
	}
	host, port, err := net.SplitHostPort(l.Listen)
	if _, notPort := strconv.ParseUint(port, 10, 16); err != nil || notPort != nil {
		return errors.New(`"listen" must be an address and a port, such as "127.0.0.1:7411", or the absolute path of a socket`)
	}
	if !IsLoopback(host) && l.TLS.Cert == "" {
		return errors.New(`an address other than loopback needs "tls" with a "cert" and a "key", or tokens would cross the network as plain text`)
	}
	return nil
}

// IsLoopback reports whether a name or an address can only mean this machine.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// IsSocket reports whether Listen is a path.
func (l *Listener) IsSocket() bool {
	return filepath.IsAbs(l.Listen) || strings.HasPrefix(l.Listen, "~/")
}

// Resolved returns a copy with absolute paths. dir is the config's folder.
func (l *Listener) Resolved(dir, home string) *Listener {
	resolved := *l
	resolve := func(path *string) {
		if rest, inHome := strings.CutPrefix(*path, "~/"); inHome {
			*path = filepath.Join(home, rest)
		} else if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	resolve(&resolved.TLS.Cert)
	resolve(&resolved.TLS.Key)
	if l.IsSocket() {
		resolve(&resolved.Listen)
	}
	return &resolved
}
