//go:build unix

package rawio_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/internal/ipc/rawio"
)

func pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

func TestMoreThanAPipeHoldsArrivesWhole(t *testing.T) {
	r, w := pipe(t)
	sent := bytes.Repeat([]byte("0123456789abc"), 100_000)
	go func() {
		defer w.Close()
		if n, err := rawio.Wrap(w).Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d of %d bytes: %v", n, len(sent), err)
		}
	}()
	if got, err := io.ReadAll(rawio.Wrap(r)); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d of %d bytes: %v", len(got), len(sent), err)
	}
}

func TestARegularFileIsReadAndWrittenAtItsOffset(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "lines"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	stream := rawio.Wrap(file)
	_, first := io.WriteString(stream, "one\n")
	_, second := io.WriteString(stream, "two\n")
	_, seek := file.Seek(1, io.SeekStart)
	got, read := io.ReadAll(stream)
	if err := errors.Join(first, second, seek, read); err != nil || string(got) != "ne\ntwo\n" {
		t.Errorf("read %q: %v", got, err)
	}
}

func TestErrorsAreThoseOfTheFile(t *testing.T) {
	r, w := pipe(t)
	writer := rawio.Wrap(w)
	_ = w.SetWriteDeadline(time.Now().Add(10 * time.Millisecond))
	n, err := writer.Write(make([]byte, 8<<20))
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a write that nobody reads: %v", err)
	}
	if _, err := io.ReadFull(r, make([]byte, n)); err != nil {
		t.Errorf("reading the %d bytes that were counted: %v", n, err)
	}
	_, _ = w.SetWriteDeadline(time.Time{}), r.Close()
	if n, err := writer.Write([]byte("x")); n != 0 || !errors.Is(err, syscall.EPIPE) {
		t.Errorf("a write to a broken pipe: %d, %v", n, err)
	}
	if _, err := rawio.Wrap(r).Read(make([]byte, 1)); !errors.Is(err, os.ErrClosed) {
		t.Errorf("a read of a closed file: %v", err)
	}
}
