package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxFileBytes bounds a config file, an envFile and a ${file:} file.
	MaxFileBytes = 1 << 20
	// maxBrackets bounds the parser's recursion.
	maxBrackets = 20_000
)

// Load reads and parses a file. The error is one of reading, such as
// fs.ErrNotExist; faults of the content are in the File's diagnostics.
func Load(path string) (*File, error) {
	content, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, content), nil
}

// ReadFile reads a regular file of at most MaxFileBytes. Opening a pipe could block for ever.
func ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file")}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content := bytes.NewBuffer(make([]byte, 0, min(info.Size(), MaxFileBytes)+bytes.MinRead))
	if _, err := content.ReadFrom(io.LimitReader(file, MaxFileBytes+1)); err != nil {
		return nil, err
	}
	if content.Len() > MaxFileBytes {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errTooLarge}
	}
	return content.Bytes(), nil
}

var errTooLarge = errors.New("larger than the limit of 1 MiB")

// Unreadable returns the broken File that stands for one that could not be read.
func Unreadable(path string, cause error) *File {
	r := newReader(path, nil)
	r.breakAt(1, "cannot read the file: %v", withoutPath(cause))
	return r.finish()
}

// Parse reads a config. The path is for messages, and its folder is where relative paths start.
func Parse(path string, content []byte) *File {
	if len(content) > MaxFileBytes {
		return Unreadable(path, errTooLarge)
	}
	text, err := decode(content)
	if err != nil {
		return Unreadable(path, err)
	}
	r := newReader(path, []byte(lineEnds.Replace(string(text))))
	if top, ok := r.syntax(); ok {
		r.readFile(top)
	}
	return r.finish()
}

// The parsers end a comment at \n alone, and would take a whole file with \r for one.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decode drops a byte-order mark, and converts the UTF-16 that one announces.
func decode(content []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return text, err
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// A reader builds one File and collects what is wrong with it.
type reader struct {
	file     *File
	text     []byte
	newlines []int
	// server is the name of the entry being read, if any.
	server string
	// positions holds each name's index in file.Servers.
	positions map[string]int
}

func newReader(path string, text []byte) *reader {
	r := &reader{text: text, positions: map[string]int{}, file: &File{
		Path: path, IdleTimeoutMs: DefaultIdleTimeoutMs, RequestTimeoutMs: DefaultRequestTimeoutMs, MaxNameLength: DefaultMaxNameLength,
		MinReleaseAgeMs: DefaultMinReleaseAgeMs,
	}}
	for i, c := range text {
		if c == '\n' {
			r.newlines = append(r.newlines, i)
		}
	}
	return r
}

func (r *reader) finish() *File {
	slices.SortStableFunc(r.file.Diagnostics, func(a, b Diagnostic) int { return a.Line - b.Line })
	if r.file.Broken {
		r.file.Servers, r.file.TenantContext = nil, nil
		// Names can be found in UTF-16 too, once the NULs between their letters are gone.
		r.file.text = bytes.ReplaceAll(r.text, []byte{0}, nil)
	}
	return r.file
}

func (r *reader) lineAt(offset int) int {
	before, _ := slices.BinarySearch(r.newlines, offset)
	return before + 1
}

func (r *reader) line(v hujson.Value) int { return r.lineAt(v.StartOffset) }

func (r *reader) report(severity Severity, line int, format string, args ...any) {
	r.file.Diagnostics = append(r.file.Diagnostics, Diagnostic{
		File: r.file.Path, Line: line, Severity: severity, Server: r.server, Message: fmt.Sprintf(format, args...),
	})
}

func (r *reader) fail(v hujson.Value, format string, args ...any) {
	r.report(Error, r.line(v), format, args...)
}

func (r *reader) warn(v hujson.Value, format string, args ...any) {
	r.report(Warning, r.line(v), format, args...)
}

func (r *reader) breakAt(line int, format string, args ...any) {
	r.file.Broken = true
	r.report(Error, line, format, args...)
}

// since returns the text of the findings from the given index on.
func (r *reader) since(first int, severity Severity) []string {
	var texts []string
	for _, d := range r.file.Diagnostics[first:] {
		if d.Severity == severity {
			d.Server = ""
			texts = append(texts, d.String())
		}
	}
	return texts
}

var syntaxError = regexp.MustCompile(`(?s)^hujson: line (\d+), column (\d+): (.*)`)

// syntax returns the top-level value, and false if there is none to read.
func (r *reader) syntax() (hujson.Value, bool) {
	if at := firstNonText(r.text); at >= 0 {
		r.breakAt(r.lineAt(at), "this is not UTF-8 text; save the file as UTF-8")
		return hujson.Value{}, false
	}
	if bytes.Count(r.text, []byte("{"))+bytes.Count(r.text, []byte("[")) > maxBrackets {
		r.breakAt(1, "the file has more than the limit of %d objects and lists", maxBrackets)
		return hujson.Value{}, false
	}
	// The parser wants a newline after a comment on the last line.
	text := append(slices.Clip(r.text), '\n')
	if hujson.Extra(text).IsValid() {
		return hujson.Value{}, false
	}
	top, err := hujson.Parse(text)
	if err == nil {
		return top, true
	}
	line, column, cause := 1, 1, err.Error()
	if m := syntaxError.FindStringSubmatch(cause); m != nil {
		line, _ = strconv.Atoi(m[1])
		column, _ = strconv.Atoi(m[2])
		cause = m[3]
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		r.breakAt(r.lineAt(len(bytes.TrimRight(r.text, " \t\r\n"))), "unexpected end of the file; a closing bracket, quote or */ is missing")
	} else {
		r.breakAt(line, "invalid JSON at column %d: %s", column, cmp.Or(ExplainSyntax(cause), cause))
	}
	return hujson.Value{}, false
}

// firstNonText returns the offset of the first NUL or invalid byte, or -1.
func firstNonText(text []byte) int {
	for at := 0; at < len(text); {
		c, size := utf8.DecodeRune(text[at:])
		if c == 0 || c == utf8.RuneError && size == 1 {
			return at
		}
		at += size
	}
	return -1
}

// ExplainSyntax rewords a complaint of the JSON parser, which may quote a secret. It is empty if it has no better words.
func ExplainSyntax(cause string) string {
	switch literal, isLiteral := strings.CutPrefix(cause, "invalid literal: "); {
	case isLiteral && strings.HasPrefix(literal, `"`):
		return `a string holds a line break, a tab or a stray backslash; close it on its line, and write \ as \\`
	case isLiteral:
		return "expected a string in double quotes, a number, true, false or null"
	case strings.HasPrefix(cause, `invalid character '\''`), strings.ContainsAny(cause, "“”‘’„"):
		return `strings need plain double quotes (")`
	case strings.HasPrefix(cause, "invalid character '`'"):
		return "remove the ``` lines, a Markdown fence that was copied with the text"
	case strings.HasPrefix(cause, `invalid character '\u00a0'`):
		return "this is a no-break space, as web pages have them; type a plain one"
	case strings.HasPrefix(cause, "invalid character '#'"):
		return "comments start with //, not #"
	}
	return ""
}
