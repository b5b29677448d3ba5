package tree

import (
	"io"
	"os"
)

// Stdio holds one side's ends of stdin, stdout and stderr.
type Stdio [3]*os.File

// OpenStdio makes the pipes for a process. Our ends honour deadlines.
func OpenStdio() (ours, theirs Stdio, err error) {
	for fd := range ours {
		if ours[fd], theirs[fd], err = pipe(fd == 0); err != nil {
			ours.Close()
			theirs.Close()
			return Stdio{}, Stdio{}, err
		}
	}
	return ours, theirs, nil
}

// Close closes all three.
func (s Stdio) Close() {
	for _, file := range s {
		_ = file.Close()
	}
}

// Relay copies from a pipe, and keeps draining it if the writer fails. finish
// copies what is in the pipe by then, and waits for no one who still holds it.
func Relay(from *os.File, to io.Writer) (finish func()) {
	if to == nil {
		to = io.Discard
	}
	buffer := make([]byte, 4096)
	interrupted := make(chan struct{})
	go func() {
		defer close(interrupted)
		for {
			n, err := from.Read(buffer)
			if n > 0 {
				_, _ = to.Write(buffer[:n])
			}
			if err != nil {
				return
			}
		}
	}()
	return func() {
		interrupt(from)
		<-interrupted
		const largestPipe = 1 << 20
		for copied := 0; copied < largestPipe; {
			n := readPending(from, buffer)
			if n == 0 {
				break
			}
			copied += n
			_, _ = to.Write(buffer[:n])
		}
		_ = from.Close()
	}
}
