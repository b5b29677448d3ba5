// Package harness runs the built binaries for tests: in a scratch home, with a
// line-level MCP client, and with a check that nothing is left afterwards.
//
//	h := harness.New(t)
//	docs := h.Fake("docs")
//	h.Servers(harness.Obj{"docs": docs.Entry()})
//	c := h.Connect(harness.Options{Version: harness.Modern})
//	got := c.MustCall("docs__echo", `{"text":"hi"}`)
//
// Wherever a parameter is JSON, a string is taken as JSON text and used
// unchanged; any other value is marshalled.
package harness

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/internal/paths"
)

// Home is a scratch user, with a daemon of its own.
type Home struct {
	// Root holds all of the test's files.
	Root string
	// Dir is HOME.
	Dir string
	// Work is the default working directory. It is outside any project.
	Work string
	// Env is the whole environment of commands. Later entries win.
	Env []string
	// Layout holds the daemon's files: the default ones under Dir.
	Layout paths.Layout

	tb testing.TB
}

// New makes a Home. When the test ends its daemon is stopped, and the test
// fails if a process is left or a binary reported a race or a panic.
func New(tb testing.TB) *Home {
	tb.Helper()
	if runtime.GOOS == "windows" {
		tb.Skip("a scratch home needs a Unix system, for its scripts, signals and check for leftovers")
	}
	// Not tb.TempDir, whose long names would put every socket past the path limit.
	root, err := os.MkdirTemp("", "mux")
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		tb.Fatal(err)
	}
	h := &Home{tb: tb, Root: root}
	tb.Cleanup(h.cleanUp)
	h.Work = h.Mkdir("work")
	path := "/usr/bin:/bin"
	if node, err := node(); err == nil {
		path += ":" + filepath.Dir(node)
	}
	h.Env = []string{"PATH=" + path, "SHELL=/bin/sh", "MCPMUX_KEYRING=off"}
	if Race() {
		h.Env = append(h.Env, "GORACE=atexit_sleep_ms=0 log_path="+h.Path(raceLog))
	}
	h.SetHome(h.Path("home"))
	return h
}

// SetHome moves HOME to dir, which must be under Root.
func (h *Home) SetHome(dir string) {
	h.tb.Helper()
	h.Dir = h.Mkdir(dir)
	h.Env = append(h.Env, "HOME="+h.Dir)
	h.Layout = paths.Layout{
		ConfigFile: filepath.Join(h.Dir, ".config", "mcpmux", "config.json"),
		StateDir:   filepath.Join(h.Dir, ".local", "state", "mcpmux"),
	}
}

// Path resolves a path against Root.
func (h *Home) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(h.Root, path)
}

// Mkdir makes a folder with its parents, and returns its absolute path.
func (h *Home) Mkdir(path string) string {
	h.tb.Helper()
	h.check(os.MkdirAll(h.Path(path), 0o700))
	return h.Path(path)
}

// Write saves text, or a value as JSON, by rename. It returns the absolute path.
func (h *Home) Write(path string, content any) string {
	h.tb.Helper()
	path = h.Path(path)
	h.Mkdir(filepath.Dir(path))
	file, err := os.CreateTemp(h.Root, "writing")
	h.check(err)
	_, err = file.WriteString(JSON(content))
	h.check(errors.Join(err, file.Close(), os.Rename(file.Name(), path)))
	return path
}

// Script writes an executable shell script, and returns its absolute path.
func (h *Home) Script(path, body string) string {
	h.tb.Helper()
	path = h.Write(path, "#!/bin/sh\n"+body+"\n")
	h.check(os.Chmod(path, 0o700))
	return path
}

// Read returns a file's text, or "" if there is no such file.
func (h *Home) Read(path string) string {
	h.tb.Helper()
	content, err := os.ReadFile(h.Path(path))
	if !errors.Is(err, os.ErrNotExist) {
		h.check(err)
	}
	return string(content)
}

// Config writes the whole user config.
func (h *Home) Config(content any) {
	h.tb.Helper()
	h.Write(h.Layout.ConfigFile, content)
}

// Servers writes a user config with these entries, by name.
func (h *Home) Servers(entries Obj) {
	h.tb.Helper()
	h.Config(Obj{"servers": entries})
}

// Project makes a folder that holds a .git folder, and returns its absolute path.
func (h *Home) Project(path string) string {
	h.tb.Helper()
	return filepath.Dir(h.Mkdir(filepath.Join(path, ".git")))
}

// Command prepares mcpmuxd, mcpmux, mcpctl or any other program to run in this home.
func (h *Home) Command(program string, args ...string) *exec.Cmd {
	h.tb.Helper()
	if program == "mcpmuxd" || program == "mcpmux" || program == "mcpctl" {
		program = Bin(h.tb, program)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = h.Work, append([]string(nil), h.Env...)
	cmd.WaitDelay = Patience
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Output is all that the command printed.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// Run runs a command to its end.
func (h *Home) Run(cmd *exec.Cmd) Result {
	h.tb.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	h.check(cmd.Start())
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
	_ = cmd.Wait() // The exit code tells.
	if !stop() {
		h.tb.Fatalf("%s still ran after %v\n%s%s", cmd, Patience, &stdout, &stderr)
	}
	h.checkCrash(cmd.String(), stderr.String())
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Ctl runs mcpctl in Work.
func (h *Home) Ctl(args ...string) Result {
	h.tb.Helper()
	return h.CtlIn(h.Work, args...)
}

// CtlIn runs mcpctl in dir.
func (h *Home) CtlIn(dir string, args ...string) Result {
	h.tb.Helper()
	cmd := h.Command("mcpctl", args...)
	cmd.Dir = dir
	return h.Run(cmd)
}

// MustCtl runs mcpctl, wants it to succeed, and returns its stdout.
func (h *Home) MustCtl(args ...string) string {
	h.tb.Helper()
	result := h.Ctl(args...)
	if result.Code != 0 {
		h.tb.Fatalf("mcpctl %s: exit status %d\n%s", strings.Join(args, " "), result.Code, result.Output())
	}
	return result.Stdout
}

// Patience is how long anything is waited for. It only bounds a test that fails.
const Patience = 90 * time.Second

// Eventually waits until a condition that has no event of its own holds.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	if !poll(Patience, holds) {
		tb.Fatalf("waited %v for %s", Patience, what)
	}
}

func poll(limit time.Duration, holds func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := 2 * time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func (h *Home) check(err error) {
	h.tb.Helper()
	if err != nil {
		h.tb.Fatal(err)
	}
}
