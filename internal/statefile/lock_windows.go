package statefile

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

func lockAlone(file *os.File) error {
	err := windows.LockFileEx(windows.Handle(file.Fd()), windows.LOCKFILE_EXCLUSIVE_LOCK|windows.LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrHeld
	}
	return err
}

// Hold is not supported, since a lock here does not pass to another process with the file.
func Hold(string) (*os.File, error) { return nil, errors.ErrUnsupported }
