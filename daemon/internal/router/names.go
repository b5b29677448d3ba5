package router

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	separator        = "__"
	hashSuffixLength = 9
)

// safeName keeps to the characters that every client accepts in a name.
func safeName(name string) string {
	return strings.Map(func(r rune) rune {
		if isAlphanumeric(r) || r == '-' {
			return r
		}
		return '_'
	}, name)
}

func isAlphanumeric(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
}

func shortHash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])[:hashSuffixLength-1]
}

// wish is a name that something would like to have.
type wish struct {
	name string
	// exact says that nothing had to be changed to make the name valid.
	exact bool
	// fallback makes a name that is its own; salt is for the rare case that it is not.
	fallback func(salt string) string
}

// grant gives each a different name, whatever their order. Of several that wish
// for one name, a sole exact one keeps it. An empty name is never granted.
func grant(wishes []wish) []string {
	type demand struct{ all, exact int }
	demands := make(map[string]demand, len(wishes))
	for _, w := range wishes {
		d := demands[w.name]
		d.all++
		if w.exact {
			d.exact++
		}
		demands[w.name] = d
	}
	names := make([]string, len(wishes))
	for n, w := range wishes {
		if d := demands[w.name]; w.name != "" && (d.all == 1 || w.exact && d.exact == 1) {
			names[n] = w.name
			continue
		}
		for salt := ""; names[n] == "" || demands[names[n]].all > 0; salt += "+" {
			names[n] = w.fallback(salt)
		}
		demands[names[n]] = demand{all: 1}
	}
	return names
}

// nameWish is the wish of a tool or prompt.
func nameWish(server, own string, maxLength int) wish {
	plain := server + separator + own
	safe := safeName(plain)
	w := wish{exact: safe == plain, fallback: func(salt string) string {
		return safe[:min(len(safe), maxLength-hashSuffixLength)] + "_" + shortHash(server, own, salt)
	}}
	if len(safe) <= maxLength {
		w.name = safe
	}
	return w
}
