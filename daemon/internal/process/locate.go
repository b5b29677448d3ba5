package process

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

// locate finds the file that spec runs. exec.LookPath alone would search the daemon's own PATH.
func locate(spec Spec) (string, error) {
	dir, err := filepath.Abs(spec.Dir)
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
	if filepath.Base(spec.Command) != spec.Command {
		path, err := exec.LookPath(within(spec.Command))
		switch {
		case errors.Is(err, fs.ErrPermission):
			return "", fmt.Errorf("command %q is not executable; see to its permissions", within(spec.Command))
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, exec.ErrNotFound):
			return "", fmt.Errorf("command %q not found%s", within(spec.Command), argumentsHint(spec))
		case err != nil:
			return "", fmt.Errorf("cannot run %q: %w", within(spec.Command), cause(err))
		}
		return path, nil
	}
	for _, folder := range filepath.SplitList(getenv(spec.Env, "PATH")) {
		// An empty entry is a slip that would run a project's file in place of a tool.
		if folder == "" {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(within(folder), spec.Command)); err == nil {
			return path, nil
		}
	}
	hint := argumentsHint(spec)
	if hint == "" {
		hint = "; install it, or give its full path"
	}
	return "", fmt.Errorf("command %q not found on the server's PATH%s", spec.Command, hint)
}

func argumentsHint(spec Spec) string {
	if len(spec.Args) == 0 && strings.Contains(spec.Command, " ") {
		return `; "command" names the program alone, and its arguments go in "args"`
	}
	return ""
}

// explainStart words the failure to run a file that locate has found.
func explainStart(path string, err error) error {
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

// getenv takes the last of several entries, as os/exec does.
func getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if key, value, _ := strings.Cut(entry, "="); key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}
