package rawio

import (
	"io"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

type stream struct {
	plain            io.ReadWriter
	reading, writing *transfer
}

// Wrap behaves as plain does, provided that no two reads, and no two writes, run at once. Whatever
// moves no byte is left to plain, so errors, the end of input and older kernels are its business.
func Wrap(plain Descriptor) io.ReadWriter {
	raw, err := plain.SyscallConn()
	if err != nil {
		return plain
	}
	return stream{plain, newTransfer(raw, syscall.RawConn.Read, unix.SYS_PREADV2), newTransfer(raw, syscall.RawConn.Write, unix.SYS_PWRITEV2)}
}

func (s stream) Read(b []byte) (int, error) {
	if n := s.reading.move(b); n > 0 {
		return n, nil
	}
	return s.plain.Read(b)
}

func (s stream) Write(b []byte) (written int, err error) {
	for written < len(b) {
		n := s.writing.move(b[written:])
		if n <= 0 {
			n, err = s.plain.Write(b[written:])
			return written + n, err
		}
		written += n
	}
	return written, nil
}

// transfer is one direction. It is made once, so that a message leaves no garbage.
type transfer struct {
	vector unix.Iovec
	moved  int
	run    func()
}

// A transfer must never block, or it would hold up other goroutines. It asks for RWF_NOWAIT,
// since another process that shares the descriptor can take O_NONBLOCK away.
func newTransfer(raw syscall.RawConn, whenReady func(syscall.RawConn, func(fd uintptr) bool) error, trap uintptr) *transfer {
	const currentOffset = ^uintptr(0)
	t := &transfer{}
	try := func(fd uintptr) bool {
		moved, _, errno := unix.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(&t.vector)), 1, currentOffset, currentOffset, unix.RWF_NOWAIT)
		t.moved = int(moved)
		return errno != unix.EAGAIN
	}
	t.run = func() { _ = whenReady(raw, try) }
	return t
}

func (t *transfer) move(b []byte) int {
	t.vector.Base, t.moved = unsafe.SliceData(b), 0
	t.vector.SetLen(len(b))
	t.run()
	t.vector.Base = nil
	return t.moved
}
