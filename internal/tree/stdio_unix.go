//go:build unix

package tree

import (
	"os"
	"syscall"
	"time"
)

func pipe(weWrite bool) (ours, theirs *os.File, err error) {
	r, w, err := os.Pipe()
	if weWrite {
		return w, r, err
	}
	return r, w, err
}

func interrupt(pipe *os.File) { _ = pipe.SetReadDeadline(time.Now()) }

// readPending never waits, and returns 0 if the pipe is empty.
func readPending(pipe *os.File, buffer []byte) (n int) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) })
	}
	return max(n, 0)
}

// Unread reports whether a process is known not to have read all that was written to its stdin.
func Unread(stdin *os.File) bool {
	count := 0
	if raw, err := stdin.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { count = unread(int(fd)) })
	}
	return count > 0
}
