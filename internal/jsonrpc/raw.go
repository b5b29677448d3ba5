// Package jsonrpc frames JSON-RPC messages and edits them as bytes. What is not
// edited stays as it was sent. It knows nothing of MCP's methods.
package jsonrpc

import (
	"bytes"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// Raw is the text of one valid JSON value. Empty means absent.
type Raw string

// Values that are often needed.
const (
	Null        Raw = "null"
	True        Raw = "true"
	EmptyObject Raw = "{}"
)

// Own turns b into a Raw without a copy. The caller must not change b afterwards.
func Own(b []byte) Raw { return Raw(unsafe.String(unsafe.SliceData(b), len(b))) }

// Bytes returns r without a copy, for reading only.
func (r Raw) Bytes() []byte { return unsafe.Slice(unsafe.StringData(string(r)), len(r)) }

// Clone returns a copy that does not keep alive the message that r is part of.
func (r Raw) Clone() Raw {
	var clone strings.Builder
	clone.Grow(len(r))
	// One long copy cannot be interrupted, and a garbage collection would stop all else until its end.
	for ; len(r) > copyStep; r = r[copyStep:] {
		clone.WriteString(string(r[:copyStep]))
		runtime.Gosched()
	}
	clone.WriteString(string(r))
	return Raw(clone.String())
}

const copyStep = 256 << 10

// OneLine makes a text that may have been indented fit to be one line. In JSON a line break is only ever white space.
func (r Raw) OneLine() Raw {
	if strings.IndexByte(string(r), '\n') < 0 {
		return r
	}
	return Raw(strings.TrimSpace(strings.ReplaceAll(string(r), "\n", "\t")))
}

// String encodes s. Invalid UTF-8 becomes U+FFFD.
func String(s string) Raw {
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(s)+2), s)
	return Own(quoted)
}

// Int encodes n.
func Int(n int64) Raw { return Raw(strconv.FormatInt(n, 10)) }

// Array encodes a list of values.
func Array(values []Raw) Raw {
	size := len(values) + 2
	for _, v := range values {
		size += len(v)
	}
	out := append(make([]byte, 0, size), '[')
	for i, v := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, v...)
	}
	return Own(append(out, ']'))
}

// IsObject reports whether r is an object.
func (r Raw) IsObject() bool { return r != "" && r[0] == '{' }

// IsArray reports whether r is an array.
func (r Raw) IsArray() bool { return r != "" && r[0] == '[' }

// IsString reports whether r is a string.
func (r Raw) IsString() bool { return r != "" && r[0] == '"' }

// IsNumber reports whether r is a number.
func (r Raw) IsNumber() bool { return r != "" && (r[0] == '-' || r[0] >= '0' && r[0] <= '9') }

// Text decodes a string. Any other value gives "".
func (r Raw) Text() string {
	if !r.IsString() {
		return ""
	}
	if strings.IndexByte(string(r), '\\') < 0 {
		return string(r[1 : len(r)-1])
	}
	text, _ := jsontext.AppendUnquote(nil, r)
	return string(text)
}

// Int decodes an integer.
func (r Raw) Int() (n int64, ok bool) {
	n, err := strconv.ParseInt(string(r), 10, 64)
	return n, err == nil
}

// Key is equal for two spellings of one id, and differs for 1 and "1".
func (r Raw) Key() Raw {
	if r.IsString() && strings.IndexByte(string(r), '\\') >= 0 {
		return String(r.Text())
	}
	return r
}

// Get follows a path of member names.
func (r Raw) Get(path ...string) Raw {
	for _, name := range path {
		r = r.Object().Get(name)
	}
	return r
}

// Elements returns the values of an array, and nil for anything else.
func (r Raw) Elements() []Raw {
	if !r.IsArray() {
		return nil
	}
	s := scan(r)
	defer s.release()
	if _, err := s.ReadToken(); err != nil {
		return nil
	}
	var elements []Raw
	for s.PeekKind() != ']' {
		element, err := s.value()
		if err != nil {
			return nil
		}
		elements = append(elements, element)
	}
	return elements
}

// MapElements passes each value of an array through edit. If none changes, it returns r itself.
func (r Raw) MapElements(edit func(Raw) Raw) Raw {
	elements, changed := r.Elements(), false
	for i, element := range elements {
		if edited := edit(element); edited != element {
			elements[i], changed = edited, true
		}
	}
	if !changed {
		return r
	}
	return Array(elements)
}

// MapObjects is MapElements for an edit of members. It reads and copies the array only once.
func (r Raw) MapObjects(edit func(Object) Object) Raw {
	if !r.IsArray() {
		return r
	}
	s := scan(r)
	defer s.release()
	var out []byte
	copied := 0
	_, err := s.ReadToken()
	for err == nil && s.PeekKind() != ']' {
		var element Object
		if element, err = s.object(); err != nil {
			return r
		}
		if edited := edit(element); edited.src != element.src {
			if out == nil {
				out = make([]byte, 0, len(r)+len(r)/8)
			}
			out, copied = append(out, r[copied:s.offset()-len(element.src)]...), s.offset()
			edited.emit(func(part Raw) { out = append(out, part...) })
		}
	}
	if out == nil {
		return r
	}
	return Own(append(out, r[copied:]...))
}

// Edit passes the value at a path of member names through edit, if there is one.
func (r Raw) Edit(edit func(Raw) Raw, path ...string) Raw {
	if len(path) == 0 {
		return edit(r)
	}
	return r.Object().Edit(edit, path...).Raw()
}

// MarshalJSON lets a Raw stand in a struct.
func (r Raw) MarshalJSON() ([]byte, error) {
	if r == "" {
		return []byte(Null), nil
	}
	return []byte(r), nil
}

// UnmarshalJSON lets a Raw stand in a struct.
func (r *Raw) UnmarshalJSON(b []byte) error {
	*r = Raw(b)
	return nil
}

// scanner walks src and hands out parts of it, never copies.
type scanner struct {
	jsontext.Decoder
	input bytes.Buffer // the decoder reads a bytes.Buffer in place
	src   Raw
}

var (
	scanners = sync.Pool{New: func() any { return new(scanner) }}
	// Whether these are faults is for the two ends to say.
	anyNames, anyBytes = jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)
)

func scan(src Raw) *scanner {
	s := scanners.Get().(*scanner)
	s.load(src)
	return s
}

func (s *scanner) load(src Raw) {
	s.src, s.input = src, *bytes.NewBuffer(src.Bytes())
	s.Reset(&s.input, anyNames, anyBytes)
}

func (s *scanner) release() {
	s.load("")
	scanners.Put(s)
}

func (s *scanner) offset() int { return int(s.InputOffset()) }

func (s *scanner) value() (Raw, error) {
	v, err := s.ReadValue()
	if err != nil {
		return "", err
	}
	return s.src[s.offset()-len(v) : s.offset()], nil
}
