package statefile

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// newDraft returns a file that has no name until it is whole, so that a kill leaves nothing behind. Not every file system has such.
func newDraft(dir, pattern string) (draft *os.File, name func() (string, error), err error) {
	if draft, err = os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o600); err != nil {
		return namedDraft(dir, pattern)
	}
	own := fmt.Sprintf("/proc/self/fd/%d", draft.Fd())
	if _, err := os.Lstat(own); err != nil {
		_ = draft.Close()
		return namedDraft(dir, pattern)
	}
	return draft, func() (string, error) {
		at := strings.LastIndex(pattern, "*")
		path := filepath.Join(dir, pattern[:at]+rand.Text()[:10]+pattern[at+1:])
		return path, unix.Linkat(unix.AT_FDCWD, own, unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
	}, nil
}
