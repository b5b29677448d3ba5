package jsonrpc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxMessageBytes is the size of the largest message that is passed on.
const MaxMessageBytes = 64 << 20

// The error codes of JSON-RPC itself.
const (
	CodeParseError     = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternalError  = -32603
)

// Message is a request, a notification or a response.
type Message struct {
	ID     Raw
	Method string
	Params Object
	Result Object
	Error  Raw
}

// IsRequest reports whether m needs a response.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != "" }

// IsResponse reports whether m answers a request.
func (m Message) IsResponse() bool { return m.Method == "" }

// Error is a fault that can be sent as a response.
type Error struct {
	Code    int64
	Message string
	Data    Raw
}

// Errorf makes an Error.
func Errorf(code int64, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Raw encodes e as a response's error member.
func (e *Error) Raw() Raw {
	return Object{}.With("code", Int(e.Code)).With("message", String(e.Message)).With("data", e.Data).Raw()
}

// Response answers the request with that id; an unknown id is sent as null.
func (e *Error) Response(id Raw) Message {
	if id == "" {
		id = Null
	}
	return Message{ID: id, Error: e.Raw()}
}

// Parse checks one message and locates its parts, in a single pass. With a
// fault it still returns what it found, so that the fault can be answered.
func Parse(text Raw) (Message, *Error) { return parse(text, (*scanner).object) }

// ParseEnvelope is Parse for one who only passes the text on. It leaves no
// garbage, since it does not locate the members of Params and Result.
func ParseEnvelope(text Raw) (Message, *Error) { return parse(text, (*scanner).wholeObject) }

func parse(text Raw, body func(*scanner) (Object, error)) (Message, *Error) {
	s := scan(text)
	defer s.release()
	m, version, err := s.message(body)
	if err == nil && strings.Trim(string(text[s.offset():]), whitespace) != "" {
		err = fmt.Errorf("more text follows the value at offset %d", s.offset())
	}
	switch {
	case err != nil:
		return m, Errorf(CodeParseError, "the message is not valid JSON: %v", err)
	case m.ID != "" && !m.ID.IsString() && !m.ID.IsNumber() && (m.ID != Null || !m.IsResponse()):
		m.ID = ""
		return m, Errorf(CodeInvalidRequest, "an id must be a string or a number")
	case m.IsResponse() && !m.Result.Exists() && m.Error == "":
		return m, Errorf(CodeInvalidRequest, "a message must be an object with a method, a result or an error")
	case m.IsRequest() && version.Text() != "2.0":
		return m, Errorf(CodeInvalidRequest, `a request must have "jsonrpc": "2.0"`)
	case m.Params.Exists() && !m.Params.IsObject():
		return m, Errorf(CodeInvalidParams, "params must be an object")
	}
	return m, nil
}

func (s *scanner) message(body func(*scanner) (Object, error)) (m Message, version Raw, err error) {
	if s.PeekKind() != '{' {
		return m, "", s.SkipValue()
	}
	_, err = s.ReadToken()
	for err == nil && s.PeekKind() != '}' {
		var name, value Raw
		if name, err = s.value(); err != nil {
			break
		}
		switch name.Text() {
		case "params":
			m.Params, err = body(s)
		case "result":
			m.Result, err = body(s)
		case "error":
			m.Error, err = s.value()
		case "id":
			m.ID, err = s.value()
		case "method":
			value, err = s.value()
			m.Method = value.Text()
		case "jsonrpc":
			version, err = s.value()
		default:
			err = s.SkipValue()
		}
	}
	if err == nil {
		_, err = s.ReadToken()
	}
	// Some serializers spell a missing member as null.
	if m.Params.src == Null {
		m.Params = Object{}
	}
	if m.Error == Null {
		m.Error = ""
	}
	return m, version, err
}

// Split returns the messages of a batch, and false if text is no batch with any in it.
func Split(text Raw) ([]Raw, bool) {
	if !text.IsArray() || !jsontext.Value(text.Bytes()).IsValid(anyNames, anyBytes) {
		return nil, false
	}
	elements := text.Elements()
	return elements, len(elements) > 0
}

// envelopeBytes is enough for the member names and punctuation of any message.
const envelopeBytes = 48

// Size is at least the length of m's line, and at most a few bytes more.
func (m Message) Size() int {
	return envelopeBytes + len(m.ID) + len(m.Method) + m.Params.Size() + m.Result.Size() + len(m.Error)
}

// AppendLine appends m and a newline to out.
func (m Message) AppendLine(out []byte) []byte {
	out = slices.Grow(out, m.Size())
	m.emit(func(part Raw) { out = append(out, part...) })
	return append(out, '\n')
}

// emit gives m's text in parts.
func (m Message) emit(write func(Raw)) {
	write(`{"jsonrpc":"2.0"`)
	if m.ID != "" {
		write(`,"id":`)
		write(m.ID)
	}
	switch {
	case m.Method != "":
		write(`,"method":`)
		write(String(m.Method))
		if m.Params.Exists() {
			write(`,"params":`)
			m.Params.emit(write)
		}
	case m.Error != "":
		write(`,"error":`)
		write(m.Error)
	case m.Result.Exists():
		write(`,"result":`)
		m.Result.emit(write)
	default:
		write(`,"result":{}`)
	}
	write("}")
}

// Refusal is the response to a message that Parse found fault with. None is due to a notification.
func (m Message) Refusal(fault *Error) (response Message, due bool) {
	if fault.Code == CodeParseError {
		m.ID = "" // JSON-RPC asks for null, since nothing in broken text can be trusted
	}
	return fault.Response(m.ID), fault.Code != CodeInvalidParams || m.ID != ""
}
