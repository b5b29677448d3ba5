// Package logs writes the daemon's log and each server's, rotated and with secrets masked.
package logs

import (
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/DeRuina/timberjack"

	"github.com/mcpmux/mcpmux/internal/paths"
)

const (
	rotateAtMiB = 4
	backups     = 2
)

// Files hands out log files. A nil Files discards everything.
type Files struct {
	layout paths.Layout

	mu   sync.Mutex
	open map[string]*timberjack.Logger
}

// NewFiles keeps logs in the usual places.
func NewFiles(layout paths.Layout) *Files {
	return &Files{layout: layout, open: map[string]*timberjack.Logger{}}
}

// Daemon is the daemon's own log.
func (f *Files) Daemon() io.Writer { return f.file(f.layout.DaemonLog()) }

// Server is the log of all instances of a server.
func (f *Files) Server(name string) io.Writer {
	if f == nil {
		return io.Discard
	}
	return f.file(f.layout.ServerLog(name))
}

func (f *Files) file(path string) io.Writer {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open[path] == nil {
		// The logger would make the folder readable to all. If this fails, so will it.
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		f.open[path] = &timberjack.Logger{Filename: path, MaxSize: rotateAtMiB, MaxBackups: backups, FileMode: 0o600}
	}
	return f.open[path]
}

// Close closes every file.
func (f *Files) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.open {
		_ = file.Close()
	}
}
