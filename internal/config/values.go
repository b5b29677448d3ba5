// Package config reads config files. What an entry means for a session is left to the daemon.
package config

import (
	"slices"
	"strings"

	"github.com/tidwall/match"

	"github.com/mcpmux/mcpmux/internal/toolname"
)

// Megabyte is the unit of maxMemoryMb. It is the one in which mcpctl shows memory.
const Megabyte = 1_000_000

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
	CallbackHost string   `json:"callbackHost,omitzero"`
	// Issuer is the one to expect, and vouches for metadata that departs from the spec.
	Issuer string `json:"issuer,omitzero"`
}

// ToolFilter selects tools by the server's own names for them or by those that clients see, with * and ? as wildcards.
type ToolFilter struct {
	// Server leads the names that clients see, as in docs__search.
	Server string
	// Include of nil admits every tool; an empty list admits none.
	Include []string
	Exclude []string
}

// Allows reports whether sessions may see and call the tool.
func (f ToolFilter) Allows(tool string) bool {
	return (f.Include == nil || slices.ContainsFunc(f.Include, func(pattern string) bool { return f.matches(tool, pattern) })) &&
		!slices.ContainsFunc(f.Exclude, func(pattern string) bool { return f.hides(tool, pattern) })
}

// Unmatched returns the patterns that match none of the tools.
func (f ToolFilter) Unmatched(tools []string) []string {
	unmatched := func(patterns []string, matches func(tool, pattern string) bool) []string {
		return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
			return slices.ContainsFunc(tools, func(tool string) bool { return matches(tool, pattern) })
		})
	}
	return append(unmatched(f.Include, f.matches), unmatched(f.Exclude, f.hides)...)
}

// hides also takes table_drop for table.drop. Where that is another tool's name, to hide both is the safe error.
func (f ToolFilter) hides(tool, pattern string) bool {
	return f.matches(tool, pattern) || match.Match(toolname.Safe(tool), strings.TrimSpace(pattern))
}

func (f ToolFilter) matches(tool, pattern string) bool {
	pattern = strings.TrimSpace(pattern)
	for _, server := range []string{f.Server, toolname.Safe(f.Server)} {
		if own, prefixed := strings.CutPrefix(pattern, server+toolname.Separator); prefixed && (match.Match(tool, own) || match.Match(toolname.Safe(tool), own)) {
			return true
		}
	}
	hashAt := len(pattern) - toolname.HashLength
	return match.Match(tool, pattern) || hashAt > 0 && pattern[hashAt-1] == '_' && pattern[hashAt:] == toolname.Hash(f.Server, tool, "")
}
