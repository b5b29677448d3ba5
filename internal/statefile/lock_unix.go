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
	if err := tryLock(file, syscall.LOCK_SH); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func lockAlone(file *os.File) error { return tryLock(file, syscall.LOCK_EX) }

func tryLock(file *os.File, how int) error {
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrHeld
	}
	return err
}
