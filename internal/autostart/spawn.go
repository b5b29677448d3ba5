package autostart

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/mcpmux/mcpmux/internal/baseenv"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/program"
)

const (
	maxOutputBytes = 1 << 20
	maxQuotedBytes = 1000
)

// DaemonPath finds mcpmuxd: beside the running program, else on PATH.
func DaemonPath() (string, error) {
	if path, found := program.Beside("mcpmuxd"); found {
		return path, nil
	}
	// A package manager may have removed that folder, and kept the link that led there.
	if filepath.IsAbs(os.Args[0]) {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(os.Args[0]), "mcpmuxd")); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath("mcpmuxd")
	if err != nil {
		return "", fmt.Errorf("mcpmuxd is neither beside %s nor on PATH; install mcpmuxd, mcpmux and mcpctl in one folder", os.Args[0])
	}
	return path, nil
}

// OutputFile takes what a detached daemon prints outside its log: why it could not start, or crashed.
func OutputFile(layout paths.Layout) string { return layout.State("logs", "mcpmuxd.stderr") }

func spawn(ctx context.Context, layout paths.Layout, origin ipc.Origin) (net.Conn, error) {
	path, err := DaemonPath()
	if err != nil {
		return nil, err
	}
	output, offset, err := openOutput(OutputFile(layout))
	if err != nil {
		// Logs are no reason to leave a client without its tools.
		output, offset, err = openOutput(layout.State("mcpmuxd.stderr"))
	}
	if err != nil {
		return nil, fmt.Errorf("starting mcpmuxd: %w", err)
	}
	defer func() { _ = output.Close() }()
	// The daemon never writes to its stdout, so the end of that pipe tells of its exit.
	alive, stdout, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("starting mcpmuxd: %w", err)
	}
	defer func() { _ = alive.Close() }()

	daemon := exec.Cmd{Path: path, Args: []string{path, "--origin", string(origin)},
		Dir: layout.StateDir, Env: baseenv.Filter(os.Environ()), Stdout: stdout, Stderr: output}
	if layout.Separate {
		daemon.Env = append(daemon.Env, paths.HomeVariable+"="+layout.StateDir)
	}
	// These steer only the instruments of a build with -race or -cover.
	for _, name := range []string{"GORACE", "GOCOVERDIR"} {
		if value := os.Getenv(name); value != "" {
			daemon.Env = append(daemon.Env, name+"="+value)
		}
	}
	if err := errors.Join(Detach(&daemon), stdout.Close()); err != nil {
		return nil, fmt.Errorf("starting %s: %w", path, err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = io.Copy(io.Discard, alive)
	}()
	conn, err := await(ctx, layout, ended)
	if !errors.Is(err, ipc.ErrDown) {
		return conn, err
	}
	said, _ := io.ReadAll(io.NewSectionReader(output, offset, maxQuotedBytes))
	words := strings.TrimSpace(string(said))
	if strings.Contains(words, ipc.ErrRunning.Error()) && !strings.Contains(words, layout.StateDir) {
		return nil, ipc.ErrDown // It gave way to a daemon that has since stopped.
	}
	return nil, fmt.Errorf("mcpmuxd exited as it started: %q; see %s", words, output.Name())
}

// openOutput appends, so that the trace of a crash outlives the start that follows it.
func openOutput(path string) (file *os.File, offset int64, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, 0, err
	}
	if info, err := os.Stat(path); err == nil {
		if offset = info.Size(); offset > maxOutputBytes && os.Rename(path, path+".1") == nil {
			offset = 0
		}
	}
	file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	return file, offset, err
}
