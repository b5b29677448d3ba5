// Package config reads config files. What an entry means for a session is left to the daemon.
package config

import (
	"slices"
	"strings"

	"github.com/tidwall/match"
)

// Mode says which sessions share an instance.
type Mode string

// The modes.
const (
	Shared     Mode = "shared"
	PerProject Mode = "per-project"
	PerSession Mode = "per-session"
)

// OAuth holds what a remote server's login needs beyond discovery.
type OAuth struct {
	ClientID     string   `json:"clientId,omitzero"`
	ClientSecret string   `json:"clientSecret,omitzero"`
	Scopes       []string `json:"scopes,omitzero"`
	CallbackPort int      `json:"callbackPort,omitzero"`
}

// ToolFilter selects tools by the server's own names for them, with * and ? as wildcards.
type ToolFilter struct {
	// Server may lead a pattern, as in docs__search, since that is the name that users see.
	Server string
	// Include of nil admits every tool; an empty list admits none.
	Include []string
	Exclude []string
}

// Allows reports whether sessions may see and call the tool.
func (f ToolFilter) Allows(tool string) bool {
	matches := func(pattern string) bool { return f.matches(tool, pattern) }
	return (f.Include == nil || slices.ContainsFunc(f.Include, matches)) && !slices.ContainsFunc(f.Exclude, matches)
}

// Unmatched returns the patterns that match none of the tools.
func (f ToolFilter) Unmatched(tools []string) []string {
	return slices.DeleteFunc(slices.Concat(f.Include, f.Exclude), func(pattern string) bool {
		return slices.ContainsFunc(tools, func(tool string) bool { return f.matches(tool, pattern) })
	})
}

func (f ToolFilter) matches(tool, pattern string) bool {
	pattern = strings.TrimSpace(pattern)
	own, prefixed := strings.CutPrefix(pattern, f.Server+"__")
	return match.Match(tool, pattern) || prefixed && match.Match(tool, own)
}
