package settings

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/internal/config"
)

// links resolves PATH folders. One stat shows whether a path still leads to the same folder.
type links struct {
	mu    sync.Mutex
	known map[string]link
}

type link struct {
	target string
	info   fs.FileInfo
}

func (l *links) resolve(dir string) string {
	info, err := os.Stat(dir)
	if err != nil {
		return filepath.Clean(dir)
	}
	l.mu.Lock()
	known, ok := l.known[dir]
	l.mu.Unlock()
	// The time tells apart a new folder that was given the inode of a deleted one.
	if ok && os.SameFile(known.info, info) && known.info.ModTime().Equal(info.ModTime()) {
		return known.target
	}
	known = link{config.RealPath(dir), info}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.known == nil || len(l.known) >= mostCached {
		l.known = map[string]link{}
	}
	l.known[dir] = known
	return known.target
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func executable(path string) string {
	found, _ := exec.LookPath(path)
	return found
}

var installedPackage = regexp.MustCompile(`^(.*/node_modules/(?:@[^/]+/)?[^/]+)/(.*)`)

// stamp goes by the version for a file of an npm package, so that the copies in several worktrees count as one.
func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	path = config.RealPath(path)
	if m := installedPackage.FindStringSubmatch(filepath.ToSlash(path)); m != nil {
		manifest, _ := config.ReadFile(filepath.Join(m[1], "package.json"))
		if version := gjson.GetBytes(manifest, "version"); version.Exists() {
			return fmt.Sprintln(m[2], version, info.Size())
		}
	}
	return fmt.Sprintln(path, info.ModTime().UnixNano(), info.Size())
}
