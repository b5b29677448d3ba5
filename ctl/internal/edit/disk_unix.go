//go:build unix

package edit

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Irreplaceable says why a new file could not take the place of this one, or not without a loss. It is "" if one could.
func Irreplaceable(path string) string {
	var file unix.Stat_t
	switch path = Resolve(path); {
	case unix.Stat(path, &file) != nil:
		return ""
	case int(file.Uid) != os.Geteuid():
		return "belongs to another user"
	case file.Nlink > 1:
		return "has a hard link, which a change would break"
	case unix.Access(filepath.Dir(path), unix.W_OK) != nil:
		return "is in a read-only folder"
	}
	return ""
}
