package search

import (
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
)

// longestWord keeps encoded data out of the stemmer and the index.
const longestWord = 64

// stemmer remembers each word's stem, since catalogs repeat few words often.
type stemmer map[string]string

// terms gives the stems of text's words. A camelCase word counts whole as well
// as in parts, so that "github" finds "GitHub".
func (s stemmer) terms(text string) []string {
	var terms []string
	add := func(word string) {
		if stem := s.stem(word); stem != "" {
			terms = append(terms, stem)
		}
	}
	for word := range strings.FieldsFuncSeq(text, separates) {
		add(word)
		for _, part := range parts(word) {
			add(part)
		}
	}
	return terms
}

// stem is empty for a word that says nothing.
func (s stemmer) stem(word string) string {
	if len(word) > longestWord {
		return ""
	}
	stem, known := s[word]
	if !known {
		if lower := strings.ToLower(word); !english.IsStopWord(lower) {
			stem = english.Stem(lower, true)
		}
		s[word] = stem
	}
	return stem
}

func separates(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) }

// parts splits getHTTPStatus into get, HTTP and Status, and text in a script
// without spaces into characters. It is empty for a word of one part.
func parts(word string) []string {
	var found []string
	start, previous := 0, rune(0)
	for i, r := range word {
		if i > 0 && (unspaced(r) || unspaced(previous) || unicode.IsUpper(r) && (!unicode.IsUpper(previous) || startsWord(word[i:]))) {
			found, start = append(found, word[start:i]), i
		}
		previous = r
	}
	if start == 0 {
		return nil
	}
	return append(found, word[start:])
}

// startsWord tells the "St" of HTTPStatus from the plural "Ls" of URLs.
func startsWord(rest string) bool {
	lower := func(i int) bool { return i < len(rest) && rest[i] >= 'a' && rest[i] <= 'z' }
	return lower(1) && (rest[1] != 's' || lower(2))
}

func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}
