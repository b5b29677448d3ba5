package clients

import (
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/known"
)

// WrappedName returns the name under which the daemon knows the entry's server, or "" if the entry wraps none.
func (s Shim) WrappedName() string {
	if s.Follows() {
		return s.Name
	}
	end := slices.Index(s.Args, "--")
	if end < 0 || end == len(s.Args)-1 {
		return ""
	}
	for i, arg := range s.Args[:end] {
		if flag, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "="); flag == "name" && joined {
			return value
		} else if flag == "name" && arg != flag {
			return s.Args[i+1]
		}
	}
	return known.Parse(s.Args[end+1], s.Args[end+2:]).DefaultName()
}
