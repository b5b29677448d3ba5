//go:build unix

// Package handover gives this process's stdio, and where it can the process itself, to another program.
package handover

import (
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// Become replaces this process with cmd. It returns only if that fails.
func Become(cmd *exec.Cmd) error {
	if cmd.Err != nil {
		return cmd.Err
	}
	return &fs.PathError{Op: "running", Path: cmd.Path, Err: syscall.Exec(cmd.Path, cmd.Args, os.Environ())}
}
