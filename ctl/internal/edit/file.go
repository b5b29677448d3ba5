// Package edit changes single values in JSON and TOML files that belong to people or
// to other programs, and leaves every other byte as it is. It knows nothing of their meaning.
package edit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// A document is parsed text. Its edits return new text, and leave it as it is.
type document interface {
	get(path []string) jsontext.Value
	source(path []string) string
	set(path []string, value jsontext.Value) (string, error)
	restore(path []string, source string) (string, error)
	remove(path []string) (string, error)
}

// File is a file being edited. A path names members from the top down; in a JSON
// array it names the object whose "name" it is.
type File struct {
	Path string
	// Original is the file as it was read.
	Original Snapshot
	// Mode is the mode that it will be saved with.
	Mode fs.FileMode

	encoding encoding.Encoding
	text     string
	doc      document
}

// Open reads a file: TOML if its name says so, otherwise JSON with comments. A missing file is empty.
func Open(path string) (*File, error) {
	original, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, original)
}

// Parse is Open for a file that has been read already.
func Parse(path string, original Snapshot) (*File, error) {
	f := &File{Path: path, Original: original, Mode: original.Mode, encoding: encodingOf(original.Content)}
	text, err := f.encoding.NewDecoder().Bytes(original.Content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if f.text = string(text); len(original.Content) > 0 && !bytes.Equal(f.Snapshot().Content, original.Content) || strings.Contains(f.text, "\x00") {
		return nil, fmt.Errorf("%s is not valid UTF-8 text; save it as UTF-8", path)
	}
	f.doc, err = f.parse(f.text)
	return f, err
}

// encodingOf goes by the byte-order mark, which the encoding then writes back.
func encodingOf(content []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(content, []byte{0xEF, 0xBB, 0xBF}):
		return unicode.UTF8BOM
	case bytes.HasPrefix(content, []byte{0xFF, 0xFE}):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(content, []byte{0xFE, 0xFF}):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return unicode.UTF8
}

func (f *File) parse(text string) (document, error) {
	if before, ok := f.doc.(*jsonDocument); ok {
		if after := before.reparse(text); after != nil {
			return after, nil
		}
	}
	if filepath.Ext(f.Path) == ".toml" {
		return parseTOML(f.Path, text)
	}
	return parseJSON(f.Path, text)
}

// Get returns the value at path as plain JSON, or nil.
func (f *File) Get(path ...string) jsontext.Value { return f.doc.get(path) }

// Decode stores the value at path, if there is one, in out.
func (f *File) Decode(out any, path ...string) error {
	if value := f.Get(path...); value != nil {
		// The decoder's own words could quote a secret.
		if json.Unmarshal(value, out, jsontext.AllowDuplicateNames(true)) != nil {
			return fmt.Errorf("%s: %q has a value of the wrong type", f.Path, strings.Join(path, "."))
		}
	}
	return nil
}

// Source returns the value at path as it is written, for Restore. It is empty if
// that text would not stand on its own.
func (f *File) Source(path []string) string { return f.doc.source(path) }

// Set stores a JSON value at path, and makes the parents that it needs; nil removes
// what is there. In TOML the value must be an object.
func (f *File) Set(path []string, value jsontext.Value) error {
	if value == nil {
		return f.adopt(f.doc.remove(path))
	}
	return f.adopt(f.doc.set(path, value))
}

// Restore stores what Source returned.
func (f *File) Restore(path []string, source string) error {
	return f.adopt(f.doc.restore(path, source))
}

// adopt takes on edited text only if it still parses.
func (f *File) adopt(text string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	doc, err := f.parse(text)
	if err != nil {
		return fmt.Errorf("%s cannot be changed as it is laid out; edit it by hand", f.Path)
	}
	f.text, f.doc = text, doc
	return nil
}

// Snapshot returns the file as it would be saved.
func (f *File) Snapshot() Snapshot {
	// Any text can be written in a Unicode encoding.
	content, _ := f.encoding.NewEncoder().Bytes([]byte(f.text))
	return Snapshot{Exists: f.Original.Exists || f.text != "", Content: content, Mode: f.Mode}
}

// Update opens a file, changes it and saves it. It starts again if another program writes the file meanwhile.
func Update(path string, change func(*File) error) error {
	const attempts = 5
	for attempt := 1; ; attempt++ {
		f, err := Open(path)
		if err != nil {
			return err
		}
		if err := change(f); err != nil {
			return err
		}
		if err := Swap(path, f.Original, f.Snapshot()); !errors.Is(err, ErrChanged) || attempt == attempts {
			return err
		}
	}
}

func lineEnding(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func lineStart(text string, offset int) int { return strings.LastIndexByte(text[:offset], '\n') + 1 }

// lineEnd returns the offset just past the line that holds offset.
func lineEnd(text string, offset int) int {
	if i := strings.IndexByte(text[offset:], '\n'); i >= 0 {
		return offset + i + 1
	}
	return len(text)
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
