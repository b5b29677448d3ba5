package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/program"
	"github.com/mcpmux/mcpmux/internal/program/handover"
	"github.com/mcpmux/mcpmux/shim"
	"github.com/mcpmux/mcpmux/shim/internal/stream"
)

// mcpctl prefers the one beside this program.
func mcpctl(args ...string) *exec.Cmd {
	path, _ := program.Beside("mcpctl")
	return exec.Command(path, args...)
}

// restriction asks mcpctl what the user config withholds of a wrapped server. A config that cannot be read may withhold anything.
func restriction(server *stream.Wrapped) string {
	layout, err := paths.Find()
	if err != nil {
		return "" // Without a home there is no config.
	}
	if _, err := os.Lstat(layout.ConfigFile); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return ""
	}
	answer, err := mcpctl(append([]string{"restriction", server.Name, server.Command}, server.Args...)...).Output()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran && len(exit.Stderr) > 0 {
		err = errors.New(string(bytes.TrimSpace(exit.Stderr)))
	}
	if err != nil {
		return fmt.Sprintf("%s may restrict it, and mcpctl cannot tell (%v)", layout.ConfigFile, err)
	}
	return string(answer)
}

func handOver(args []string) error {
	err := handover.Become(mcpctl(args...))
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		return fmt.Errorf("running mcpctl, which belongs beside mcpmux: %w", err)
	}
	return shim.StatusOf(err, os.Stderr)
}
