package autostart

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// Detach starts daemon without a console, and outside the client's job if that job allows it.
func Detach(daemon *exec.Cmd) error {
	const apart = windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP
	var err error
	for _, flags := range []uint32{apart | windows.CREATE_BREAKAWAY_FROM_JOB, apart} {
		attempt := &exec.Cmd{Path: daemon.Path, Args: daemon.Args, Dir: daemon.Dir, Env: daemon.Env,
			Stdout: daemon.Stdout, Stderr: daemon.Stderr, SysProcAttr: &syscall.SysProcAttr{CreationFlags: flags}}
		if err = attempt.Start(); err == nil {
			return attempt.Process.Release()
		}
	}
	return err
}
