package filewatch

import (
	"fmt"
	"hash/maphash"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A pattern is a glob below base, the last folder that it names in full.
type pattern struct {
	base, glob string
	// top is where watching begins, at or above base, since a build may delete base and make it anew.
	top string
	// depth is how many folders may lie between base and a file.
	depth int
}

func parse(dir, text string) (pattern, error) {
	base, glob := doublestar.SplitPattern(filepath.ToSlash(text))
	if glob == "" || !doublestar.ValidatePattern(glob) {
		return pattern{}, fmt.Errorf("%q is no pattern of files, such as src/**/*.ts", text)
	}
	p := pattern{base: filepath.Clean(base), glob: glob, top: filepath.Clean(dir), depth: strings.Count(glob, "/")}
	if !filepath.IsAbs(p.base) {
		p.base = filepath.Join(dir, p.base)
	}
	if _, inside := below(p.top, p.base); !inside {
		p.top = filepath.Dir(p.base)
	}
	if strings.Contains(glob, "**") {
		p.depth = math.MaxInt
	}
	return p, nil
}

// below gives the names that lead from folder down to path.
func below(folder, path string) (names []string, inside bool) {
	relative, err := filepath.Rel(folder, path)
	if err != nil || relative == "." {
		return nil, err == nil
	}
	names = strings.Split(filepath.ToSlash(relative), "/")
	return names, names[0] != ".."
}

func (p pattern) matches(file string) bool {
	names, inside := below(p.base, file)
	return inside && doublestar.MatchUnvalidated(p.glob, strings.Join(names, "/"))
}

// leadsThrough reports whether a match may lie in or below folder.
func (p pattern) leadsThrough(folder string) bool {
	if _, above := below(folder, p.base); above {
		return true
	}
	names, inside := below(p.base, folder)
	return inside && len(names) <= p.depth && !slices.Contains(names, "node_modules") && !slices.Contains(names, ".git")
}

// dependsOn reports whether folder is the only place where some change would show. If it
// merely leads to base, the next folder on the way tells of its own end, once it exists.
func (p pattern) dependsOn(folder string, found reading) bool {
	if names, above := below(folder, p.base); above && len(names) > 0 {
		return !found.folders[filepath.Join(folder, names[0])]
	}
	return p.leadsThrough(folder)
}

// A reading is what the patterns found at one time.
type reading struct {
	folders map[string]bool
	// files is a hash of the name, size and time of each match.
	files uint64
}

var seed = maphash.MakeSeed()

func read(patterns []pattern) reading {
	folders := map[string]bool{}
	var files maphash.Hash
	files.SetSeed(seed)
	var walk func(p pattern, folder string)
	walk = func(p pattern, folder string) {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return
		}
		folders[folder] = true
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			// Only a link that the pattern names is followed, so there can be no loop.
			if _, named := below(path, p.base); named || entry.IsDir() && p.leadsThrough(path) {
				walk(p, path)
			} else if !entry.IsDir() && p.matches(path) {
				if info, err := os.Stat(path); err == nil {
					_, _ = fmt.Fprintln(&files, path, info.Size(), info.ModTime().UnixNano())
				}
			}
		}
	}
	for _, p := range patterns {
		walk(p, p.top)
	}
	return reading{folders, files.Sum64()}
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
