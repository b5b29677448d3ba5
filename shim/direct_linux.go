package shim

import (
	"os/exec"
	"runtime"
	"syscall"
)

// endWithShim passes on the one signal that cannot be caught. Linux ties that to the starting thread, which release lets go.
func endWithShim(cmd *exec.Cmd) (release func()) {
	runtime.LockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return runtime.UnlockOSThread
}
