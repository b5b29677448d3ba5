// Package privacy names macOS's privacy settings where they may be the cause of a fault. They
// follow the app that is responsible for a process, and a daemon has none, or one that is long gone.
// So it, and the servers that it starts, can be refused what the client is allowed.
package privacy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
)

// CheckFolder returns nil if this process can read a folder, and otherwise why it cannot.
func CheckFolder(dir string) error {
	// Those settings let stat through, so only a listing tells.
	folder, err := os.Open(dir)
	if err == nil {
		_, err = folder.Readdirnames(1)
		_ = folder.Close()
	}
	if err == nil || errors.Is(err, io.EOF) {
		return nil
	}
	return Explain(fmt.Errorf("mcpmuxd cannot read the session's folder: %w", err))
}

// ClosedFolder returns the folder that must not be watched, or "": the home folder on macOS. To watch a
// folder that system opens all that is in it, and there asks the user about Documents, Desktop and more.
func ClosedFolder(system, home string) string {
	if system != "darwin" || home == "" {
		return ""
	}
	return config.RealPath(home)
}

// Explain adds the likely cause and its remedy to an error that has the marks of those settings.
func Explain(err error) error { return explain(runtime.GOOS, err) }

// explain goes by the words, since most such errors reach us as a server's last output.
func explain(goos string, err error) error {
	const settings = "System Settings > Privacy & Security"
	if goos != "darwin" || err == nil || strings.Contains(err.Error(), settings) {
		return err
	}
	switch text := err.Error(); {
	case strings.Contains(strings.ToLower(text), "operation not permitted") || strings.Contains(text, "EPERM"):
		return fmt.Errorf("%w; macOS may be keeping mcpmuxd and its servers out of folders such as Documents, Desktop and Downloads: "+
			"add mcpmuxd under %s > Full Disk Access, then run mcpctl restart", err, settings)
	case strings.Contains(strings.ToLower(text), "no route to host") || strings.Contains(text, "EHOSTUNREACH"):
		return fmt.Errorf("%w; macOS may be keeping mcpmuxd and its servers off the local network: allow it under %s > Local Network "+
			"or, if it is not listed, run mcpctl service uninstall, and then mcpctl restart in Terminal", err, settings)
	}
	return err
}
