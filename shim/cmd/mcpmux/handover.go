package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/mcpmux/mcpmux/internal/handover"
	"github.com/mcpmux/mcpmux/shim"
)

// handOver runs mcpctl, the one beside this program if there is one.
func handOver(args []string) error {
	program := "mcpctl"
	if self, err := os.Executable(); err == nil {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), program)); err == nil {
			program = beside
		}
	}
	err := handover.Become(exec.Command(program, args...))
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		return fmt.Errorf("running mcpctl, which belongs beside mcpmux: %w", err)
	}
	return shim.StatusOf(err, os.Stderr)
}
