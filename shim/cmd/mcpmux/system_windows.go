package main

import (
	"os"

	"github.com/mcpmux/mcpmux/shim"
)

func exitAs(status shim.ExitError) { os.Exit(int(status)) }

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
