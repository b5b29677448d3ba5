package http

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/launchdarkly/eventsource"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	eventStream   = "text/event-stream"
	byteOrderMark = "\uFEFF"
	defaultRetry  = time.Second
	// sharedStreamLimit lets a stream that serves many calls get past a message which is too large.
	sharedStreamLimit = 2 * jsonrpc.MaxMessageBytes
	// unfinished is the type that is given to whatever follows a stream's last blank line.
	unfinished = "mcpmux-unfinished"
)

var errStreamEnded = errors.New("the server closed it")

// A stream is one response of server-sent events.
type stream struct {
	body    io.Closer
	input   eventLimit
	decoder *eventsource.Decoder
	// lastID and retry say where and when to resume.
	lastID string
	retry  time.Duration
	err    error // why it has ended
}

func newStream(body io.ReadCloser, limit int64) *stream {
	const framing = 64 << 10
	text := bufio.NewReader(io.MultiReader(body, strings.NewReader("\nevent: "+unfinished+"\n\n")))
	s := &stream{body: body, input: eventLimit{Reader: text, limit: limit + framing}, retry: defaultRetry}
	s.decoder = eventsource.NewDecoder(&s.input)
	return s
}

// next returns an event's type and data. At the end it sets err.
func (s *stream) next() (kind, data string) {
	event, err := s.decoder.Decode()
	if s.err = err; err != nil {
		if errors.Is(err, io.EOF) {
			s.err = errStreamEnded
		}
		return "", ""
	}
	s.input.read.Store(0)
	if timed, ok := event.(interface{ Retry() int64 }); ok && timed.Retry() > 0 {
		s.retry = time.Duration(min(max(timed.Retry(), 50), longestHold.Milliseconds())) * time.Millisecond
	}
	if event.Event() == unfinished {
		// Some servers leave out the last blank line. A message cut short is left for the resumed stream.
		if !jsontext.Value(jsonrpc.Raw(event.Data()).Bytes()).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
			return "", ""
		}
	}
	if event.Id() != "" {
		s.lastID = event.Id()
	}
	return strings.TrimPrefix(event.Event(), unfinished), event.Data()
}

// close reads to the error, since the decoder's goroutine ends no sooner.
func (s *stream) close() {
	_ = s.body.Close()
	for s.err == nil {
		s.next()
	}
}

// eventLimit ends a stream whose event grows too large, and takes off a byte-order mark.
type eventLimit struct {
	*bufio.Reader
	limit   int64
	read    atomic.Int64 // since the last event
	started bool
}

func (e *eventLimit) Read(p []byte) (int, error) {
	if !e.started {
		e.started = true
		if start, _ := e.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
			_, _ = e.Discard(len(start))
		}
	}
	n, err := e.Reader.Read(p)
	if e.read.Add(int64(n)) > e.limit {
		return 0, errTooLarge
	}
	return n, err
}
