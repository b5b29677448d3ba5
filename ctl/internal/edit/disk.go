package edit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mcpmux/mcpmux/internal/statefile"
)

// Claude Code keeps history in its config, which can grow to tens of megabytes.
const maxFileBytes = 256 << 20

// ErrChanged means that another program wrote the file after it was read.
var ErrChanged = errors.New("was changed by another program meanwhile")

// Snapshot is the state of a file at one moment.
type Snapshot struct {
	Exists  bool        `json:"exists"`
	Content []byte      `json:"content"`
	Mode    fs.FileMode `json:"mode"`
}

// Read takes a snapshot. That of a missing file has the mode for a new one.
func Read(path string) (Snapshot, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Snapshot{Mode: 0o600}, nil
	case err != nil:
		return Snapshot{}, err
	case !info.Mode().IsRegular():
		return Snapshot{}, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxFileBytes:
		return Snapshot{}, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	content, err := os.ReadFile(path)
	return Snapshot{Exists: true, Content: content, Mode: info.Mode().Perm()}, err
}

// Same reports whether both hold the same bytes.
func (s Snapshot) Same(other Snapshot) bool {
	return s.Exists == other.Exists && bytes.Equal(s.Content, other.Content)
}

// ReadOnly reports whether the file's owner has protected it from changes.
func (s Snapshot) ReadOnly() bool { return s.Mode&0o200 == 0 }

// Swap atomically turns the file from one state into another, through any symlink.
// It gives ErrChanged, and writes nothing, if the file is no longer in the first.
func Swap(path string, from, to Snapshot) error {
	now, err := Read(path)
	switch {
	case err != nil:
		return err
	case !now.Same(from):
		return fmt.Errorf("%s %w", path, ErrChanged)
	case now.Same(to) && now.Mode == to.Mode:
		return nil
	case now.ReadOnly():
		return fmt.Errorf("%s is read-only", path)
	case !to.Exists:
		return os.Remove(Resolve(path))
	}
	return statefile.Replace(Resolve(path), to.Content, to.Mode)
}

// Resolve follows the symlinks in path, which need not lead to a file that exists.
func Resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	const maxLinks = 40
	for range maxLinks {
		if parent := filepath.Dir(path); parent != path {
			path = filepath.Join(Resolve(parent), filepath.Base(path))
		}
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		} else if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = target
	}
	return path
}
