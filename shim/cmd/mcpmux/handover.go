package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// handOver runs mcpctl, the one beside this program if there is one.
func handOver(args []string) (exitCode int, err error) {
	program := "mcpctl"
	if self, err := os.Executable(); err == nil {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), program)); err == nil {
			program = beside
		}
	}
	command := exec.Command(program, args...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	err = command.Run()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran {
		return exit.ExitCode(), nil
	}
	if err != nil {
		return 1, fmt.Errorf("running mcpctl, which belongs beside mcpmux: %w", err)
	}
	return 0, nil
}
