// Package tail reads the end of a log that is rotated by rename, and follows it.
package tail

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Log is a place in a log. The zero offset of a file that does not exist yet is a place too.
type Log struct {
	path    string
	file    *os.File
	partial []byte // the start of a line whose end has not been written
}

// New returns the start of the log at path.
func New(path string) *Log { return &Log{path: path} }

// Close lets go of the file.
func (l *Log) Close() {
	if l.file != nil {
		_ = l.file.Close()
		l.file = nil
	}
}

// Read returns the whole lines written since the last Read, across a rotation.
func (l *Log) Read() ([]string, error) {
	var lines []string
	if l.file != nil {
		// Looking first and reading second loses no line that was written just before the rename.
		replaced := l.replaced()
		var err error
		if lines, err = l.drain(); err != nil || !replaced {
			return lines, err
		}
		lines = append(lines, l.rest()...)
		l.Close()
	}
	// Unlike os.Open, this lets Windows rename the file while it is open.
	file, err := os.OpenInRoot(filepath.Dir(l.path), filepath.Base(l.path))
	if errors.Is(err, fs.ErrNotExist) {
		return lines, nil
	} else if err != nil {
		return lines, err
	}
	l.file = file
	more, err := l.drain()
	return append(lines, more...), err
}

// Last is the first Read. It returns up to count lines, also from the files that the log has been rotated into.
func (l *Log) Last(count int, withUnfinished bool) ([]string, error) {
	lines, err := l.Read()
	if withUnfinished {
		lines = append(lines, l.rest()...)
	}
	dir, stem := filepath.Dir(l.path), strings.TrimSuffix(filepath.Base(l.path), ".log")
	rotated := regexp.MustCompile(`^` + regexp.QuoteMeta(stem) + `-\d{4}-\d\d-\d\dT.*\.log$`)
	files, _ := os.ReadDir(dir)
	for _, file := range slices.Backward(files) {
		if len(lines) < count && rotated.MatchString(file.Name()) {
			// The daemon may remove an old file at any time.
			old := New(filepath.Join(dir, file.Name()))
			whole, _ := old.Read()
			lines = slices.Concat(whole, old.rest(), lines)
			old.Close()
		}
	}
	return lines[max(0, len(lines)-count):], err
}

// rest returns the unfinished last line, if there is one.
func (l *Log) rest() []string {
	if len(l.partial) == 0 {
		return nil
	}
	rest := string(l.partial)
	l.partial = nil
	return []string{rest}
}

// replaced reports whether the open file has been moved away, or emptied.
func (l *Log) replaced() bool {
	open, openErr := l.file.Stat()
	named, namedErr := os.Stat(l.path)
	offset, seekErr := l.file.Seek(0, io.SeekCurrent)
	return errors.Join(openErr, namedErr, seekErr) != nil || !os.SameFile(open, named) || open.Size() < offset
}

func (l *Log) drain() ([]string, error) {
	added, err := io.ReadAll(l.file)
	l.partial = append(l.partial, added...)
	end := bytes.LastIndexByte(l.partial, '\n')
	if end < 0 {
		return nil, err
	}
	lines := strings.Split(string(l.partial[:end]), "\n")
	l.partial = bytes.Clone(l.partial[end+1:])
	return lines, err
}
