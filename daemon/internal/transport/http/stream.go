package http

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// stream reads server-sent events. It gives their messages to the link, and
// lets its reader, mcp-go, see only ids, retry times and the endpoint.
type stream struct {
	link   *remote
	body   io.ReadCloser
	input  *bufio.Reader
	parent *exchange // nil on a stream that belongs to no request

	shown bytes.Buffer
	// afterCR says that the last line ended in a CR, to which an LF may belong.
	afterCR bool
	over    bool
}

func newStream(r *remote, body io.ReadCloser, parent *exchange) *stream {
	return &stream{link: r, body: body, input: bufio.NewReaderSize(body, 16<<10), parent: parent}
}

func (s *stream) Close() error { return s.body.Close() }

// Read ends a broken stream like a finished one, so that mcp-go resumes it where the server allows that.
func (s *stream) Read(p []byte) (int, error) {
	for s.shown.Len() == 0 && !s.over {
		s.nextEvent()
	}
	return s.shown.Read(p)
}

func (s *stream) nextEvent() {
	var data boundedText
	var kind, framing string
	for {
		name, value, err := s.nextField(&data)
		if err != nil {
			// Some servers leave out the last blank line. A message cut short is left for the resumed stream.
			s.over = true
			if _, fault := jsonrpc.Parse(data.text()); fault != nil {
				return
			}
		}
		switch name {
		case "event":
			kind = value
		case "id", "retry":
			framing += name + ": " + value + "\n"
		case "":
			s.dispatch(kind, framing, &data)
			return
		}
	}
}

func (s *stream) dispatch(kind, framing string, data *boundedText) {
	if s.parent != nil && s.parent.version == "" {
		s.shown.WriteString(framing + "\n")
	}
	answered := false
	switch tooLarge := data.tooLarge(); {
	case kind == "endpoint" && tooLarge == nil:
		fmt.Fprintf(&s.shown, "event: endpoint\ndata: %s\n\n", data.text())
	case kind != "" && kind != "message" || data.size == 0:
	case tooLarge != nil:
		if tooLarge.Envelope.IsResponse() && s.parent != nil {
			tooLarge.Envelope.ID = s.parent.message.ID
		}
		answered = s.link.reject(tooLarge.Envelope, tooLarge, s.parent)
	default:
		answered = s.link.receiveAll(data.text(), s.parent)
	}
	if answered {
		drain(s.body)
		s.shown.WriteString("data: " + placeholderResponse + "\n\n")
		s.over = true
	}
}

// nextField reads one line. A blank one has no name. The value of a data line goes to data.
func (s *stream) nextField(data *boundedText) (name, value string, err error) {
	const longestField = 8 << 10
	var head []byte
	isData := false
	for ended := false; !ended; {
		var part []byte
		if part, ended, err = s.nextPart(); err != nil {
			return "", "", err
		}
		if isData {
			_, _ = data.Write(part)
			continue
		}
		if len(head) < longestField {
			head = append(head, part...)
		}
		if rest, ok := bytes.CutPrefix(bytes.TrimPrefix(head, byteOrderMark), []byte("data:")); ok && (len(rest) > 0 || ended) {
			isData = true
			if data.size > 0 {
				_, _ = data.Write([]byte{'\n'})
			}
			_, _ = data.Write(bytes.TrimPrefix(rest, []byte(" ")))
		}
	}
	if isData || len(head) > 0 && head[0] == ':' {
		return "data", "", nil
	}
	before, after, _ := bytes.Cut(bytes.TrimPrefix(head, byteOrderMark), []byte(":"))
	return string(before), string(bytes.TrimPrefix(after, []byte(" "))), nil
}

// nextPart returns what has arrived of the current line, which ends in CR, LF or both.
func (s *stream) nextPart() (part []byte, ended bool, err error) {
	if _, err := s.input.Peek(1); err != nil {
		return nil, false, err
	}
	part, _ = s.input.Peek(s.input.Buffered())
	taken := len(part)
	if s.afterCR && part[0] == '\n' {
		part, taken = nil, 1
	}
	s.afterCR = false
	end := bytes.IndexByte(part, '\n')
	if end >= 0 {
		part, taken, ended = part[:end], end+1, true
	}
	if end = bytes.IndexByte(part, '\r'); end >= 0 {
		part, taken, ended, s.afterCR = part[:end], end+1, true, true
	}
	_, err = s.input.Discard(taken)
	return part, ended, err
}

var byteOrderMark = []byte("\uFEFF")

// boundedText collects one message. Past the limit it keeps only the two ends, which may hold the id.
type boundedText struct {
	kept, tail []byte
	size       int
}

const endBytes = 1024

func (b *boundedText) Write(part []byte) (int, error) {
	if b.size += len(part); b.size <= jsonrpc.MaxMessageBytes {
		if len(b.kept)+len(part) > cap(b.kept) {
			b.kept = append(make([]byte, 0, max(2*cap(b.kept), b.size)), b.kept...)
		}
		b.kept = append(b.kept, part...)
		return len(part), nil
	}
	if b.tail == nil {
		b.tail = bytes.Clone(b.kept[max(0, len(b.kept)-endBytes):])
		b.kept = bytes.Clone(b.kept[:min(len(b.kept), endBytes)])
	}
	b.tail = append(b.tail, part...)
	b.tail = b.tail[:copy(b.tail, b.tail[max(0, len(b.tail)-endBytes):])]
	return len(part), nil
}

func (b *boundedText) tooLarge() *jsonrpc.TooLargeError {
	if b.size <= jsonrpc.MaxMessageBytes {
		return nil
	}
	return &jsonrpc.TooLargeError{Size: b.size, Limit: jsonrpc.MaxMessageBytes, Envelope: jsonrpc.Salvage(jsonrpc.Raw(b.kept), jsonrpc.Raw(b.tail))}
}

// text returns the message on one line.
func (b *boundedText) text() jsonrpc.Raw { return oneLine(b.kept) }

// oneLine takes over text. In JSON a line break can stand only between tokens, where a space means the same.
func oneLine(text []byte) jsonrpc.Raw {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, byteOrderMark))
	for _, lineBreak := range []byte("\r\n") {
		for rest := text; ; {
			at := bytes.IndexByte(rest, lineBreak)
			if at < 0 {
				break
			}
			rest[at], rest = ' ', rest[at:]
		}
	}
	return jsonrpc.Own(text)
}
