//go:build unix

package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcpmux/mcpmux/shim"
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
		flags, flagsErr := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		// A copy, since the runtime may already poll a descriptor that came non-blocking.
		own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if flagsErr != nil || err != nil || syscall.SetNonblock(own, true) != nil {
			return file
		}
		if flags&unix.O_NONBLOCK == 0 {
			changed = append(changed, fd)
		}
		return os.NewFile(uintptr(own), file.Name())
	}
	return pollable(syscall.Stdin, os.Stdin), pollable(syscall.Stdout, os.Stdout), func() {
		for _, fd := range changed {
			_ = syscall.SetNonblock(fd, false)
		}
	}
}

// stdoutUnread never fires for a file, which can always be read.
func stdoutUnread() <-chan struct{} {
	unread := make(chan struct{})
	go func() {
		// Linux reports both events unasked, but macOS watches nothing unless it is asked.
		watched := []unix.PollFd{{Fd: int32(syscall.Stdout), Events: unix.POLLHUP}}
		_, err := unix.Poll(watched, -1)
		for errors.Is(err, unix.EINTR) {
			_, err = unix.Poll(watched, -1)
		}
		if watched[0].Revents&(unix.POLLHUP|unix.POLLERR) != 0 {
			close(unread)
		}
	}()
	return unread
}

// exitAs ends this process as its server has ended. Go turns only these three signals into a plain death.
func exitAs(status shim.ExitError) {
	if killer := status.Signal(); killer == syscall.SIGINT || killer == syscall.SIGTERM || killer == syscall.SIGHUP {
		signal.Reset(killer)
		_ = syscall.Kill(os.Getpid(), killer)
		time.Sleep(100 * time.Millisecond) // It may be ignored.
	}
	os.Exit(int(status))
}
