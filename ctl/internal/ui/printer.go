// Package ui owns how mcpctl prints and asks. Every value that passes through it
// is escaped, so text from a server or a file cannot steer the terminal.
package ui

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// Printer writes to one stream.
type Printer struct {
	w        io.Writer
	terminal bool
	colour   bool
	width    int // 0 is no limit: a pipe gets whole values
}

// NewPrinter prints to w, in colour and within its width if it is a terminal.
func NewPrinter(w io.Writer) *Printer {
	p := &Printer{w: w}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.terminal = os.Getenv("TERM") != "dumb" && enableEscapes(file)
		p.colour = p.terminal && os.Getenv("NO_COLOR") == ""
		p.width, _, _ = term.GetSize(int(file.Fd()))
	}
	return p
}

// IsTerminal reports whether a person reads the stream, on a terminal that can redraw.
func (p *Printer) IsTerminal() bool { return p.terminal }

// Printf escapes every string, error and Stringer among args, and colours every
// Text. The format is printed as it is, so it must be the program's own.
func (p *Printer) Printf(format string, args ...any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		safe[i] = p.safe(arg)
	}
	p.write(fmt.Sprintf(format, safe...))
}

func (p *Printer) safe(arg any) any {
	if text, ok := arg.(Text); ok {
		return p.paint(text)
	}
	if value := reflect.ValueOf(arg); value.IsValid() && (value.CanInt() || value.CanUint() || value.CanFloat()) {
		return arg
	}
	return Escape(fmt.Sprint(arg))
}

func (p *Printer) paint(t Text) string {
	if !p.colour || t.colour == "" || t.text == "" {
		return t.text
	}
	return "\x1b[" + t.colour + "m" + t.text + "\x1b[0m"
}

// A closed pipe ends the process by its signal, and no other fault has anywhere to be told.
func (p *Printer) write(s string) { _, _ = io.WriteString(p.w, s) }

// IsBounded reports whether the stream has a width, as a terminal does. A pipe gets whole values.
func (p *Printer) IsBounded() bool { return p.width > 0 }

// Hanging prints label and then text, which on a terminal wraps at spaces and goes on under
// its own first word, unless that would leave it less than two thirds of the line.
func (p *Printer) Hanging(label, text Text) {
	used := runewidth.StringWidth(label.text)
	prefix, indent := p.paint(label), used
	if p.IsBounded() && indent > p.width/3 {
		indent = 4
	}
	for line := range strings.SplitSeq(text.text, "\n") {
		for _, part := range wrap(line, used-indent, p.width-indent) {
			p.write(prefix + p.paint(Text{text: part, colour: text.colour}) + "\n")
			prefix, used = strings.Repeat(" ", indent), indent
		}
	}
}

// A word takes in the space that follows it, and a command: one between backquotes, or mcpctl with its next words.
var words = regexp.MustCompile("(?:`mcp[^`]*`|" + `\bmcpctl(?: (?:'[^']*'|\\'|[^ ,;'])+){1,5}|[^ ])+ ?| `)

// wrap never splits a word, so that a path, a URL or a command can still be copied. Of the first line, some may be used already.
func wrap(line string, used, width int) []string {
	if width <= 0 {
		return []string{line}
	}
	var lines []string
	start, end := 0, 0
	for _, word := range words.FindAllString(line, -1) {
		if used > 0 && word != " " && used+runewidth.StringWidth(strings.TrimSuffix(word, " ")) > width {
			lines = append(lines, strings.TrimRight(line[start:end], " "))
			start, used = end, 0
		}
		end += len(word)
		used += runewidth.StringWidth(word)
	}
	return append(lines, line[start:])
}

// JSON prints value, indented. A nil slice is [] and a nil map {}.
func (p *Printer) JSON(value any) error { return p.json(value, jsontext.WithIndent("  ")) }

// JSONLine prints value on one line.
func (p *Printer) JSONLine(value any) error { return p.json(value, jsontext.Multiline(false)) }

func (p *Printer) json(value any, layout json.Options) error {
	encoded, err := json.Marshal(value, layout, json.Deterministic(true),
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return fmt.Errorf("encoding the output: %w", err)
	}
	// JSON itself escapes only the controls below a space.
	var out strings.Builder
	for _, r := range string(encoded) {
		if r == '\n' || !hidden(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	_, err = io.WriteString(p.w, out.String()+"\n")
	return err
}
