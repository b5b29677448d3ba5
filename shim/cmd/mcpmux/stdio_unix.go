//go:build unix

package main

import (
	"os"
	"syscall"
)

// pollableStdio puts pipes and sockets on Go's poller, which spares a thread switch for each message.
func pollableStdio() (stdin, stdout *os.File, restore func()) {
	var changed []int
	pollable := func(fd int, file *os.File) *os.File {
		info, err := file.Stat()
		// A terminal or a file may be shared with a shell, which expects it to block.
		if err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
			return file
		}
		// A copy, since the runtime may already poll a descriptor that came non-blocking.
		own, err := syscall.Dup(fd)
		if err != nil || syscall.SetNonblock(own, true) != nil {
			return file
		}
		syscall.CloseOnExec(own)
		changed = append(changed, fd)
		return os.NewFile(uintptr(own), file.Name())
	}
	return pollable(syscall.Stdin, os.Stdin), pollable(syscall.Stdout, os.Stdout), func() {
		for _, fd := range changed {
			_ = syscall.SetNonblock(fd, false)
		}
	}
}
