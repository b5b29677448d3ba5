package container

import (
	"syscall"

	"golang.org/x/sys/windows"
)

func apart() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
}

// whenWeDie leaves the container to the next daemon, since there is no shell to wait.
func (removal) whenWeDie() (dismiss func(), err error) { return func() {}, nil }
