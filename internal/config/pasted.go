package config

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailscale/hujson"
)

// pastedKeys are other clients' limits on tools and time. Clients disagree on
// their form, so a value that is not understood is a warning, and no fault.
var pastedKeys = map[string]func(field, *Entry){
	"tools":        readPastedTools,
	"blockedTools": readBlockedTools,
	"timeout":      readPastedTimeout,
}

// readPasted runs after the entry's own keys, which win. These keys cannot change what runs, so no fingerprint holds them.
func (r *reader) readPasted(members []hujson.ObjectMember, e *Entry) {
	for _, member := range members {
		if read := pastedKeys[keyOf(member)]; read != nil && member.Value.Value.Kind() != 'n' {
			read(field{r, keyOf(member), member.Value}, e)
		}
	}
}

// toolNames reads a list of names, or one string with commas between them.
func (f field) toolNames() (names []string, ok bool) {
	if f.value.Value.Kind() == '"' {
		return strings.Split(f.text(), ","), true
	}
	array, ok := f.value.Value.(*hujson.Array)
	if !ok || slices.ContainsFunc(array.Elements, func(element hujson.Value) bool { return element.Value.Kind() != '"' }) {
		f.warn(f.value, "%q is ignored, as it is not a list of names", f.key)
		return nil, false
	}
	return f.list(nil), true
}

func readPastedTools(f field, e *Entry) {
	switch names, ok := f.toolNames(); {
	case !ok || slices.Contains(names, "*"):
	case e.IncludeTools != nil:
		f.warn(f.value, `"tools" is ignored beside "includeTools"; keep one`)
	default:
		e.IncludeTools = names
	}
}

func readBlockedTools(f field, e *Entry) {
	names, _ := f.toolNames()
	e.ExcludeTools = append(e.ExcludeTools, names...)
}

func readPastedTimeout(f field, e *Entry) {
	// Some clients count seconds, up to an hour, and the others milliseconds.
	const mostSeconds = 3600
	text, _ := scalar(f.value)
	limit, err := time.ParseDuration(text)
	if n, notNumber := strconv.ParseFloat(text, 64); notNumber == nil && n >= 0 {
		if n <= mostSeconds {
			n *= 1000
		}
		limit, err = time.Duration(min(n, LongestMs)*float64(time.Millisecond)), nil
	}
	switch {
	case err != nil || limit < 0:
		f.warn(f.value, `"timeout" is ignored, as it is not a time; set "requestTimeoutMs"`)
	case !e.Written.RequestTimeout:
		e.RequestTimeoutMs, e.Written.RequestTimeout = int(min(limit.Milliseconds(), LongestMs)), true
	}
}
