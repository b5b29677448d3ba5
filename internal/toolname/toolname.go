// Package toolname holds the parts from which the name that a client sees for
// a tool is made. The daemon builds names from them, and filters recognise them.
package toolname

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	// Separator stands between the server's name and the tool's.
	Separator = "__"
	// HashLength is the length of what Hash returns.
	HashLength = 8
)

// Safe keeps to the characters that every client accepts in a name.
func Safe(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
}

// Hash ends a name that is too long or is taken, after a _. Its parts are then the server, the tool and a salt, which is empty at first.
func Hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])[:HashLength]
}
