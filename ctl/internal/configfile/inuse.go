package configfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/secret"
)

// InUse reads the configs that a client started in dir would get, the winning one first.
// A file that cannot be read stands as a broken one.
func InUse(layout paths.Layout, dir, configFile string) []*config.File {
	candidates := []string{configFile}
	if configFile == "" {
		candidates = []string{config.FindProject(dir).File, layout.ConfigFile}
	}
	var files []*config.File
	for _, path := range candidates {
		if path == "" {
			continue
		}
		if file, err := config.Load(path); err == nil {
			files = append(files, file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			files = append(files, config.Unreadable(path, err))
		}
	}
	return files
}

// ExpandEntry fills in an entry as for a client started in dir with this process's environment.
func ExpandEntry(layout paths.Layout, dir string, file *config.File, entry *config.Entry) (config.Expanded, error) {
	home, _ := os.UserHomeDir()
	return entry.Expand(config.Sources{
		Dir: filepath.Dir(file.Path), Home: home, Root: config.FindProject(dir).Root,
		Variables: config.Variables(os.Environ()), Secret: secret.Open(layout).Get, ReadFile: config.ReadFile,
	})
}
