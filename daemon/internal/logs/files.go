// Package logs writes the daemon's log and each server's, rotated and with secrets masked.
package logs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/DeRuina/timberjack"

	"github.com/mcpmux/mcpmux/internal/paths"
)

const (
	rotateAtMiB = 4
	backups     = 2
)

// Files hands out log files. A nil Files discards everything.
type Files struct {
	layout      paths.Layout
	stayDeleted atomic.Bool

	mu   sync.Mutex
	open map[string]*File
}

// NewFiles keeps logs in the state folder.
func NewFiles(layout paths.Layout) *Files {
	return &Files{layout: layout, open: map[string]*File{}}
}

// Daemon is the daemon's own log.
func (f *Files) Daemon() io.Writer { return f.File(f.layout.DaemonLog(), rotateAtMiB, backups) }

// Server is the log of all instances of a server.
func (f *Files) Server(name string) io.Writer {
	if f == nil {
		return io.Discard
	}
	return f.File(f.layout.ServerLog(name), rotateAtMiB, backups)
}

// File is the log at path, which is rotated at a size and keeps that many earlier files.
func (f *Files) File(path string, sizeMiB, earlier int) *File {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open[path] == nil {
		f.open[path] = &File{files: f, path: path, sizeMiB: sizeMiB, earlier: earlier}
	}
	return f.open[path]
}

// StayDeleted keeps a daemon on its way out from filling a folder that is being removed.
func (f *Files) StayDeleted() { f.stayDeleted.Store(true) }

// Close closes every file.
func (f *Files) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.open {
		file.mu.Lock()
		file.close()
		file.mu.Unlock()
	}
}

// File is a private log that comes back when it is deleted.
type File struct {
	files            *Files
	path             string
	sizeMiB, earlier int

	mu     sync.Mutex
	logger *timberjack.Logger
}

// Write never splits entries over two files.
func (f *File) Write(entries []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.prepare(); err != nil {
		return 0, err
	}
	return f.logger.Write(entries)
}

// Rotate begins a new file.
func (f *File) Rotate() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.prepare(); err != nil {
		return err
	}
	return f.logger.Rotate()
}

func (f *File) prepare() error {
	if _, err := os.Stat(f.path); errors.Is(err, fs.ErrNotExist) {
		f.close()
		if _, gone := os.Stat(f.files.layout.StateDir); gone != nil || f.files.stayDeleted.Load() {
			return err
		}
		// The logger would make the folder readable to all.
		if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
			return err
		}
	}
	if f.logger == nil {
		f.logger = &timberjack.Logger{Filename: f.path, MaxSize: f.sizeMiB, MaxBackups: f.earlier, FileMode: 0o600}
	}
	return nil
}

func (f *File) close() {
	if f.logger != nil {
		_ = f.logger.Close()
		f.logger = nil
	}
}
