package sandbox

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
)

// Grants are all that a confined process may reach. The paths exist, and hold no links.
type Grants struct {
	Read, Write []string
	Network     bool
}

// GrantsOf looks at the files as they are now.
func GrantsOf(s *command.Sandbox) Grants {
	f := newFinder(s)
	parsed := known.Parse(s.Written.Program, s.Written.Args)
	usualWrite := slices.Concat([]string{s.Project}, s.UsualWrite, f.dataFolder(parsed))
	usualWrite = slices.DeleteFunc(usualWrite, func(path string) bool { return !f.mayBeImplied(path) })
	f.writable = existing(slices.Concat(s.Lent, s.Write, usualWrite))

	usualRead := slices.Concat(systemFolders, s.UsualRead, f.runtime(parsed))
	usualRead = slices.DeleteFunc(usualRead, func(path string) bool { return holds(path, f.home) && !slices.Contains(systemFolders, path) })
	g := Grants{Network: s.Network, Write: outermost(f.settled(slices.Concat(s.Lent, s.Write)), f.withoutOwn(f.settled(usualWrite), nil))}
	g.Read = outermost(f.settled(append([]string{s.Helper}, s.Read...)), f.withoutOwn(f.settled(usualRead), []string{f.home}))
	g.Read = slices.DeleteFunc(g.Read, func(path string) bool { return anyHolds(g.Write, path) })
	// A socket takes a grant of its own, even in a folder that has one.
	g.Write = append(g.Write, slices.DeleteFunc(existing(s.Write), func(path string) bool {
		return !isSocket(path) || !slices.Contains(s.Write, path) || slices.Contains(g.Write, path)
	})...)
	return g
}

func (g Grants) readable(path string) bool {
	return anyHolds(slices.Concat(g.Read, g.Write), config.RealPath(path))
}

type finder struct {
	*command.Sandbox
	home string
	// own and writable have their links resolved.
	own, writable []string
	// reached remembers of each folder whether the way to it leads through a writable one.
	reached map[string]bool
}

func newFinder(s *command.Sandbox) *finder {
	return &finder{Sandbox: s, home: config.RealPath(s.Home), own: existing(s.Own), reached: map[string]bool{}}
}

// dataFolder is where a known server keeps its file. It saves by a rename, so the file alone would not do.
func (f *finder) dataFolder(parsed known.Command) []string {
	row := parsed.Server()
	if row == nil || row.DataFile == nil || f.ProjectOnly != "" {
		return nil
	}
	file := f.Written.Getenv(row.DataFile.Variable)
	if script := f.locate(parsed.Path); !filepath.IsAbs(file) && script != "" {
		file = config.RealPath(script)
	}
	if !filepath.IsAbs(file) || holds(filepath.Dir(file), f.home) {
		return nil
	}
	return []string{filepath.Dir(file)}
}

// mayBeImplied refuses what lies above the home folder, and the home folder if it is only where the client was started.
func (f *finder) mayBeImplied(path string) bool {
	path = config.RealPath(path)
	return !holds(path, f.home) || path == f.home && path != config.RealPath(f.Project) && path != config.RealPath(f.Written.Dir)
}

// isServers reports whether the server could have put a link at path, or on the way there.
func (f *finder) isServers(path string) bool {
	folder := filepath.Dir(path)
	if _, seen := f.reached[folder]; !seen && folder != path {
		f.reached[folder] = f.isServers(folder) || anyHolds(f.writable, config.RealPath(folder))
	}
	return f.reached[folder]
}

// settled resolves paths. One that the server could have made a link of adds nothing, or it could choose its next grants.
func (f *finder) settled(paths []string) []string {
	return existing(slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), func(path string) bool { return !exists(path) || f.isServers(path) }))
}

// withoutOwn replaces a folder that holds mcpmux's files, or one of more, by all else that is in it. Landlock cannot deny within a grant.
func (f *finder) withoutOwn(paths, more []string) (kept []string) {
	barred := slices.Concat(f.own, more)
	for _, path := range paths {
		switch {
		case anyHolds(f.own, path) || slices.Contains(more, path):
		case !slices.ContainsFunc(barred, func(inner string) bool { return holds(path, inner) }):
			kept = append(kept, path)
		default:
			entries, _ := os.ReadDir(path)
			for _, entry := range entries {
				if entry.Type().IsRegular() || entry.IsDir() {
					kept = append(kept, f.withoutOwn([]string{filepath.Join(path, entry.Name())}, more)...)
				}
			}
		}
	}
	return kept
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func existing(paths []string) (found []string) {
	for _, path := range paths {
		if resolved, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(resolved) {
			found = append(found, resolved)
		}
	}
	return found
}

// outermost returns the paths in order, without those that lie in another.
func outermost(lists ...[]string) []string {
	given := map[string]bool{}
	for _, path := range slices.Concat(lists...) {
		given[path] = true
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(given)), func(path string) bool {
		return slices.ContainsFunc(above(path), func(folder string) bool { return given[folder] })
	})
}

// above returns the folders that hold a path, the nearest first.
func above(path string) (folders []string) {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		folders = append(folders, filepath.Dir(path))
	}
	return folders
}

// holds takes clean paths.
func holds(folder, path string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && (rest == "" || rest[0] == '/' || folder == "/")
}

func anyHolds(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return holds(folder, path) })
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}
