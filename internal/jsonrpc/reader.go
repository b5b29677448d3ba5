package jsonrpc

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
)

// Reader splits a stream into lines of a limited size.
type Reader struct {
	input *bufio.Reader
	limit int
}

// NewReader reads lines of up to limit bytes from input.
func NewReader(input io.Reader, limit int) *Reader {
	return &Reader{input: bufio.NewReaderSize(input, 64<<10), limit: limit}
}

// Each gives every line that is not blank to take, trimmed and unchecked, or to reject if it is too large.
// It returns nil at the end of the input.
func (r *Reader) Each(take func(line Raw), reject func(Rejection)) error {
	return r.EachBorrowed(func(line Raw) { take(line.Clone()) }, reject)
}

// EachBorrowed is Each without the copy: a line is overwritten once take has returned.
func (r *Reader) EachBorrowed(take func(line Raw), reject func(Rejection)) error {
	for {
		part, err := r.input.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) || len(part) > r.limit {
			err = r.longLine(part, err, take, reject)
		} else {
			give(part, take)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func give(line []byte, take func(Raw)) {
	if line = trim(line); len(line) > 0 {
		take(Own(line))
	}
}

func trim(line []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(line, []byte("\uFEFF")), whitespace)
}

var longLines = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// tailBytes is how much of a skipped line's end is searched for its id.
const tailBytes = 512

// longLine reads the rest of a line that starts with part, and returns the error of the last read.
func (r *Reader) longLine(part []byte, err error, take func(Raw), reject func(Rejection)) error {
	kept := longLines.Get().(*bytes.Buffer)
	defer longLines.Put(kept)
	kept.Reset()
	var tail []byte
	size := 0
	for {
		if size <= r.limit {
			write(kept, part)
		}
		size += len(part)
		tail = append(tail[:copy(tail, lastBytes(tail))], lastBytes(part)...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
		part, err = r.input.ReadSlice('\n')
	}
	if size -= len(tail) - len(bytes.TrimSuffix(bytes.TrimSuffix(tail, []byte("\n")), []byte("\r"))); size <= r.limit {
		give(kept.Bytes(), take)
		return err
	}
	head := kept.Bytes()[:min(kept.Len(), 4096)]
	rejection := Rejection{
		Fault:    Errorf(CodeInvalidRequest, "the message has %d bytes, and the limit is %d bytes (%d MiB)", size, r.limit, r.limit>>20),
		Envelope: Salvage(Raw(trim(head)), Raw(tail)),
	}
	if !rejection.WasResponse() {
		rejection.Refusal = rejection.Response()
	}
	reject(rejection)
	return err
}

// write grows a buffer in steps, for the reason that Clone has.
func write(buffer *bytes.Buffer, part []byte) {
	if old := buffer.Bytes(); buffer.Available() < len(part) {
		*buffer = *bytes.NewBuffer(make([]byte, 0, 2*len(old)+len(part)))
		for step := range slices.Chunk(old, copyStep) {
			buffer.Write(step)
			runtime.Gosched()
		}
	}
	buffer.Write(part)
}

func lastBytes(b []byte) []byte { return b[max(0, len(b)-tailBytes):] }
