package stdio

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/internal/ipc/rawio"
)

// output reads a server's stdout. It can stop between two lines, so that the next daemon misses nothing.
type output struct {
	file     *os.File
	raw      io.Reader
	bytes    *atomic.Int64
	midLine  bool
	stopping atomic.Bool
}

func newOutput(stdout *os.File, bytes *atomic.Int64) *output {
	return &output{file: stdout, raw: rawio.Wrap(stdout), bytes: bytes}
}

func (o *output) Read(buffer []byte) (int, error) {
	for o.midLine || !o.stopping.Load() {
		n, err := o.raw.Read(buffer)
		if n > 0 {
			o.bytes.Add(int64(n))
			o.midLine = buffer[n-1] != '\n'
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		_ = o.file.SetReadDeadline(time.Time{})
	}
	return 0, io.EOF
}

func (o *output) stopAtLineEnd() {
	o.stopping.Store(true)
	_ = o.file.SetReadDeadline(time.Now())
}

// counter counts what a server writes to its stderr.
type counter struct{ *atomic.Int64 }

func (c counter) Write(text []byte) (int, error) {
	c.Add(int64(len(text)))
	return len(text), nil
}
