package stream

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Receive waits for the next response. All that had arrived whole comes before an error.
func (s *Stream) Receive() (*Response, error) {
	if s.peeked {
		s.peeked = false
		return &s.response, nil
	}
	if s.lent {
		s.release()
	}
	s.mu.Lock()
	for len(s.queue) == 0 && s.err == nil {
		s.received.Wait()
	}
	if s.lent = len(s.queue) > 0; !s.lent {
		defer s.mu.Unlock()
		return nil, s.err
	}
	message := s.queue[0]
	s.mu.Unlock()
	return &s.response, s.response.decode(message.Bytes()[prefixBytes:])
}

func (s *Stream) release() {
	clear(s.response.SettledIDs)
	s.response = Response{SettledIDs: s.response.SettledIDs[:0]}
	s.mu.Lock()
	s.queue[0].Reset()
	buffers.Put(s.queue[0])
	if s.queue[0] = nil; len(s.queue) == 1 {
		s.queue = s.queue[:0]
	} else {
		s.queue = s.queue[1:]
	}
	s.mu.Unlock()
	s.returnWindow(0)
}

// returnWindow lets the daemon send more, unless a whole message still waits for the client.
func (s *Stream) returnWindow(used int) {
	s.mu.Lock()
	var size uint32
	if s.unreturned += used; len(s.queue) == 0 && s.unreturned >= windowBytes/4 {
		size, s.unreturned = uint32(s.unreturned), 0
	}
	s.mu.Unlock()
	if size > 0 {
		s.control(func() error {
			return errors.Join(s.framer.WriteWindowUpdate(0, size), s.framer.WriteWindowUpdate(streamID, size))
		})
	}
}

// reader is the state of the goroutine that reads frames. That never waits for
// the client, so a client can go on sending while it does not read.
type reader struct {
	*Stream
	// partial is the message that is arriving, with its prefix.
	partial *bytes.Buffer
	// headers are decoded only at the end, since HPACK's tables take 40 KiB.
	headers []byte
	closing bool
}

func (s *Stream) read() {
	r := reader{Stream: s}
	for {
		frame, err := s.framer.ReadFrame()
		if err != nil {
			err = fmt.Errorf("%w: %w", ErrUnavailable, err)
		} else {
			err = r.take(frame)
		}
		if err != nil {
			s.end(err)
			return
		}
	}
}

func (r *reader) take(frame http2.Frame) error {
	switch frame := frame.(type) {
	case *http2.DataFrame:
		r.takeData(frame.Data())
		r.returnWindow(int(frame.Length))
	case *http2.HeadersFrame:
		r.closing = frame.StreamEnded()
		return r.takeHeaders(frame.HeaderBlockFragment(), frame.HeadersEnded())
	case *http2.ContinuationFrame:
		return r.takeHeaders(frame.HeaderBlockFragment(), frame.HeadersEnded())
	case *http2.WindowUpdateFrame:
		if frame.StreamID == 0 {
			r.openWindows(int(frame.Increment), 0)
		} else {
			r.openWindows(0, int(frame.Increment))
		}
	case *http2.SettingsFrame:
		if size, set := frame.Value(http2.SettingInitialWindowSize); set {
			r.openWindows(0, int(size)-r.initialWindow)
			r.initialWindow = int(size)
		}
		if !frame.IsAck() {
			r.control(r.framer.WriteSettingsAck)
		}
	case *http2.PingFrame:
		if !frame.IsAck() {
			r.control(func() error { return r.framer.WritePing(true, frame.Data) })
		}
	case *http2.GoAwayFrame:
		if frame.LastStreamID < streamID {
			return fmt.Errorf("%w: it is ending", ErrUnavailable)
		}
	case *http2.RSTStreamFrame:
		return fmt.Errorf("%w: it reset the stream with %v", ErrUnavailable, frame.ErrCode)
	}
	return nil
}

func (s *Stream) openWindows(conn, stream int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connWindow, s.streamWindow = s.connWindow+conn, s.streamWindow+stream
	s.opened.Broadcast()
}

func (r *reader) takeData(data []byte) {
	for len(data) > 0 {
		if r.partial == nil {
			r.partial = buffers.Get().(*bytes.Buffer)
		}
		missing := r.missing()
		r.partial.Grow(missing)
		size := min(missing, len(data))
		r.partial.Write(data[:size])
		if data = data[size:]; r.missing() == 0 {
			r.mu.Lock()
			r.queue, r.partial = append(r.queue, r.partial), nil
			r.received.Signal()
			r.mu.Unlock()
		}
	}
}

// missing is what the partial message lacks of its prefix, or else of the rest.
func (r *reader) missing() int {
	size := prefixBytes
	if r.partial.Len() >= prefixBytes {
		size += int(binary.BigEndian.Uint32(r.partial.Bytes()[1:]))
	}
	return size - r.partial.Len()
}

// takeHeaders returns the call's status, once the daemon has ended the call.
func (r *reader) takeHeaders(fragment []byte, whole bool) error {
	if r.headers = append(r.headers, fragment...); !r.closing || !whole {
		return nil
	}
	const tableBytes, unavailable = 4096, "14"
	all, err := hpack.NewDecoder(tableBytes, nil).DecodeFull(r.headers)
	if err != nil {
		return fmt.Errorf("reading the status of the session: %w", err)
	}
	value := func(name string) string {
		if at := slices.IndexFunc(all, func(field hpack.HeaderField) bool { return field.Name == name }); at >= 0 {
			return all[at].Value
		}
		return ""
	}
	message, _ := url.PathUnescape(value("grpc-message"))
	if value("grpc-status") == unavailable {
		return fmt.Errorf("%w: %s", ErrUnavailable, message)
	}
	return fmt.Errorf("mcpmuxd refuses the session: %s", cmp.Or(message, "it gives no reason"))
}
