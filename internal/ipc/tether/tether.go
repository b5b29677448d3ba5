//go:build unix

// Package tether is the connection by which a daemon supervises one process that a shim has started. It is apart
// from the session's gRPC stream because it carries open files, and because its end tells each side that the other has gone.
//
// A shim may outlive many daemons, so kinds and fields are only ever added, and unknown ones are ignored.
package tether

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protowire"
)

// Kind says what a frame is. The comments name its fields.
type Kind byte

// From the shim.
const (
	// Token opens the connection: the token of the daemon's summons.
	Token Kind = iota + 1
	// Running answers Start, or follows Token for a child that runs already: pid, mark, label, and whether
	// its stdin may hold half a line. For such a child it carries the files that the shim has kept.
	Running
	// Refused answers Start: the error's number and text.
	Refused
	// Stderr is what the process has written there.
	Stderr
	// Exited ends Stderr: the exit's code and text.
	Exited
	// Leaving says that the session ends, and that the shim is ending the tree. Left says that it has.
	Leaving
	Left
)

// From the daemon.
const (
	// Start is made by Spec.Frame. It carries the child's stdio, and then the files to keep: our ends of those, and any that must stay open with it.
	Start Kind = iota + 64
	// Notes replaces what the shim tells the next daemon of the child. Without notes a child ends with its tether.
	Notes
	// Torn says whether the child's stdin may hold half a line.
	Torn
	CloseInput
	// Done says that the tree has ended. The shim closes the child's files, and then the connection.
	Done
)

// Frame is one message.
type Frame struct {
	Kind   Kind
	Fields []string
	// Files are descriptors. Those that were received are the receiver's to close.
	Files []int
}

// Text is "" for a field that the frame lacks.
func (f Frame) Text(n int) string {
	if n >= len(f.Fields) {
		return ""
	}
	return f.Fields[n]
}

// Int reads a field that holds a number.
func (f Frame) Int(n int) int {
	number, _ := strconv.Atoi(f.Text(n))
	return number
}

// Bool reads a field that holds a truth.
func (f Frame) Bool(n int) bool { return f.Text(n) == strconv.FormatBool(true) }

// Conn is one tether. Receive is for one goroutine; all else may be called concurrently.
type Conn struct {
	*net.UnixConn
	sending sync.Mutex
	// These are kept, so that a frame leaves little garbage in the shim.
	output []byte
	head   [headBytes]byte
	rights []byte
}

const (
	// A frame's head is its kind and the length of its fields.
	headBytes = 5
	mostFiles = 32
)

// New takes a connection over.
func New(socket *net.UnixConn) *Conn {
	return &Conn{UnixConn: socket, rights: make([]byte, unix.CmsgSpace(4*mostFiles))}
}

// Tell sends a frame without files. A failure shows as the end of the connection.
func (c *Conn) Tell(kind Kind, fields ...string) { c.Send(Frame{Kind: kind, Fields: fields}) }

// Send is Tell for any frame. What has been sent arrives even if the sender is killed.
func (c *Conn) Send(f Frame) {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.output = pack(append(c.output[:0], byte(f.Kind), 0, 0, 0, 0), f.Fields)
	binary.BigEndian.PutUint32(c.output[1:], uint32(len(c.output)-headBytes))
	written := 0
	if len(f.Files) > 0 {
		written, _, _ = c.WriteMsgUnix(c.output[:headBytes], unix.UnixRights(f.Files...), nil)
		if written <= 0 {
			_ = c.Close()
			return
		}
	}
	_, _ = c.Write(c.output[written:])
}

// Receive waits for a frame.
func (c *Conn) Receive() (f Frame, err error) {
	size, rightsSize, flags, _, err := c.ReadMsgUnix(c.head[:], c.rights)
	if err != nil {
		return f, err
	}
	messages, _ := unix.ParseSocketControlMessage(c.rights[:rightsSize])
	for n := range messages {
		files, _ := unix.ParseUnixRights(&messages[n])
		f.Files = append(f.Files, files...)
	}
	var body []byte
	if _, err = io.ReadFull(c, c.head[size:]); err == nil {
		body = make([]byte, binary.BigEndian.Uint32(c.head[1:]))
		_, err = io.ReadFull(c, body)
	}
	if err == nil && flags&unix.MSG_CTRUNC != 0 {
		err = errors.New("too many open files")
	}
	if err != nil {
		CloseFiles(f.Files)
		return Frame{}, err
	}
	f.Kind, f.Fields = Kind(c.head[0]), unpack(body)
	return f, nil
}

// CloseFiles closes descriptors.
func CloseFiles(files []int) {
	for _, fd := range files {
		_ = unix.Close(fd)
	}
}

func pack(to []byte, fields []string) []byte {
	for _, field := range fields {
		to = protowire.AppendString(to, field)
	}
	return to
}

func unpack(packed []byte) (fields []string) {
	for {
		field, size := protowire.ConsumeString(packed)
		if size < 0 {
			return fields
		}
		fields, packed = append(fields, field), packed[size:]
	}
}
