// Package systemd writes the daemon's user unit. Operating it is left to package manager.
package systemd

import (
	_ "embed"
	"fmt"
	"strings"
	"unicode"

	"github.com/mcpmux/mcpmux/internal/manager"
)

//go:embed mcpmuxd.service.in
var template string

// Render returns the user unit.
func Render(programs manager.Programs) string {
	var environment strings.Builder
	for _, entry := range programs.Env {
		fmt.Fprintf(&environment, "Environment=%s\n", quote(entry))
	}
	return strings.NewReplacer(
		"@START@", program(programs.Daemon)+" --origin service",
		"@RELOAD@", program(programs.Ctl)+" reload",
		"@ENVIRONMENT@", environment.String(),
	).Replace(template)
}

// program spells the start of a command line.
func program(path string) string {
	if !strings.ContainsAny(path, `"'\$`) && !strings.ContainsFunc(path, unicode.IsControl) {
		return quote(path)
	}
	// systemd has no spelling for these in a program's path, but has in an argument.
	return `/bin/sh -c 'exec "$$0" "$$@"' ` + quote(strings.ReplaceAll(path, "$", "$$"))
}

func quote(word string) string {
	quoted := []byte{'"'}
	for _, b := range []byte(word) {
		switch {
		case b == '%':
			quoted = append(quoted, "%%"...)
		case b == '"' || b == '\\':
			quoted = append(quoted, '\\', b)
		case b < ' ' || b == 0x7f:
			quoted = fmt.Appendf(quoted, `\x%02x`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}
