package paths

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// copiedNote in a former state folder keeps it from coming back when the present one is deleted.
const copiedNote = "copied.txt"

// windowsLayout keeps the state out of AppData. What a child of a packaged app such as Claude Desktop
// writes there goes to a folder of that app's, which no other program sees. The daemon only reads the config.
func windowsLayout(home string) (Layout, error) {
	local := filepath.Join(home, "AppData", "Local")
	layout := Layout{
		ConfigFile: filepath.Join(home, "AppData", "Roaming", "mcpmux", "config.json"),
		StateDir:   filepath.Join(home, ".local", "state", "mcpmux"),
	}
	if _, err := os.Stat(layout.StateDir); !errors.Is(err, fs.ErrNotExist) {
		return layout, nil
	}
	if err := copyFormerState(formerStateDirs(local), layout.StateDir); err != nil {
		return Layout{}, fmt.Errorf("copying mcpmux's state from %s to %s: %w", local, layout.StateDir, err)
	}
	return layout, nil
}

// formerStateDirs returns where 0.1.0 has left state that has not been copied: in AppData itself, and in each app's view of it.
func formerStateDirs(local string) (dirs []string) {
	apps := os.DirFS(local)
	found, _ := fs.Glob(apps, "mcpmux")
	redirected, _ := fs.Glob(apps, "Packages/*/LocalCache/Local/mcpmux")
	for _, dir := range append(found, redirected...) {
		if _, err := fs.Stat(apps, dir+"/"+copiedNote); err == nil {
			return nil
		}
		dirs = append(dirs, filepath.Join(local, dir))
	}
	return dirs
}

// copyFormerState makes target appear whole or not at all. It moves nothing, since an older daemon may have files open.
func copyFormerState(dirs []string, target string) error {
	if len(dirs) == 0 {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(target), "mcpmux-copy-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(draft) }()
	for _, dir := range dirs {
		if err := copyNewer(os.DirFS(dir), draft); err != nil {
			return err
		}
	}
	if err := os.Rename(draft, target); err != nil {
		if _, missing := os.Stat(target); missing != nil { // Otherwise another program was quicker.
			return err
		}
	}
	_ = os.WriteFile(filepath.Join(dirs[0], copiedNote), []byte("mcpmux now keeps its state in "+target+"\n"), 0o600)
	return nil
}

// copyNewer copies each file unless target has a later one. Locks cannot be read while they are held, and logs are not needed.
func copyNewer(source fs.FS, target string) error {
	return fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		to := filepath.Join(target, name)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name == "logs":
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(to, 0o700)
		case !entry.Type().IsRegular() || strings.HasSuffix(name, ".lock") || entry.Name() == "lock":
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if there, err := os.Stat(to); err == nil && there.ModTime().After(info.ModTime()) {
			return nil
		}
		content, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		return errors.Join(os.WriteFile(to, content, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
	})
}
