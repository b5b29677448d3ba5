package tree

import (
	"crypto/rand"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// pipe makes a named pipe, because an anonymous one knows no deadlines. Only our
// end is overlapped: programs expect their standard handles to be synchronous.
func pipe(weWrite bool) (ours, theirs *os.File, err error) {
	name := `\\.\pipe\mcpmux-stdio-` + rand.Text()
	var direction, access uint32 = windows.PIPE_ACCESS_INBOUND, windows.GENERIC_WRITE | windows.FILE_READ_ATTRIBUTES
	if weWrite {
		direction, access = windows.PIPE_ACCESS_OUTBOUND, windows.GENERIC_READ|windows.FILE_WRITE_ATTRIBUTES
	}
	const instances, bufferBytes = 1, 64 << 10
	server, err := windows.CreateNamedPipe(windows.StringToUTF16Ptr(name),
		direction|windows.FILE_FLAG_OVERLAPPED|windows.FILE_FLAG_FIRST_PIPE_INSTANCE,
		windows.PIPE_TYPE_BYTE|windows.PIPE_REJECT_REMOTE_CLIENTS, instances, bufferBytes, bufferBytes, 0, nil)
	if err != nil {
		return nil, nil, err
	}
	client, err := windows.CreateFile(windows.StringToUTF16Ptr(name), access, 0, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		_ = windows.CloseHandle(server)
		return nil, nil, err
	}
	return os.NewFile(uintptr(server), name), os.NewFile(uintptr(client), name), nil
}

// interrupt is a last resort: nothing leaves a job, so the pipe ends with the tree.
func interrupt(pipe *os.File) { _ = pipe.SetReadDeadline(time.Now().Add(Grace)) }

func readPending(*os.File, []byte) int { return 0 }

// Unread reports whether a process is known not to have read all that was written to its stdin. A flush of a
// pipe lasts until it has, or has ended. It gets a handle of its own, so that closing stdin does not wait for it.
func Unread(stdin *os.File) bool {
	var pipe windows.Handle
	if raw, err := stdin.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			self := windows.CurrentProcess()
			_ = windows.DuplicateHandle(self, windows.Handle(fd), self, &pipe, 0, false, windows.DUPLICATE_SAME_ACCESS)
		})
	}
	flushed := make(chan struct{})
	go func() {
		defer close(flushed)
		_, _ = windows.FlushFileBuffers(pipe), windows.CloseHandle(pipe)
	}()
	select {
	case <-flushed:
		return false
	case <-time.After(250 * time.Millisecond):
		return true
	}
}
