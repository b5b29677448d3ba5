package rawio

import (
	"io"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

type stream struct {
	plain io.ReadWriter
	raw   syscall.RawConn
}

// Wrap behaves as plain does, provided that no two writes run at once. Whatever moves no
// byte is left to plain, so errors, the end of input and older kernels are its business.
func Wrap(plain Descriptor) io.ReadWriter {
	raw, err := plain.SyscallConn()
	if err != nil {
		return plain
	}
	return stream{plain, raw}
}

func (s stream) Read(b []byte) (int, error) {
	if n := transfer(s.raw.Read, unix.SYS_PREADV2, b); n > 0 {
		return n, nil
	}
	return s.plain.Read(b)
}

func (s stream) Write(b []byte) (written int, err error) {
	for written < len(b) {
		n := transfer(s.raw.Write, unix.SYS_PWRITEV2, b[written:])
		if n <= 0 {
			n, err = s.plain.Write(b[written:])
			return written + n, err
		}
		written += n
	}
	return written, nil
}

// transfer must never block, or it would hold up other goroutines. It asks for RWF_NOWAIT,
// since another process that shares the descriptor can take O_NONBLOCK away.
func transfer(whenReady func(func(fd uintptr) bool) error, trap uintptr, b []byte) (n int) {
	const currentOffset = ^uintptr(0)
	_ = whenReady(func(fd uintptr) bool {
		vector := unix.Iovec{Base: unsafe.SliceData(b)}
		vector.SetLen(len(b))
		moved, _, errno := unix.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(&vector)), 1, currentOffset, currentOffset, unix.RWF_NOWAIT)
		n = int(moved)
		return errno != unix.EAGAIN
	})
	return n
}
