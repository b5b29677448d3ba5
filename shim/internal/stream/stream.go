// Package stream is the client's end of SessionService.Attach: one gRPC call on
// a connection of its own. There is a shim for each server in each session, so
// it uses an HTTP/2 framer alone: grpc-go adds half a MiB to each process.
package stream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	streamID = 1
	// These two are what HTTP/2 begins with. Every peer takes frames of that size.
	firstWindow = 65535
	frameBytes  = 16 << 10
	// windowBytes is how much the daemon can send while the client does not read.
	windowBytes = 1 << 20
	bufferBytes = 64 << 10
	// prefixBytes stand before each gRPC message: a flag for compression, and the length.
	prefixBytes = 5
)

// ErrUnavailable means that this daemon takes no session, though its successor will.
var ErrUnavailable = errors.New("mcpmuxd took no session")

// Stream is one session. Receive is for one goroutine; all else may be called concurrently.
type Stream struct {
	conn   net.Conn
	framer *http2.Framer

	// sending keeps a message in one piece while it waits for the window.
	sending sync.Mutex
	chunk   []byte

	writing sync.Mutex
	output  *bufio.Writer

	mu               sync.Mutex
	opened, received sync.Cond
	// The windows say how much may be sent. initialWindow is the stream's first, by the daemon's settings.
	connWindow, streamWindow, initialWindow int
	// queue holds the whole messages that Receive has not finished with.
	queue []*bytes.Buffer
	// unreturned is how much of our own window has been used up.
	unreturned int
	err        error

	// response is the first of the queue, if lent is set. Open leaves the first for Receive.
	response     Response
	lent, peeked bool
}

// Open returns once the daemon has taken the session, so that nothing is sent to
// one that will not run it. It owns conn. ctx bounds the opening alone.
func Open(ctx context.Context, conn net.Conn, hello *Hello) (*Stream, error) {
	s := &Stream{
		conn: conn, output: bufio.NewWriterSize(conn, bufferBytes),
		connWindow: firstWindow, streamWindow: firstWindow, initialWindow: firstWindow,
	}
	s.opened.L, s.received.L = &s.mu, &s.mu
	s.framer = http2.NewFramer(s.output, bufio.NewReaderSize(conn, bufferBytes))
	s.framer.SetReuseFrames()
	s.startCall()
	go s.read()
	defer context.AfterFunc(ctx, func() { s.end(context.Cause(ctx)) })()

	// Receive gives the cause if this fails.
	_ = s.sendBytes(helloField, hello.encode())
	if _, err := s.Receive(); err != nil {
		s.Close()
		return nil, err
	}
	s.peeked = true
	return s, nil
}

// startCall fills the buffer, which cannot fail. The hello flushes it.
func (s *Stream) startCall() {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	encoder.SetMaxDynamicTableSizeLimit(0)
	for _, field := range []hpack.HeaderField{
		{Name: ":method", Value: "POST"},
		{Name: ":scheme", Value: "http"},
		{Name: ":path", Value: "/mcpmux.v1.SessionService/Attach"},
		{Name: ":authority", Value: "mcpmuxd"},
		{Name: "content-type", Value: "application/grpc"},
		{Name: "te", Value: "trailers"},
	} {
		_ = encoder.WriteField(field)
	}
	_, _ = io.WriteString(s.output, http2.ClientPreface)
	_ = s.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: windowBytes})
	_ = s.framer.WriteWindowUpdate(0, windowBytes-firstWindow)
	_ = s.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: streamID, BlockFragment: block.Bytes(), EndHeaders: true})
}

// Close ends the session, and every call that waits.
func (s *Stream) Close() { s.end(net.ErrClosed) }

// end keeps the first cause.
func (s *Stream) end(cause error) {
	s.mu.Lock()
	if s.err == nil {
		s.err = cause
	}
	s.opened.Broadcast()
	s.received.Broadcast()
	s.mu.Unlock()
	_ = s.conn.Close()
}
