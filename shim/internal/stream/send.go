package stream

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

// Send passes on one line of the client. After an error the daemon has not got all of it, so it cannot run.
func (s *Stream) Send(line []byte) error { return s.sendBytes(messageField, line) }

// EndInput says that the client will send no more.
func (s *Stream) EndInput() error { return s.sendFlag(inputEndedField) }

// Confirm answers a Response.Confirm.
func (s *Stream) Confirm() error { return s.sendFlag(confirmedField) }

func (s *Stream) sendBytes(field protowire.Number, value []byte) error {
	return s.send(field, protowire.BytesType, uint64(len(value)), value)
}

func (s *Stream) sendFlag(field protowire.Number) error {
	return s.send(field, protowire.VarintType, protowire.EncodeBool(true), nil)
}

// send writes a request of one field: its tag, a number that is its value or its length, and the rest.
func (s *Stream) send(field protowire.Number, kind protowire.Type, number uint64, rest []byte) error {
	// A short message goes in one frame, and a long one is not copied.
	const joinedBytes = 1 << 10
	s.sending.Lock()
	defer s.sending.Unlock()
	s.chunk = protowire.AppendVarint(protowire.AppendTag(append(s.chunk[:0], make([]byte, prefixBytes)...), field, kind), number)
	binary.BigEndian.PutUint32(s.chunk[1:], uint32(len(s.chunk)-prefixBytes+len(rest)))
	joined := min(len(rest), joinedBytes)
	s.chunk = append(s.chunk, rest[:joined]...)
	if err := s.writeData(s.chunk, joined == len(rest)); err != nil {
		return err
	}
	return s.writeData(rest[joined:], true)
}

func (s *Stream) writeData(data []byte, endsMessage bool) error {
	for len(data) > 0 {
		size, err := s.takeWindow(min(len(data), frameBytes))
		if err != nil {
			return err
		}
		s.writing.Lock()
		// No other frame may follow the last before the flush, or its failure would pass for the message's.
		if err = s.framer.WriteData(streamID, false, data[:size]); err == nil && endsMessage && size == len(data) {
			err = s.output.Flush()
		}
		s.writing.Unlock()
		if err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}

// takeWindow waits until some of the wanted bytes may be sent.
func (s *Stream) takeWindow(wanted int) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	closed := func() bool { return s.err == nil && min(s.connWindow, s.streamWindow) <= 0 }
	if closed() {
		// The daemon opens the window for what it has got.
		s.mu.Unlock()
		s.control(func() error { return nil })
		s.mu.Lock()
	}
	for closed() {
		s.opened.Wait()
	}
	size := min(wanted, s.connWindow, s.streamWindow)
	s.connWindow, s.streamWindow = s.connWindow-size, s.streamWindow-size
	return size, s.err
}

// control writes frames that need no window, and flushes. A failure is left for the reader to find,
// since the daemon's last responses may still be on their way.
func (s *Stream) control(write func() error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if write() == nil {
		_ = s.output.Flush()
	}
}
