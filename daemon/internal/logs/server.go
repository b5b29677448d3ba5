package logs

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/internal/redact"
)

const (
	// A longer line is cut, not folded, so that no secret slips through in two halves.
	longestLine = 64 << 10
	lineBreak   = " | "
	tailBytes   = 400
	recentBytes = 8 << 10
)

// Server is the log of one run of an instance. It may be used concurrently.
type Server struct {
	// OnLine, if set before the first write, is given each line of stderr. It must not block or log.
	OnLine func(string)

	file    io.Writer
	secrets *redact.Redactor

	mu      sync.Mutex
	partial []byte
	tail    string
	// recent holds the last whole lines.
	recent []byte
}

// NewServer writes to file, with secrets masked.
func NewServer(file io.Writer, secrets *redact.Redactor) *Server {
	return &Server{file: file, secrets: secrets}
}

// Write takes the server's stderr. It never fails, so that a full disk stops no server.
func (s *Server) Write(output []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var entries []byte
	for line := range bytes.Lines(output) {
		s.partial = append(s.partial, line[:min(len(line), longestLine-len(s.partial))]...)
		if line[len(line)-1] == '\n' {
			entries = s.endLine(entries)
		}
	}
	s.store(entries)
	return len(output), nil
}

func (s *Server) endLine(entries []byte) []byte {
	line := s.secrets.String(strings.TrimRight(string(s.partial), "\r\n"))
	s.partial = s.partial[:0]
	if strings.TrimSpace(line) == "" {
		return entries
	}
	if s.recent = append(append(s.recent, line...), '\n'); len(s.recent) > recentBytes {
		_, s.recent, _ = bytes.Cut(s.recent[len(s.recent)-recentBytes:], []byte{'\n'})
	}
	if s.OnLine != nil {
		s.OnLine(line)
	}
	// The frames of a stack would push its cause out of the tail.
	if text := strings.TrimSpace(line); !strings.HasPrefix(text, "at ") || text == line {
		s.tail = lastBytes(s.tail + lineBreak + lastBytes(text))
	}
	return appendEntry(entries, line)
}

// lastBytes starts at a word, unless the end is all one word.
func lastBytes(s string) string {
	if len(s) <= tailBytes {
		return s
	}
	const cutMark = "…"
	s = s[len(s)-tailBytes+len(cutMark):]
	if _, words, found := strings.Cut(s, " "); found && words != "" {
		s = " " + strings.TrimPrefix(words, lineBreak[1:])
	}
	return cutMark + s
}

func appendEntry(entries []byte, line string) []byte {
	entries = time.Now().AppendFormat(entries, "2006-01-02T15:04:05.000Z07:00 ")
	return append(append(entries, line...), '\n')
}

func (s *Server) store(entries []byte) {
	if len(entries) > 0 {
		_, _ = s.file.Write(entries)
	}
}

// Note logs something that did not come from stderr; source says what it is.
func (s *Server) Note(source, text string) {
	text = s.secrets.String(text[:min(len(text), longestLine)])
	s.store(appendEntry(nil, "["+source+"] "+strings.ReplaceAll(text, "\n", " ")))
}

// Begin forgets the tail of an earlier process.
func (s *Server) Begin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(s.endLine(nil))
	s.tail, s.recent = "", nil
}

// Tail logs an unfinished line, and returns the end of stderr.
func (s *Server) Tail() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(s.endLine(nil))
	return strings.TrimPrefix(strings.ToValidUTF8(s.tail, ""), lineBreak)
}

// Stderr returns the last lines of stderr, as they were written.
func (s *Server) Stderr() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(s.endLine(nil))
	return string(s.recent)
}
