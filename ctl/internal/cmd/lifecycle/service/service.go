// Package service installs and removes the daemon's per-user service. It is
// apart from package manager, which the shim links too.
package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	kardianos "github.com/kardianos/service"

	"github.com/mcpmux/mcpmux/internal/manager"
	"github.com/mcpmux/mcpmux/internal/statefile"
	"github.com/mcpmux/mcpmux/launchd"
	"github.com/mcpmux/mcpmux/systemd"
)

// Install puts the definition in place, over any earlier one, and enables it.
// It starts nothing. If it fails, the earlier definition is back.
func Install(m manager.Manager, programs manager.Programs) error {
	installer, err := newInstaller(m, programs)
	if err != nil {
		return err
	}
	for _, file := range []string{m.File(), programs.Stderr} {
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
	}
	// The library will not overwrite.
	earlier, readErr := os.ReadFile(m.File())
	if err := remove(m); err != nil {
		return err
	}
	if err = installer.Install(); err == nil {
		err = os.Chmod(m.File(), 0o600) // A proxy's URL may hold a password.
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("installing %s: %w", m.File(), err)
	if readErr != nil {
		return errors.Join(err, remove(m))
	}
	return errors.Join(err, statefile.Replace(m.File(), earlier, 0o600))
}

// Uninstall stops the service and removes its definition.
func Uninstall(ctx context.Context, m manager.Manager) error {
	if m.Check(ctx) != nil {
		return remove(m)
	}
	// First, while the definition still says how to stop gently.
	if err := m.Stop(ctx); err != nil {
		return err
	}
	installer, err := newInstaller(m, manager.Programs{})
	if err != nil {
		return err
	}
	// A package's unit, once enabled, has no file of ours.
	if err := installer.Uninstall(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("removing %s: %w", m.File(), err)
	}
	return m.Stop(ctx) // An open session may have started it again meanwhile.
}

func remove(m manager.Manager) error {
	files := []string{m.File()}
	if m, ok := m.(manager.Systemd); ok {
		files = append(files, m.Link())
	}
	for _, file := range files {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func newInstaller(m manager.Manager, programs manager.Programs) (kardianos.Service, error) {
	render := launchd.Render
	if _, ok := m.(manager.Systemd); ok {
		render = systemd.Render
		// The library runs systemctl in our environment.
		if err := os.Setenv("XDG_RUNTIME_DIR", manager.RuntimeDir()); err != nil {
			return nil, err
		}
	}
	// Its templates quote nothing, so the finished text goes in as their one value.
	return kardianos.New(nil, &kardianos.Config{
		Name:       m.Service(),
		Executable: programs.Daemon,
		Arguments:  []string{render(programs)},
		Option: kardianos.KeyValue{
			"UserService":   true,
			"SystemdScript": "{{range Arguments}}{{.}}{{end}}",
			"LaunchdConfig": "{{range Arguments}}{{.}}{{end}}",
		},
	})
}
