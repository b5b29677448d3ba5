package settings

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/known"
)

// mostSourceEntries bounds what a session's start pays for a script in a large folder.
const mostSourceEntries = 1000

var notOwnSources = []string{"node_modules", "venv", "__pycache__", "vendor"}

// sourceStamp returns a text that changes with the scripts in a folder and below it, the nearest first.
// It stays out of the home folder's subfolders, which are other projects or need macOS's permission.
func sourceStamp(home, top string) string {
	sum, room := sha256.New(), mostSourceEntries
	for dirs := []string{top}; len(dirs) > 0 && room > 0; dirs = dirs[1:] {
		entries, _ := os.ReadDir(dirs[0])
		entries = entries[:min(len(entries), room)]
		room -= len(entries)
		for _, entry := range entries {
			switch name := entry.Name(); {
			case strings.HasPrefix(name, ".") || slices.Contains(notOwnSources, name):
			case entry.Type() == fs.ModeDir && dirs[0] != home:
				dirs = append(dirs, filepath.Join(dirs[0], name))
			case known.IsScript(name):
				if info, err := entry.Info(); err == nil {
					_, _ = fmt.Fprintln(sum, name, info.ModTime().UnixNano(), info.Size())
				}
			}
		}
	}
	return string(sum.Sum(nil))
}
