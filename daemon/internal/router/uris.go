package router

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/pool"
)

const appScheme = "ui://"

// reservedSchemes mean something to clients or to URL parsers, so no server gets one.
var reservedSchemes = []string{"ui", "http", "https", "file", "ftp", "ws", "wss"}

// schemes gives each server a URI scheme of its own.
func schemes(seats []pool.Seat) []string {
	wishes := make([]wish, len(seats))
	for n, seat := range seats {
		scheme := strings.Map(func(r rune) rune {
			if isAlphanumeric(r) || r == '.' || r == '+' {
				return r
			}
			return '-'
		}, strings.ToLower(seat.Name))
		if scheme == "" || scheme[0] < 'a' {
			scheme = "s" + scheme
		}
		wishes[n] = wish{exact: scheme == seat.Name, fallback: func(salt string) string { return scheme + "-" + shortHash(seat.Name, salt) }}
		if !slices.Contains(reservedSchemes, scheme) {
			wishes[n].name = scheme
		}
	}
	return grant(wishes)
}

// uriMap turns one server's URIs into the session's and back. With no scheme it changes nothing.
// URIs are never parsed, since a parser would normalise them.
type uriMap struct{ scheme string }

func (m uriMap) expose(own string) string {
	if m.scheme == "" {
		return own
	}
	if rest, isApp := strings.CutPrefix(own, appScheme); isApp {
		return appScheme + m.scheme + "/" + rest
	}
	return m.scheme + "://" + own
}

// lostColon matches what JavaScript's URL parser makes of a URI inside a URI.
var lostColon = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)//`)

// splitURI returns the scheme of the server that a session's URI belongs to, and that server's own URI.
func splitURI(exposed string) (scheme, own string) {
	if rest, isApp := strings.CutPrefix(exposed, appScheme); isApp {
		scheme, own, _ = strings.Cut(rest, "/")
		return strings.ToLower(scheme), appScheme + own
	}
	scheme, own, found := strings.Cut(exposed, "://")
	if !found {
		return "", ""
	}
	return strings.ToLower(scheme), lostColon.ReplaceAllString(own, "$1://")
}

func isWebLink(uri string) bool {
	scheme, _, _ := strings.Cut(uri, "://")
	return strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "http")
}

const rememberedLinks = 4096

// links remembers which server gave each web link, since those keep their URI. The oldest are forgotten.
type links struct{ recent, older map[string]string }

func (l *links) add(uri, server string) {
	if l.recent == nil || len(l.recent) == rememberedLinks {
		l.older, l.recent = l.recent, map[string]string{}
	}
	l.recent[strings.Clone(uri)] = server
}

func (l *links) server(uri string) string {
	if server, ok := l.recent[uri]; ok {
		return server
	}
	return l.older[uri]
}
