// Package edit changes single values in JSON, TOML and YAML files that belong to people or
// to other programs, and leaves every other byte as it is. It knows nothing of their meaning.
package edit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// Edit stores a JSON value at a path, and makes the parents that it needs. A path names
// members from the top down; in a JSON array it names the object whose "name" it is.
type Edit struct {
	Path []string
	// Value of nil removes what is there. In TOML a new value must be an object.
	Value jsontext.Value
	// Source is Value as File.Source once returned it, or empty.
	Source string
}

// A document is parsed text in one of the formats.
type document interface {
	// values is what the text means.
	values() *node
	source(path []string) string
	check(Edit) error
	apply([]Edit) error
	bytes() []byte
}

// File is a file being edited.
type File struct {
	Path string
	// Original is the file as it was read.
	Original Snapshot
	// Mode is the mode that it will be saved with.
	Mode fs.FileMode

	// encoding is nil for UTF-8 without a byte-order mark.
	encoding encoding.Encoding
	// bareCR is set if the lines end in \r alone. The parsers are given \n.
	bareCR  bool
	doc     document
	changed bool
}

// Open reads a file: TOML, YAML or the front matter of Markdown if its name says so, otherwise JSON with comments. A missing file is empty.
func Open(path string) (*File, error) {
	original, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, original)
}

// Parse is Open for a file that has been read already.
func Parse(path string, original Snapshot) (f *File, err error) {
	f = &File{Path: path, Original: original, Mode: original.Mode, encoding: encodingOf(original.Content)}
	text := original.Content
	if f.encoding != nil {
		if text, err = f.encoding.NewDecoder().Bytes(text); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if f.bareCR = bytes.ContainsRune(text, '\r') && !bytes.ContainsRune(text, '\n'); f.bareCR {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 || !bytes.Equal(f.encode(text), original.Content) {
		return nil, fmt.Errorf("%s is not valid UTF-8 text; save it as UTF-8", path)
	}
	switch filepath.Ext(path) {
	case ".toml":
		f.doc, err = parseLines(path, string(text), parseTOML)
	case ".yaml":
		f.doc, err = parseLines(path, string(text), parseYAML)
	case ".md":
		f.doc, err = parseLines(path, string(text), parseFrontMatter)
	default:
		f.doc, err = parseJSON(path, text)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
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
	return nil
}

func (f *File) encode(text []byte) []byte {
	if f.bareCR {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r"))
	}
	if f.encoding != nil {
		// Any text can be written in a Unicode encoding.
		text, _ = f.encoding.NewEncoder().Bytes(text)
	}
	return text
}

// Get returns the value at path as plain JSON, or nil.
func (f *File) Get(path ...string) jsontext.Value { return f.doc.values().at(path).value() }

// Kind is that of the value at path, or 0 if there is none. Unlike Get, it copies nothing.
func (f *File) Kind(path ...string) jsontext.Kind { return f.doc.values().at(path).kind() }

// Names returns those of the members of the object at path, in their order.
func (f *File) Names(path ...string) []string { return f.doc.values().at(path).names() }

// Lenient reports whether a JSON file has comments or trailing commas, which some programs reject.
func (f *File) Lenient() bool {
	doc, isJSON := f.doc.(*jsonDocument)
	return isJSON && doc.lenient
}

// Decode stores the value at path, if there is one, in out.
func (f *File) Decode(out any, path ...string) error {
	if value := f.Get(path...); value != nil {
		// The decoder's own words could quote a secret.
		if json.Unmarshal(value, out, asWritten) != nil {
			return fmt.Errorf("%s: %q has a value of the wrong type", f.Path, strings.Join(path, "."))
		}
	}
	return nil
}

// Source returns the value at path as it is written, for an Edit that puts it back.
// It is empty if that text would not stand on its own.
func (f *File) Source(path []string) string { return f.doc.source(path) }

// Check says why the file's layout does not allow an edit, and changes nothing.
func (f *File) Check(path []string, value jsontext.Value) error {
	return f.doc.check(Edit{Path: path, Value: value})
}

// Set makes one edit.
func (f *File) Set(path []string, value jsontext.Value) error {
	return f.Apply(Edit{Path: path, Value: value})
}

// Apply makes edits of which none lies within another, in a time that is linear in the file's size.
// After an error the file must not be saved.
func (f *File) Apply(edits ...Edit) error {
	var needed []Edit
	for _, e := range edits {
		if !Equal(f.Get(e.Path...), e.Value) {
			needed = append(needed, e)
		}
	}
	if needed == nil {
		return nil
	}
	f.changed = true
	if err := f.doc.apply(needed); err != nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	return nil
}

// Snapshot returns the file as it would be saved.
func (f *File) Snapshot() Snapshot {
	if !f.changed {
		return Snapshot{Exists: f.Original.Exists, Content: f.Original.Content, Mode: f.Mode}
	}
	return Snapshot{Exists: true, Content: f.encode(f.doc.bytes()), Mode: f.Mode}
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

func lineEnding(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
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
