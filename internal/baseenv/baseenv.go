// Package baseenv says which variables make up the base environment: those
// that describe the user's account and machine, and no terminal or project.
package baseenv

import (
	"runtime"
	"slices"
	"strings"
)

var account = []string{"HOME", "USER", "LOGNAME", "SHELL"}

// Preferences are the variables of the base that a service has its own values for. A * stands for any text.
var Preferences = []string{"PATH", "LANG", "LANGUAGE", "LC_*", "TMPDIR", "TMP", "TEMP"}

// Network are the proxy and certificate variables.
var Network = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
}

// Agents lead to the user's keys.
var Agents = []string{"SSH_AUTH_SOCK", "GPG_AGENT_INFO"}

// PerSession are the variables of the base in which one user's sessions may differ.
var PerSession = slices.Concat(Network, Agents, []string{
	"TZ", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY",
	"XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME",
})

// Programs on Windows fail in odd ways without these.
var windowsNames = []string{
	"ALLUSERSPROFILE", "APPDATA", "COMMONPROGRAMFILES", "COMMONPROGRAMFILES(X86)", "COMPUTERNAME", "COMSPEC",
	"HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "NUMBER_OF_PROCESSORS", "OS", "PATHEXT", "PROCESSOR_ARCHITECTURE",
	"PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432", "PSMODULEPATH", "PUBLIC",
	"SYSTEMDRIVE", "SYSTEMROOT", "USERDOMAIN", "USERNAME", "USERPROFILE", "WINDIR",
}

// Filter returns the NAME=value entries of env that belong to the base, in their order.
func Filter(env []string) []string {
	base := []string{}
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); includes(name) {
			base = append(base, entry)
		}
	}
	return base
}

func includes(name string) bool {
	if runtime.GOOS == "windows" {
		if name = strings.ToUpper(name); slices.Contains(windowsNames, name) {
			return true
		}
	}
	return slices.Contains(account, name) || slices.Contains(Preferences, name) || slices.Contains(PerSession, name) ||
		strings.HasPrefix(name, "LC_") && !strings.HasPrefix(name, "LC_TERMINAL")
}
