package configfile

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
)

// Exposure says what git does with a file.
type Exposure int

// The exposures.
const (
	// Private files are outside any checkout, or ignored.
	Private Exposure = iota
	// Untracked files would be picked up by `git add`.
	Untracked
	Tracked
)

// Checkout returns the nearest folder at or above dir that has a .git, or "".
func Checkout(dir string) string {
	for {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
}

// InGit asks git about the file that path leads to, which need not exist. If git cannot tell, it counts as tracked.
func InGit(ctx context.Context, path string) Exposure {
	root, relative := inCheckout(path)
	if root == "" {
		return Private
	}
	if listed, err := git(ctx, root, "--literal-pathspecs", "ls-files", "--", relative); err != nil || listed != "" {
		return Tracked
	}
	_, err := git(ctx, root, "check-ignore", "--quiet", "--", "./"+relative)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return Untracked
	} else if err != nil {
		return Tracked
	}
	return Private
}

func inCheckout(path string) (root, relative string) {
	path = edit.Resolve(path)
	root = Checkout(filepath.Dir(path))
	relative, _ = filepath.Rel(root, path)
	return root, filepath.ToSlash(relative)
}

func git(ctx context.Context, root string, args ...string) (string, error) {
	// A repository's own config could name a program as its fsmonitor.
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
	cmd.Dir = root
	output, err := cmd.Output()
	return strings.TrimRight(string(output), "\r\n"), err
}
