package ui

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mcpmux/mcpmux/internal/config"
)

// Escape spells out, as Go does, whatever could steer a terminal or hide text from
// its reader: controls (newline and tab too), bidi and other invisible marks, and
// bytes that are not UTF-8. Escaping twice changes nothing more.
func Escape(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if hidden(r) || r == utf8.RuneError && size == 1 {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// hidden spares the one selector that ordinary emoji carry.
func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == '\x7f'
	}
	return r != '\uFE0F' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp,
		unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// Text is escaped text, with a colour that shows only on a terminal.
type Text struct {
	text   string
	colour string
	// keepEnd makes a table cut the text's start.
	keepEnd bool
}

// String returns t without its colour.
func (t Text) String() string { return t.text }

// Plain is s, escaped.
func Plain(s string) Text { return Text{text: Escape(s)} }

// Plainf is Plain of a formatted string.
func Plainf(format string, args ...any) Text { return Plain(fmt.Sprintf(format, args...)) }

// Tail is Plain for a path, whose end says more than its start.
func Tail(s string) Text { return Text{text: Escape(s), keepEnd: true} }

// Lines is Plain for prose: it keeps line ends and tabs.
func Lines(s string) Text {
	lines := strings.Split(strings.ReplaceAll(s, "\r\n", "\n"), "\n")
	for i, line := range lines {
		fields := strings.Split(line, "\t")
		for j, field := range fields {
			fields[j] = Escape(field)
		}
		lines[i] = strings.Join(fields, "\t")
	}
	return Text{text: strings.Join(lines, "\n")}
}

// Bold marks a heading or a name.
func Bold(s string) Text { return Text{text: Escape(s), colour: "1"} }

// Dim marks what matters least.
func Dim(s string) Text { return Text{text: Escape(s), colour: "2"} }

// Red marks a fault.
func Red(s string) Text { return Text{text: Escape(s), colour: "31"} }

// Green marks what is well.
func Green(s string) Text { return Text{text: Escape(s), colour: "32"} }

// Yellow marks what deserves a look.
func Yellow(s string) Text { return Text{text: Escape(s), colour: "33"} }

// ShellWord writes s so that a POSIX shell, and a reader, take it for one word.
func ShellWord(s string) string {
	if Escape(s) == s {
		return config.ShellWord(s)
	}
	return "$'" + Escape(strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(s)) + "'"
}

// Command writes a command line of mcpctl that can be pasted, whatever the arguments hold.
// The verb is the program's own text, with any flags.
func Command(verb string, args ...string) string {
	words := []string{"mcpctl", verb}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		words = append(words, "--")
	}
	for _, arg := range args {
		if key, value, _ := strings.Cut(arg, "="); value != "" && plainKey.MatchString(key) {
			words = append(words, key+"="+ShellWord(value))
		} else {
			words = append(words, ShellWord(arg))
		}
	}
	return strings.Join(words, " ")
}

var plainKey = regexp.MustCompile(`^[\w.]+[+-]?$`)
