package statefile

import (
	"errors"
	"os"
)

// Hold is not supported, since a lock here does not pass to another process with the file.
func Hold(string) (*os.File, error) { return nil, errors.ErrUnsupported }
