package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/mcpmux/mcpmux/internal/handover"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/shim"
	"github.com/mcpmux/mcpmux/shim/internal/stream"
)

// mcpctl prefers the one beside this program.
func mcpctl(args ...string) *exec.Cmd {
	program := "mcpctl"
	if self, err := os.Executable(); err == nil {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), program)); err == nil {
			program = beside
		}
	}
	return exec.Command(program, args...)
}

// restriction asks mcpctl what the user config withholds of a wrapped server. Without an answer the server runs.
func restriction(server *stream.Wrapped) string {
	layout, err := paths.Find()
	if err == nil {
		_, err = os.Stat(layout.ConfigFile)
	}
	if err != nil {
		return ""
	}
	answer, _ := mcpctl(append([]string{"restriction", server.Name, server.Command}, server.Args...)...).Output()
	return string(answer)
}

func handOver(args []string) error {
	err := handover.Become(mcpctl(args...))
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		return fmt.Errorf("running mcpctl, which belongs beside mcpmux: %w", err)
	}
	return shim.StatusOf(err, os.Stderr)
}
