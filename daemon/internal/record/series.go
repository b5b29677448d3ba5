package record

import (
	"bytes"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/logs"
)

const chunkBytes = 64 << 10

// A series is a log with the files that it has been rotated into. A file holds
// at most one day, so that removing whole files bounds the age of the lines.
type series struct {
	path string
	file *logs.File
	// day is that of the last write, and torn says that it may have ended inside a line.
	day  string
	torn bool
}

func openSeries(files *logs.Files, path string, earlier int) *series {
	s := &series{path: path, file: files.File(path, fileMiB, earlier), torn: true}
	s.expire()
	if info, err := os.Stat(path); err == nil {
		s.day = info.ModTime().Format(time.DateOnly)
	}
	return s
}

// earlier lists the rotated files, newest first. Their names hold the time of the rotation.
func (s *series) earlier() []string {
	dir, prefix := filepath.Dir(s.path), strings.TrimSuffix(filepath.Base(s.path), ".log")+"-"
	entries, _ := os.ReadDir(dir)
	var files []string
	for _, entry := range slices.Backward(entries) {
		if strings.HasPrefix(entry.Name(), prefix) {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}

func (s *series) expire() {
	for _, path := range append(s.earlier(), s.path) {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > maxAge {
			_ = os.Remove(path)
		}
	}
}

func (s *series) append(lines []byte) error {
	if today := time.Now().Format(time.DateOnly); s.day != today {
		if s.day != "" {
			_ = s.file.Rotate() // If this fails, so will the write.
			s.expire()
		}
		s.day = today
	}
	if s.torn {
		lines = append([]byte{'\n'}, lines...)
	}
	_, err := s.file.Write(lines)
	s.torn = err != nil
	return err
}

// backward yields the lines, newest first, of the files written since a time.
// A rotation meanwhile may make it yield a file twice.
func (s *series) backward(since time.Time) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !readBackward(s.path, since, yield) {
			return
		}
		for _, path := range s.earlier() {
			if !readBackward(path, since, yield) {
				return
			}
		}
	}
}

// readBackward reports whether to go on. A file that cannot be read counts as ended.
func readBackward(path string, since time.Time, yield func([]byte) bool) bool {
	// Unlike os.Open, this lets Windows rename the file while it is open.
	file, err := os.OpenInRoot(filepath.Dir(path), filepath.Base(path))
	if err != nil {
		return true
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	// The times of files are coarser than the clock.
	if err != nil || info.ModTime().Add(2*time.Second).Before(since) {
		return true
	}
	chunk := make([]byte, min(chunkBytes, info.Size()))
	for end := info.Size(); end > 0; {
		start := max(0, end-int64(len(chunk)))
		rest := chunk[:end-start]
		if _, err := file.ReadAt(rest, start); err != nil {
			return true
		}
		for at := bytes.LastIndexByte(rest, '\n'); at >= 0; at = bytes.LastIndexByte(rest, '\n') {
			if !yield(rest[at+1:]) {
				return false
			}
			rest = rest[:at]
		}
		if start == 0 {
			return yield(rest)
		}
		if len(rest) == len(chunk) {
			chunk = make([]byte, 2*len(chunk))
		}
		end = start + int64(len(rest))
	}
	return true
}
