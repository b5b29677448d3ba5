// Package program prepares a server's command so that it gets its arguments as they were written.
package program

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// Command finds name as an MCP client does, on this process's PATH.
func Command(name string, args ...string) (*exec.Cmd, error) {
	cmd := exec.Command(name, args...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // The user's PATH asks for that folder.
	}
	if cmd.Err != nil {
		return nil, cmd.Err
	}
	UseShellForBareScript(cmd)
	return cmd, QuoteForBatchFile(cmd)
}

// Beside finds a program in the running one's folder, or else gives its name back for a search of PATH.
func Beside(name string) (path string, found bool) {
	self, err := os.Executable()
	if err != nil {
		return name, false
	}
	if path, err = exec.LookPath(filepath.Join(filepath.Dir(self), name)); err != nil {
		return name, false
	}
	return path, true
}
