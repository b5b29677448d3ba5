//go:build !linux

package secret

import (
	"os/exec"
	"runtime"

	system "github.com/zalando/go-keyring"
)

// keyringPresent makes a request that changes nothing, to see whether this login session has the use of the keyring.
func keyringPresent() bool {
	switch runtime.GOOS {
	case "darwin":
		return !outOfReach(exec.Command("/usr/bin/security", "show-keychain-info").Run())
	case "windows":
		_, err := system.Get(service, "none")
		return !outOfReach(err)
	}
	return false
}
