//go:build unix

package autostart

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Detach starts daemon in a new session, by way of a shell that exits at once.
// So it is no child of ours, and a client that ends the shim's tree spares it.
func Detach(daemon *exec.Cmd) error {
	// What the client leaked to us would stay open for the daemon's whole life.
	inherited, _ := os.ReadDir("/dev/fd")
	for _, entry := range inherited {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > syscall.Stderr && err == nil && flags&unix.FD_CLOEXEC == 0 {
			syscall.CloseOnExec(fd)
			// A server that we start later inherits it, as it would from the client.
			defer func() { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFD, flags) }()
		}
	}
	daemon.Path = "/bin/sh"
	daemon.Args = append([]string{"sh", "-c", `unset PWD OLDPWD; "$@" &`, "sh"}, daemon.Args...)
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return daemon.Run()
}
