// Package paths says where mcpmux keeps its files. They depend on the home
// folder alone, because clients strip XDG_* and TMPDIR from the shim.
package paths

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// HomeVariable names a folder that holds everything, for a separate daemon.
const HomeVariable = "MCPMUX_HOME"

// Layout says where one daemon keeps its files.
type Layout struct {
	ConfigFile string
	StateDir   string
	// Separate is set under MCPMUX_HOME, where an installed service plays no part.
	Separate bool
}

// Find returns the layout of the current user.
func Find() (Layout, error) {
	if dir := os.Getenv(HomeVariable); dir != "" {
		// No shell expands the value in a client's config.
		if dir == "~" || strings.HasPrefix(filepath.ToSlash(dir), "~/") {
			home, err := os.UserHomeDir()
			if err != nil {
				return Layout{}, fmt.Errorf("resolving the ~ in %s: %w", HomeVariable, err)
			}
			dir = home + dir[1:]
		}
		dir, err := filepath.Abs(dir)
		if err != nil {
			return Layout{}, fmt.Errorf("resolving %s: %w", HomeVariable, err)
		}
		return Under(dir), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return Layout{}, fmt.Errorf("finding the home folder: %w; set it, or set %s", err, HomeVariable)
	}
	if runtime.GOOS == "windows" {
		return windowsLayout(home)
	}
	return Layout{ConfigFile: filepath.Join(home, ".config", "mcpmux", "config.json"), StateDir: filepath.Join(home, ".local", "state", "mcpmux")}, nil
}

// Under returns the layout of a daemon with MCPMUX_HOME=dir.
func Under(dir string) Layout {
	return Layout{ConfigFile: filepath.Join(dir, "config.json"), StateDir: dir, Separate: true}
}

// State returns a path inside the state folder.
func (p Layout) State(elem ...string) string {
	return filepath.Join(append([]string{p.StateDir}, elem...)...)
}

// ServerData holds the data files that were saved from upgrades, each in a folder that starts with its known server's name.
func (p Layout) ServerData() string { return p.State("data") }

// DaemonLog is the daemon's own log.
func (p Layout) DaemonLog() string { return p.State("logs", "mcpmuxd.log") }

// ServerLog is the log that all instances of a server write to.
func (p Layout) ServerLog(server string) string {
	return p.State("logs", "servers", FileName(server)+".log")
}

// FileName turns any name into a file name of its own, even where case is ignored.
func FileName(name string) string {
	const longest = 64
	safe := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r == '-' || r == '_' {
			return r
		}
		return '_'
	}, strings.ToLower(name))
	if safe == name && name != "" && len(name) <= longest {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s.%x", safe[:min(len(safe), longest)], sum[:4])
}

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
