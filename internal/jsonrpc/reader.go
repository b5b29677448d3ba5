package jsonrpc

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
)

// Reader splits a stream into lines of a limited size.
type Reader struct {
	input *bufio.Reader
	limit int
	// long holds the last line, if that did not fit the input's buffer.
	long *bytes.Buffer
}

// NewReader reads lines of up to limit bytes from input.
func NewReader(input io.Reader, limit int) *Reader {
	return &Reader{input: bufio.NewReaderSize(input, 64<<10), limit: limit}
}

// TooLargeError reports a line that was skipped. The Reader can go on.
type TooLargeError struct {
	Size, Limit int
	// Envelope holds the id and the method, as far as they could be found.
	Envelope Message
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the message has %d bytes, and the limit is %d bytes (%d MiB)", e.Size, e.Limit, e.Limit>>20)
}

// Rejection says who must be told.
func (e *TooLargeError) Rejection() Rejection {
	r := Rejection{Fault: Errorf(CodeInvalidRequest, "%v", e), Envelope: e.Envelope}
	if !r.WasResponse() {
		r.Refusal = r.Response()
	}
	return r
}

// WasResponse is that of the Rejection.
func (e *TooLargeError) WasResponse() bool { return e.Rejection().WasResponse() }

// Response is that of the Rejection.
func (e *TooLargeError) Response() Message { return e.Rejection().Response() }

// Next returns the next line that is not blank, trimmed. The caller may keep it.
// It has not been checked to be JSON.
func (r *Reader) Next() (Raw, error) {
	line, err := r.borrow()
	return line.Clone(), err
}

// Each gives every line to take, or to reject if it is too large. It returns nil at the end of the input.
func (r *Reader) Each(take func(line Raw), reject func(Rejection)) error {
	return r.EachBorrowed(func(line Raw) { take(line.Clone()) }, reject)
}

// EachBorrowed is Each without the copy: a line is overwritten once take has returned.
func (r *Reader) EachBorrowed(take func(line Raw), reject func(Rejection)) error {
	for {
		if line, err := r.borrow(); err == nil {
			take(line)
		} else if tooLarge, skipped := errors.AsType[*TooLargeError](err); skipped {
			reject(tooLarge.Rejection())
		} else if errors.Is(err, io.EOF) {
			return nil
		} else {
			return err
		}
	}
}

func (r *Reader) borrow() (Raw, error) {
	for {
		if r.long != nil {
			longLines.Put(r.long)
			r.long = nil
		}
		part, err := r.input.ReadSlice('\n')
		var line Raw
		if errors.Is(err, bufio.ErrBufferFull) || len(part) > r.limit {
			line, err = r.longLine(part, err)
		} else {
			line = Own(trim(part))
		}
		if line != "" {
			return line, nil
		}
		if err != nil {
			return "", err
		}
	}
}

func trim(line []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(line, []byte("\uFEFF")), whitespace)
}

var longLines = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// tailBytes is how much of a skipped line's end is searched for its id.
const tailBytes = 512

func (r *Reader) longLine(part []byte, err error) (Raw, error) {
	kept := longLines.Get().(*bytes.Buffer)
	kept.Reset()
	r.long = kept
	var tail []byte
	size := 0
	for {
		if size <= r.limit {
			kept.Write(part)
		}
		size += len(part)
		tail = append(tail[:copy(tail, lastBytes(tail))], lastBytes(part)...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
		part, err = r.input.ReadSlice('\n')
	}
	if size -= len(tail) - len(bytes.TrimSuffix(bytes.TrimSuffix(tail, []byte("\n")), []byte("\r"))); size <= r.limit {
		return Own(trim(kept.Bytes())), err
	}
	head := kept.Bytes()[:min(kept.Len(), 4096)]
	return "", &TooLargeError{Size: size, Limit: r.limit, Envelope: Salvage(Raw(trim(head)), Raw(tail))}
}

func lastBytes(b []byte) []byte { return b[max(0, len(b)-tailBytes):] }
