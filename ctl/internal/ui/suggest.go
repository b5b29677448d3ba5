package ui

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Closest returns the name that was probably meant, or "" if none is near or one is equal.
func Closest(typed string, names []string) string {
	const longest = 256
	if typed == "" || len(typed) > longest || slices.Contains(names, typed) {
		return ""
	}
	typed = strings.ToLower(typed)
	best, nearest := "", min(3, max(2, len(typed)/4), len(typed)-1)+1
	for _, name := range names {
		lower := strings.ToLower(name)
		distance := levenshtein.ComputeDistance(typed, lower[:min(len(lower), longest)])
		// The start of a name, or a tool's without its server's, is as good as one slip.
		if len(typed) > 2 && (strings.HasPrefix(lower, typed) || strings.HasSuffix(lower, "_"+typed)) {
			distance = min(distance, 1)
		}
		if distance < nearest {
			best, nearest = name, distance
		}
	}
	return best
}

// DidYouMean is the end of an error about a name that does not exist. It is empty if no name is near.
func DidYouMean(typed string, names []string) string {
	if name := Closest(typed, names); name != "" {
		return "; did you mean " + ShellWord(name) + "?"
	}
	return ""
}
