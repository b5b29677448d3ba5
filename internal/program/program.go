// Package program prepares a server's command so that it gets its arguments as they were written.
package program

import (
	"errors"
	"os/exec"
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
