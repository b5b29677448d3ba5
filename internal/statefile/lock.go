package statefile

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrHeld means that another process has a lock on the file.
var ErrHeld = errors.New("the file is locked")

// Lock waits until no other process holds the lock file at path. It makes the file's folder, as a private one.
func Lock(path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

// Take makes a file if need be, and locks it for the caller alone, for as long as Hold would. It does not wait: the error is ErrHeld.
func Take(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lockAlone(file); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
