package process

import (
	"io"
	"os"
)

// stdio holds one side's ends of stdin, stdout and stderr.
type stdio [3]*os.File

func openStdio() (ours, theirs stdio, err error) {
	for fd := range ours {
		if ours[fd], theirs[fd], err = pipe(fd == 0); err != nil {
			ours.close()
			theirs.close()
			return stdio{}, stdio{}, err
		}
	}
	return ours, theirs, nil
}

func (s stdio) close() {
	for _, file := range s {
		_ = file.Close()
	}
}

// relay copies from a pipe, and keeps draining it if the writer fails. finish
// copies what is in the pipe by then, and waits for no one who still holds it.
func relay(from *os.File, to io.Writer) (finish func()) {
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
