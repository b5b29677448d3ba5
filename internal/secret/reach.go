package secret

import (
	"errors"
	"os/exec"
	"syscall"
)

// outOfReach reports whether the keyring of macOS or Windows has refused because the login session has
// no desktop, as over SSH. One that the user has declined to unlock is within reach, and no reason to use a file.
func outOfReach(err error) bool {
	const (
		interactionNotAllowed = 36 // the status of security(1) for errSecInteractionNotAllowed
		noSuchLogonSession    = syscall.Errno(1312)
	)
	exit, exited := errors.AsType[*exec.ExitError](err)
	return exited && exit.ExitCode() == interactionNotAllowed || errors.Is(err, noSuchLogonSession)
}
