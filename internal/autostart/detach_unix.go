//go:build unix

package autostart

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Detach starts daemon in a new session, by way of a shell that exits at once.
// So it is no child of ours, and a client that ends the shim's tree spares it.
func Detach(daemon *exec.Cmd) error {
	// What the client leaked to us would stay open for the daemon's whole life.
	inherited, _ := os.ReadDir("/dev/fd")
	for _, entry := range inherited {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	daemon.Path = "/bin/sh"
	daemon.Args = append([]string{"sh", "-c", `unset PWD OLDPWD; "$@" &`, "sh"}, daemon.Args...)
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return daemon.Run()
}
