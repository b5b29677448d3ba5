// Package npmcopy keeps a copy of the npm package's programs in a folder of mcpmux's own. The package lies where one version
// of Node, or npx's cache, has put it, and client entries and the service need a path that lasts.
package npmcopy

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

const (
	// stampFile lies beside the programs, and holds their version and digest. packaging/npm/pack.js writes it.
	stampFile = "build.txt"
	// asideMark is in the name of a program that was running when it was replaced.
	asideMark = ".replaced-"
)

// Folder returns where the copy is. It is outside the state folder, which users may delete.
func Folder(layout paths.Layout) (string, error) {
	if layout.Separate {
		return layout.State("programs"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share", "mcpmux", "bin"), err
}

// Holds reports whether a program is one of a copy.
func Holds(program string) bool {
	_, err := os.Stat(filepath.Join(filepath.Dir(program), stampFile))
	return err == nil
}

// Lent reports whether a folder is one that npx or npm run puts on PATH for the length of one command.
func Lent(folder string) bool {
	return strings.HasSuffix(filepath.ToSlash(folder), "/node_modules/.bin") || filepath.Base(folder) == "node-gyp-bin"
}

// Update makes target a copy of the programs in source. If it holds a later version, that stays and is returned:
// an old package under another version of Node must not take every client back.
func Update(source, target string) (later string, err error) {
	packed, err := os.ReadFile(filepath.Join(source, stampFile))
	if err != nil {
		return "", err
	}
	files, err := os.ReadDir(source)
	if err != nil {
		return "", err
	}
	if usable, later := compare(packed, files, target); usable {
		return later, nil
	}
	unlock, err := statefile.Lock(filepath.Join(target, ".lock"))
	if err != nil {
		return "", fmt.Errorf("locking the folder: %w", err)
	}
	defer unlock()
	if usable, later := compare(packed, files, target); usable {
		return later, nil
	}
	return "", copyPrograms(source, files, target, packed)
}

// compare reports whether target has all the files, of the packed build or of a later version.
func compare(packed []byte, files []fs.DirEntry, target string) (usable bool, later string) {
	for _, file := range files {
		if _, err := os.Stat(filepath.Join(target, file.Name())); err != nil {
			return false, ""
		}
	}
	copied, _ := os.ReadFile(filepath.Join(target, stampFile))
	if semver.Compare("v"+versionOf(copied), "v"+versionOf(packed)) > 0 {
		return true, versionOf(copied)
	}
	return bytes.Equal(copied, packed), ""
}

func versionOf(stamp []byte) string {
	version, _, _ := strings.Cut(string(stamp), " ")
	return version
}

// copyPrograms has no stamp in target meanwhile, so that the next run finishes a copy that was cut short.
func copyPrograms(source string, files []fs.DirEntry, target string, stamp []byte) error {
	leftovers, _ := fs.Glob(os.DirFS(target), "*"+asideMark+"*")
	for _, name := range append(leftovers, stampFile) {
		_ = os.Remove(filepath.Join(target, name)) // One that still runs goes with the next upgrade.
	}
	for _, file := range files {
		if file.Name() == stampFile {
			continue
		}
		program, err := os.ReadFile(filepath.Join(source, file.Name()))
		if err != nil {
			return err
		}
		if err := replace(filepath.Join(target, file.Name()), program); err != nil {
			return err
		}
	}
	return statefile.Replace(filepath.Join(target, stampFile), stamp, 0o600)
}

// replace never leaves path with half a program, and lets a running one go on.
func replace(path string, program []byte) error {
	err := statefile.Replace(path, program, 0o700)
	if _, refused := errors.AsType[*os.LinkError](err); !refused {
		return err
	}
	// Windows lets a running program be renamed, but not replaced.
	aside := path + asideMark + rand.Text()
	if os.Rename(path, aside) != nil {
		return err
	}
	if err := statefile.Replace(path, program, 0o700); err != nil {
		return errors.Join(err, os.Rename(aside, path))
	}
	return nil
}
