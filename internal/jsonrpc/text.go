package jsonrpc

import "slices"

// largePart is the size from which a value is referred to rather than copied.
const largePart = 16 << 10

// Text collects messages for writing. The zero Text is empty.
type Text struct {
	parts [][]byte
	open  []byte // follows the parts
	size  int
}

// Add appends a message, with no newline.
func (t *Text) Add(m Message) {
	t.open = slices.Grow(t.open, min(m.Size(), largePart/16))
	m.emit(t.Write)
}

// AddLine appends a message and a newline.
func (t *Text) AddLine(m Message) {
	t.Add(m)
	t.Write("\n")
}

// Write appends anything.
func (t *Text) Write(part Raw) {
	t.size += len(part)
	if len(part) < largePart {
		t.open = append(t.open, part...)
		return
	}
	t.parts, t.open = append(t.parts, t.open, part.Bytes()), t.open[len(t.open):]
}

// Len is the number of bytes.
func (t *Text) Len() int { return t.size }

// Parts returns the bytes in order, for reading only.
func (t *Text) Parts() [][]byte {
	return slices.DeleteFunc(append(slices.Clip(t.parts), t.open), func(part []byte) bool { return len(part) == 0 })
}
