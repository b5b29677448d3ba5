// Package launchd writes the daemon's LaunchAgent. Operating it is left to package manager.
package launchd

import (
	_ "embed"
	"fmt"
	"html"
	"strings"

	"github.com/mcpmux/mcpmux/internal/manager"
)

//go:embed agent.plist.in
var template string

// Render returns the property list.
func Render(programs manager.Programs) string {
	var environment strings.Builder
	for _, entry := range programs.Env {
		name, value, _ := strings.Cut(entry, "=")
		fmt.Fprintf(&environment, "\t\t<key>%s</key>\n\t\t<string>%s</string>\n", html.EscapeString(name), html.EscapeString(value))
	}
	return strings.NewReplacer(
		"@LABEL@", manager.Launchd{}.Service(),
		"@DAEMON@", html.EscapeString(programs.Daemon),
		"@STDERR@", html.EscapeString(programs.Stderr),
		"@ENVIRONMENT@", environment.String(),
	).Replace(template)
}
