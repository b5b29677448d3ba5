// Package command describes a program to run, and finds its file. Running it is left to its callers.
package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// ErrNotFound means that a command's program does not exist.
var ErrNotFound = errors.New("not found")

// Command is a program with all that it is given.
type Command struct {
	// Program is looked up on the PATH in Env. A relative path starts at Dir.
	Program string
	Args    []string
	// Env is the whole environment.
	Env []string
	Dir string
	// Sandbox is nil unless the program is to be confined.
	Sandbox *Sandbox
}

// Locate finds the file that c runs. exec.LookPath alone would search the daemon's own PATH.
func (c Command) Locate() (string, error) {
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil {
		return "", fmt.Errorf("cannot work in the folder %q: %w; check cwd", dir, cause(err))
	} else if !info.IsDir() {
		return "", fmt.Errorf("cannot work in %q: it is not a folder; check cwd", dir)
	}
	within := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	if filepath.Base(c.Program) != c.Program {
		path, err := exec.LookPath(within(c.Program))
		switch {
		case errors.Is(err, fs.ErrPermission):
			return "", fmt.Errorf("command %q is not executable; see to its permissions", within(c.Program))
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, exec.ErrNotFound):
			return "", fmt.Errorf("command %q %w%s", within(c.Program), ErrNotFound, c.argumentsHint())
		case err != nil:
			return "", fmt.Errorf("cannot run %q: %w", within(c.Program), cause(err))
		}
		return path, nil
	}
	for _, folder := range filepath.SplitList(c.Getenv("PATH")) {
		// An empty entry is a slip that would run a project's file in place of a tool.
		if folder == "" {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(within(folder), c.Program)); err == nil {
			return path, nil
		}
	}
	hint := c.argumentsHint()
	if hint == "" {
		hint = "; install it, or give its full path"
	}
	return "", fmt.Errorf("command %q %w on the server's PATH%s", c.Program, ErrNotFound, hint)
}

func (c Command) argumentsHint() string {
	if len(c.Args) == 0 && strings.Contains(c.Program, " ") {
		return `; "command" names the program alone, and its arguments go in "args"`
	}
	return ""
}

// ExplainStart words the failure to run a file that Locate has found.
func ExplainStart(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot run %q: its interpreter was not found; check its #! line, and that line's ending", path)
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("cannot run %q: it is neither a program for this machine nor a script with a #! line", path)
	}
	return fmt.Errorf("cannot run %q: %w", path, cause(err))
}

// cause strips the wrappers that only repeat a path.
func cause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

// Getenv takes the last of several entries, as os/exec does.
func (c Command) Getenv(name string) string {
	for _, entry := range slices.Backward(c.Env) {
		if key, value, _ := strings.Cut(entry, "="); key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}
