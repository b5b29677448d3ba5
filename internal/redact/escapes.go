package redact

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// JSON inside JSON is escaped once more at each level.
const deepestEscape = 4

// unescape takes one level of JSON's or Python's escapes off text. Encoders differ in
// what they escape, so the text is decoded, and the secrets are not encoded.
// from holds the place in text of each byte of plain, and of its end.
func unescape(text string) (plain string, from []int) {
	decoded, from := make([]byte, 0, len(text)), make([]int, 0, len(text)+1)
	for at := 0; at < len(text); {
		r, length := leadingEscape(text[at:])
		if length == 0 {
			decoded, length = append(decoded, text[at]), 1
		} else {
			decoded = utf8.AppendRune(decoded, r)
		}
		for len(from) < len(decoded) {
			from = append(from, at)
		}
		at += length
	}
	return string(decoded), append(from, len(text))
}

// leadingEscape returns a length of 0 if text starts with no escape.
func leadingEscape(text string) (r rune, length int) {
	if len(text) < 2 || text[0] != '\\' {
		return 0, 0
	}
	if i := strings.IndexByte(`"'\/bfnrt`, text[1]); i >= 0 {
		return rune("\"'\\/\b\f\n\r\t"[i]), 2
	}
	first, ok := codeUnit(text)
	if !ok {
		return 0, 0
	}
	if second, ok := codeUnit(text[codeUnitLength:]); ok && utf16.IsSurrogate(first) {
		return utf16.DecodeRune(first, second), 2 * codeUnitLength
	}
	return first, codeUnitLength
}

const codeUnitLength = len(`\u0000`)

func codeUnit(text string) (rune, bool) {
	if len(text) < codeUnitLength || !strings.HasPrefix(text, `\u`) {
		return 0, false
	}
	n, err := strconv.ParseUint(text[2:codeUnitLength], 16, 16)
	return rune(n), err == nil
}
