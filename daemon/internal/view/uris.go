package view

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/toolname"
)

const appScheme, skillScheme = "ui://", "skill://"

// keptSchemes stay in front, where clients look for them. The server's own comes after.
var keptSchemes = []string{appScheme, skillScheme}

// reservedSchemes mean something to clients or to URL parsers, so no server gets one.
var reservedSchemes = []string{"ui", "skill", "http", "https", "file", "ftp", "ws", "wss"}

// uriMaps gives each server a URI scheme of its own.
func uriMaps(sources []Source) (all []URIMap) {
	proposals := make([]proposal, len(sources))
	for n, src := range sources {
		name := src.Entry.Name
		scheme := strings.Map(func(r rune) rune {
			if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r == '.' || r == '+' {
				return r
			}
			return '-'
		}, strings.ToLower(name))
		if scheme == "" || scheme[0] < 'a' {
			scheme = "s" + scheme
		}
		proposals[n] = proposal{exact: scheme == name, fallback: func(salt string) string { return scheme + "-" + toolname.Hash(name, salt) }}
		if !slices.Contains(reservedSchemes, scheme) {
			proposals[n].name = scheme
		}
	}
	for _, scheme := range assign(proposals) {
		all = append(all, URIMap{scheme})
	}
	return all
}

// URIMap turns one server's URIs into the session's and back. With no scheme it changes nothing.
// URIs are never parsed, since a parser would normalise them.
type URIMap struct{ scheme string }

func (m URIMap) expose(own string) string {
	if m.scheme == "" {
		return own
	}
	for _, kept := range keptSchemes {
		if rest, has := strings.CutPrefix(own, kept); has {
			return kept + m.scheme + "/" + rest
		}
	}
	return m.scheme + "://" + own
}

// lostColon matches what JavaScript's URL parser makes of a URI inside a URI.
var lostColon = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)//`)

// splitURI returns the scheme of the server that a session's URI belongs to, and that server's own URI.
func splitURI(exposed string) (scheme, own string) {
	for _, kept := range keptSchemes {
		if rest, has := strings.CutPrefix(exposed, kept); has {
			scheme, own, _ = strings.Cut(rest, "/")
			return strings.ToLower(scheme), kept + own
		}
	}
	scheme, own, found := strings.Cut(exposed, "://")
	if !found {
		return "", ""
	}
	return strings.ToLower(scheme), lostColon.ReplaceAllString(own, "$1://")
}

// IsWebLink reports whether a URI keeps its form, since a user may open it.
func IsWebLink(uri string) bool {
	scheme, _, _ := strings.Cut(uri, "://")
	return strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "http")
}

const rememberedLinks = 4096

// Links remembers which server gave each web link, since those keep their URI. The oldest are forgotten.
type Links struct{ recent, older map[string]string }

func (l *Links) add(uri, server string) {
	if l.recent == nil || len(l.recent) == rememberedLinks {
		l.older, l.recent = l.recent, map[string]string{}
	}
	l.recent[strings.Clone(uri)] = server
}

// Server returns the one that gave a link, or "".
func (l *Links) Server(uri string) string {
	if server, ok := l.recent[uri]; ok {
		return server
	}
	return l.older[uri]
}
