// Package handover gives this process's stdio, and where it can the process itself, to another program.
package handover

import (
	"os"
	"os/exec"
)

// Become gives stdio to cmd and waits for it, since Windows cannot replace a process.
func Become(cmd *exec.Cmd) error {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
