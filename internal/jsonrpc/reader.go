package jsonrpc

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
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

// TooLargeError reports a line that was skipped. The Reader can go on.
type TooLargeError struct {
	Size, Limit int
	// Envelope holds the id and the method, as far as they could be found.
	Envelope Message
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the message has %d bytes, and the limit is %d bytes (%d MiB)", e.Size, e.Limit, e.Limit>>20)
}

// WasResponse reports whether the line answered a request, whose sender must then get Response.
func (e *TooLargeError) WasResponse() bool { return e.Envelope.IsResponse() && e.Envelope.ID != "" }

// Response stands in for the response to a skipped request, or for a skipped response.
func (e *TooLargeError) Response() Message {
	return Errorf(CodeInvalidRequest, "%v", e).Response(e.Envelope.ID)
}

// Next returns the next line that is not blank, trimmed. The caller may keep it.
// It has not been checked to be JSON.
func (r *Reader) Next() (Raw, error) {
	for {
		part, err := r.input.ReadSlice('\n')
		var line Raw
		if errors.Is(err, bufio.ErrBufferFull) || len(part) > r.limit {
			line, err = r.longLine(part, err)
		} else {
			line = Raw(trim(part))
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
	defer longLines.Put(kept)
	kept.Reset()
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
		return Raw(trim(kept.Bytes())), err
	}
	head := kept.Bytes()[:min(kept.Len(), 4096)]
	return "", &TooLargeError{Size: size, Limit: r.limit, Envelope: Salvage(Raw(trim(head)), Raw(tail))}
}

func lastBytes(b []byte) []byte { return b[max(0, len(b)-tailBytes):] }

// closingMembers matches the strings and numbers that stand just before the last
// brace, and that are therefore the message's own members.
var closingMembers = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:,\s*"\w+"\s*:\s*(?:-?\d+|"(?:[^"\\]|\\.)*")\s*)+}\s*$`)
})

// Salvage finds the id and the method of a message that cannot be parsed, from
// its two ends, so that the party that waits for it can be told.
func Salvage(head, tail Raw) Message {
	opening, _ := Parse(head)
	closing, _ := Parse(`{"":0` + Raw(closingMembers().Find(lastBytes(tail.Bytes()))))
	id := cmp.Or(closing.ID, opening.ID)
	if !id.IsString() && !id.IsNumber() {
		id = ""
	}
	return Message{ID: id.Clone(), Method: strings.Clone(cmp.Or(opening.Method, closing.Method))}
}

// ClaimsToBeMessage tells a broken message from other text, by a "jsonrpc" near either end.
func ClaimsToBeMessage(text Raw) bool {
	b, marker := text.Bytes(), []byte(`"jsonrpc"`)
	return text.IsObject() && (bytes.Contains(b[:min(len(b), tailBytes)], marker) || bytes.Contains(lastBytes(b), marker))
}
