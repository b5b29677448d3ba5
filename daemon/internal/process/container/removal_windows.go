package container

import (
	"syscall"

	"golang.org/x/sys/windows"
)

func apart() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
}

// watch leaves the container to the next daemon, since there is no shell to wait.
func (c *Container) watch() error {
	c.dismiss = func() {}
	return nil
}
