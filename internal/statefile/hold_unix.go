//go:build unix

package statefile

import (
	"errors"
	"os"
	"syscall"
)

// Hold opens a file with a shared lock, which lasts until every copy of the open file is closed, in whichever process.
// It does not wait: the error is ErrHeld while someone has the file locked for themselves.
func Hold(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); err == nil {
		return file, nil
	}
	if _ = file.Close(); errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, ErrHeld
	}
	return nil, err
}
