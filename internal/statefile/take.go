package statefile

import (
	"os"
	"path/filepath"
)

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
