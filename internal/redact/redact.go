// Package redact keeps secrets out of text that people and models read. It
// masks the values it is given, and those that URLs and flags give away.
package redact

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Mask stands where a secret was.
const Mask = "***"

const (
	// Masking a value shorter than this would hide ordinary text, and so reveal the value.
	shortestSecret = 4
	// A value shorter than this is masked only as a whole word.
	shortestInsideWords = 8
	// Ports, counts and timeouts have fewer digits than this.
	shortestNumber = 6
)

var commonSettings = strings.Fields(`true false null none auto trace debug info warn warning error silent verbose
	enabled disabled default production development test local localhost 127.0.0.1 0.0.0.0 stdio http https json text
	utf-8 utf8 application/json`)

// A Redactor masks a fixed set of secrets. It is safe for concurrent use. A nil
// Redactor knows no secrets, and still masks those in URLs and flags.
type Redactor struct {
	spellings []string
}

// New returns a Redactor for the secrets. Trivial values, such as "1" and "true", are left out.
func New(secrets []string) *Redactor {
	var spellings []string
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		if trivial(secret) {
			continue
		}
		quoted := strconv.Quote(secret)
		spellings = append(spellings, secret, quoted[1:len(quoted)-1], url.QueryEscape(secret), url.PathEscape(secret))
		// Logs are masked a line at a time, which no value of several lines would match.
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortestInsideWords {
				spellings = append(spellings, line)
			}
		}
	}
	slices.Sort(spellings)
	return &Redactor{slices.Compact(spellings)}
}

func trivial(value string) bool {
	return len(value) < shortestSecret ||
		len(value) < shortestNumber && strings.Trim(value, "0123456789.") == "" ||
		slices.Contains(commonSettings, strings.ToLower(value))
}

// String masks the secrets in text, and the passwords and tokens of any URL in it.
func (r *Redactor) String(text string) string {
	return mask(text, r.find(text, urlSpans(text)))
}

// URL masks a text that is one URL. Unlike in prose, its password may hold spaces and slashes.
func (r *Redactor) URL(address string) string {
	return mask(address, r.find(address, valueSpans(address)))
}

// Args returns a copy of a command's arguments with the secrets masked.
func (r *Redactor) Args(args []string) []string {
	masked := slices.Clone(args)
	for i, arg := range args {
		masked[i] = mask(arg, r.find(arg, argSpans(args, i)))
	}
	return masked
}

// Command returns a command line for display. Words that are not plain are quoted, with control characters escaped.
func (r *Redactor) Command(command string, args []string) string {
	words := r.Args(append([]string{command}, args...))
	for i, word := range words {
		if word == "" || strings.ContainsFunc(word, func(c rune) bool { return c == ' ' || c == '"' || !strconv.IsPrint(c) }) {
			words[i] = strconv.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

// A span is a range of bytes to mask.
type span struct{ start, end int }

// Holds reports whether one of the given secrets stands in text, escaped or not.
func (r *Redactor) Holds(text string) bool { return len(r.find(text, nil)) > 0 }

// find adds the places of the known secrets in text to found.
func (r *Redactor) find(text string, found []span) []span {
	if r == nil || len(r.spellings) == 0 {
		return found
	}
	return r.findEscaped(text, found, deepestEscape)
}

func (r *Redactor) findEscaped(text string, found []span, levels int) []span {
	found = r.findPlain(text, found)
	if levels == 0 || !strings.Contains(text, `\`) {
		return found
	}
	if plain, from := unescape(text); len(plain) < len(text) {
		for _, s := range r.findEscaped(plain, nil, levels-1) {
			found = append(found, span{from[s.start], from[s.end]})
		}
	}
	return found
}

func (r *Redactor) findPlain(text string, found []span) []span {
	for _, secret := range r.spellings {
		for from := 0; ; {
			at := strings.Index(text[from:], secret)
			if at < 0 {
				break
			}
			start := from + at
			from = start + len(secret)
			if len(secret) >= shortestInsideWords || !alphanumericAt(text, start-1) && !alphanumericAt(text, from) {
				found = append(found, span{start, from})
			}
		}
	}
	return found
}

func alphanumericAt(text string, i int) bool {
	if i < 0 || i >= len(text) {
		return false
	}
	c := text[i]
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9'
}

// mask merges spans that overlap, so that no part of either secret shows.
func mask(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var masked strings.Builder
	done := 0
	for i, s := range spans {
		if i == 0 || s.start > done {
			masked.WriteString(text[done:s.start])
			masked.WriteString(Mask)
		}
		done = max(done, s.end)
	}
	masked.WriteString(text[done:])
	return masked.String()
}
