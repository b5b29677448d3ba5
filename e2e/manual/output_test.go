package manual

import (
	"regexp"
	"strings"
	"testing"
)

var (
	// Only a measured time changes its unit from one run to the next.
	duration = regexp.MustCompile(`\b(\d+(\.\d+)?(µs|us|ms|s|m|h))+\b`)
	size     = regexp.MustCompile(`\b\d+(\.\d+)? ?[kKMG]i?B\b`)
	id       = regexp.MustCompile(`\b[\w-]*\d[\w-]*\b|\b[A-Z]{20,}\b`)
	number   = regexp.MustCompile(`\d+([.,]\d+)*`)
)

// steady removes what differs between runs and between terminals.
func steady(text string) string {
	text = id.ReplaceAllStringFunc(text, func(word string) string {
		const shortestID = 16
		if len(word) >= shortestID {
			return "ID"
		}
		return word
	})
	text = size.ReplaceAllString(duration.ReplaceAllString(text, "TIME"), "SIZE")
	return strings.Join(strings.Fields(number.ReplaceAllString(text, "0")), " ")
}

// matches reports whether a command printed what a page shows, where "..." stands for any text.
func matches(shown, printed string) bool {
	var parts []string
	for part := range strings.SplitSeq(shown, "...") {
		parts = append(parts, regexp.QuoteMeta(steady(part)))
	}
	return regexp.MustCompile("^" + strings.Join(parts, ".*") + "$").MatchString(steady(printed))
}

func TestOnlyWhatVariesMayDiffer(t *testing.T) {
	const printed = "SERVER  STATE  RAN   MEMORY\nmemory  ready  1.2s  950 kB\ntoken 0123456789abcdefgh (pid 77)\n"
	for shown, want := range map[string]bool{
		"SERVER STATE RAN MEMORY memory ready 3ms 25 MB token aaaabbbbccccdddd1 (pid 4120)": true,
		"SERVER ...\nmemory  ready ...":  true,
		"SERVER ...\nmemory  failed ...": false,
		"SERVER  STATE  RAN   MEMORY":    false,
		"memory  ready ...":              false,
		"":                               false,
	} {
		if matches(shown, printed) != want {
			t.Errorf("%q: want %v", shown, want)
		}
	}
}
