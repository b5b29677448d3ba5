package main

import (
	"os"
	"os/exec"
)

// become gives stdio to cmd and waits for it, since Windows cannot replace a process.
func become(cmd *exec.Cmd) error {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

func pollableStdio() (stdin, stdout *os.File, restore func()) { return os.Stdin, os.Stdout, func() {} }

// stdoutUnread goes by the end of the parent, since Windows tells of a pipe's reader only at a write.
func stdoutUnread() <-chan struct{} {
	unread := make(chan struct{})
	go func() {
		defer close(unread)
		if parent, err := os.FindProcess(os.Getppid()); err == nil {
			_, _ = parent.Wait()
		}
	}()
	return unread
}
