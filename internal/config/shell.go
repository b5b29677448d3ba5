package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ShellWord quotes text for a command that a message suggests. The result is one line.
func ShellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:@+/"
	switch {
	case text != "" && strings.Trim(filepath.ToSlash(text), plain) == "":
		return text
	case strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) || !utf8.ValidString(text):
		quoted := []byte("$'")
		for _, b := range []byte(text) {
			if b < ' ' || b > '~' || b == '\\' || b == '\'' {
				quoted = fmt.Appendf(quoted, `\%03o`, b)
			} else {
				quoted = append(quoted, b)
			}
		}
		return string(quoted) + "'"
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// ShellName is ShellWord for a name that ends a command, and must not pass for a flag.
func ShellName(name string) string {
	if strings.HasPrefix(name, "-") {
		return "-- " + ShellWord(name)
	}
	return ShellWord(name)
}
