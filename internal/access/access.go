// Package access stores the tokens with which clients reach the gateway over HTTP.
// It keeps only their hashes. mcpctl writes the store, and the daemon reads it.
package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

const (
	fileName = "access-tokens.json"
	format   = 1
)

// Token is what a bearer may use.
type Token struct {
	Name string `json:"name"`
	Hash string `json:"sha256"`
	// Only is as the shim's --only. Empty means every server.
	Only []string `json:"only,omitempty"`
	// Project is the folder that its sessions count as started in, or "".
	Project string    `json:"project,omitzero"`
	Created time.Time `json:"created"`
}

// Hash needs no salt and no slow function, since a token is 128 random bits.
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Allows reports whether the token may use a server.
func (t Token) Allows(server string) bool {
	namesAny := slices.ContainsFunc(t.Only, func(name string) bool { return name != "" && name[0] != '!' })
	// In a list of servers a name after "!" stands for all the others.
	return server != "" && server[0] != '!' && !slices.Contains(t.Only, "!"+server) && (!namesAny || slices.Contains(t.Only, server))
}

// Load returns the tokens, oldest first.
func Load(layout paths.Layout) ([]Token, error) {
	tokens, err := statefile.Load[[]Token](layout.State(fileName), format)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return tokens, err
}

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)

// CheckName says what is wrong with a token's name.
func CheckName(name string) error {
	if !validName.MatchString(name) || utf8.RuneCountInString(name) > 64 {
		return errors.New("a token's name has 1 to 64 letters, digits and characters of _.- and starts with a letter or a digit")
	}
	return nil
}

// Create stores a new token, and returns the secret that its bearer sends.
func Create(layout paths.Layout, token Token) (secret string, err error) {
	secret = "mcpmux_" + rand.Text()
	token.Hash, token.Created = Hash(secret), time.Now().UTC()
	return secret, update(layout, func(tokens []Token) ([]Token, error) {
		if slices.ContainsFunc(tokens, func(t Token) bool { return t.Name == token.Name }) {
			return nil, fmt.Errorf("there is a token %s already; choose another name, or run mcpctl token revoke %[1]s", token.Name)
		}
		return append(tokens, token), nil
	})
}

// Revoke removes a token.
func Revoke(layout paths.Layout, name string) error {
	return update(layout, func(tokens []Token) ([]Token, error) {
		at := slices.IndexFunc(tokens, func(t Token) bool { return t.Name == name })
		if at < 0 {
			return nil, fmt.Errorf("there is no token %q; see mcpctl token list", name)
		}
		return slices.Delete(tokens, at, at+1), nil
	})
}

func update(layout paths.Layout, change func([]Token) ([]Token, error)) error {
	unlock, err := statefile.Lock(layout.State(fileName + ".lock"))
	if err != nil {
		return fmt.Errorf("locking the tokens: %w", err)
	}
	defer unlock()
	tokens, err := Load(layout)
	if err == nil {
		tokens, err = change(tokens)
	}
	if err != nil {
		return err
	}
	return statefile.Save(layout.State(fileName), format, tokens)
}
