package http

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/outbox"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	// A client that takes longer than readTime over chunkBytes loses its connection.
	readTime   = 30 * time.Second
	chunkBytes = 256 << 10
	// A quiet stream gets a comment, since clients give up on a minute without headers, or on five without a byte.
	firstCommentTime = 15 * time.Second
	commentTime      = 2 * time.Minute

	eventStream = "text/event-stream"
	jsonType    = "application/json"
)

// stream is the response to one POST with requests, or to a GET.
type stream struct {
	w       http.ResponseWriter
	control *http.ResponseController
	budget  *budget.Budget
	out     *outbox.Outbox
	// jsonOnly is set for a client that accepts no events.
	jsonOnly bool
	// wholeStatus is set if the first message is also the last, and so can be sent as plain JSON.
	wholeStatus      atomic.Int32
	writing, aborted atomic.Bool
	// While a large frame is written, it counts in the budget, and wroteAt is when the client last took a part.
	counted, wroteAt atomic.Int64
	// counting keeps Shed from touching a response whose handler has returned.
	counting sync.Mutex

	// These belong to the router's lock. owed counts the ids that have had no response.
	ids        []jsonrpc.Raw
	owed       int
	used, left bool

	// These belong to the handler.
	begun, inEvent bool
	err            error
}

func newStream(w http.ResponseWriter, r *http.Request, b *budget.Budget) *stream {
	accept := strings.ToLower(strings.Join(r.Header["Accept"], ","))
	return &stream{
		w: w, control: http.NewResponseController(w), budget: b, out: outbox.New(b),
		jsonOnly: accept != "" && !strings.Contains(accept, eventStream) && !strings.Contains(accept, "*/*") && !strings.Contains(accept, "text/*"),
	}
}

func (s *stream) isStandalone() bool { return len(s.ids) == 0 }

func (s *stream) takesEvents() bool { return !s.left && !s.jsonOnly }

func (s *stream) send(m jsonrpc.Message) {
	s.used = true
	s.out.Send(m, "")
}

func (s *stream) respond(m jsonrpc.Message, status int) {
	if !s.used {
		s.wholeStatus.Store(int32(status))
	}
	s.send(m)
	s.endIfAnswered()
}

func (s *stream) respondAll(responses []jsonrpc.Message) {
	if !s.used && s.owed == 0 {
		s.wholeStatus.Store(http.StatusOK)
	}
	s.used = true
	s.out.SendBatch(responses)
	s.endIfAnswered()
}

func (s *stream) endIfAnswered() {
	if s.owed == 0 {
		s.out.Close()
	}
}

// run writes until the outbox is closed or the client has gone. mayWrite is asked before each frame.
func (s *stream) run(ctx context.Context, mayWrite func() bool) {
	defer context.AfterFunc(ctx, s.out.Close)()
	quiet := time.AfterFunc(firstCommentTime, s.out.Wake)
	defer quiet.Stop()
	for s.err == nil {
		frame, ok := s.out.Next(nil)
		if s.writing.Store(ok); !ok || !mayWrite() {
			break
		}
		s.writeFrame(&frame.Messages)
		s.writing.Store(false)
		quiet.Reset(commentTime)
	}
	s.writing.Store(false)
}

func (s *stream) writeFrame(lines *jsonrpc.Text) {
	if lines.Len() >= chunkBytes {
		s.wroteAt.Store(time.Now().UnixNano())
		s.counted.Store(int64(lines.Len()))
		s.budget.CountMessages(int64(lines.Len()))
		s.budget.Join(s)
		defer s.budget.Leave(s)
		defer s.uncount(func() {})
	}
	switch status := s.wholeStatus.Load(); {
	case !s.begun && status != 0 && lines.Len() > 0:
		s.begun = true
		s.w.Header().Set("Content-Type", jsonType)
		s.w.Header().Set("Content-Length", strconv.Itoa(lines.Len()))
		s.w.WriteHeader(int(status))
		for _, part := range lines.Parts() {
			s.write(part)
		}
	case s.jsonOnly && lines.Len() == 0:
		return
	case lines.Len() == 0:
		s.beginEvents()
		s.write([]byte(":\n\n"))
	default:
		s.beginEvents()
		for _, part := range lines.Parts() {
			s.writeEvents(part)
		}
	}
	if s.err == nil {
		s.err = s.control.Flush()
	}
	// The end of a stream may be written much later.
	_ = s.control.SetWriteDeadline(time.Time{})
}

func (s *stream) beginEvents() {
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", eventStream)
		s.w.Header().Set("Cache-Control", "no-store")
		s.w.Header().Set("X-Accel-Buffering", "no")
		s.w.WriteHeader(http.StatusOK)
	}
}

// writeEvents makes an event of each line. A part may begin or end inside one.
func (s *stream) writeEvents(part []byte) {
	for line := range bytes.Lines(part) {
		if !s.inEvent {
			s.write([]byte("event: message\ndata: "))
		}
		// In JSON a carriage return is white space, but here it would end the line.
		for piece := range bytes.SplitSeq(line, []byte("\r")) {
			s.write(piece)
		}
		if s.inEvent = line[len(line)-1] != '\n'; !s.inEvent {
			s.write([]byte("\n"))
		}
	}
}

func (s *stream) write(text []byte) {
	for len(text) > 0 && s.err == nil {
		now, size := time.Now(), min(len(text), chunkBytes)
		s.wroteAt.Store(now.UnixNano())
		// In this order an abort is never undone.
		if _ = s.control.SetWriteDeadline(now.Add(readTime)); s.aborted.Load() {
			s.err = http.ErrAbortHandler
			return
		}
		_, s.err = s.w.Write(text[:size])
		text = text[size:]
	}
}

// abort fails the write that is under way.
func (s *stream) abort() {
	s.aborted.Store(true)
	_ = s.control.SetWriteDeadline(time.Unix(1, 0))
}

func (s *stream) uncount(ifCounted func()) {
	s.counting.Lock()
	defer s.counting.Unlock()
	if size := s.counted.Swap(0); size > 0 {
		s.budget.CountMessages(-size)
		ifCounted()
	}
}

// WaitingSince implements budget.Outbox.
func (s *stream) WaitingSince() time.Time {
	if s.counted.Load() == 0 {
		return time.Time{}
	}
	return time.Unix(0, s.wroteAt.Load())
}

// Shed implements budget.Outbox. A message that is half written can only be given up with its connection.
func (s *stream) Shed(int64) { s.uncount(s.abort) }
