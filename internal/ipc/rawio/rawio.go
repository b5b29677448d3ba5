// Package rawio reads and writes without telling Go's scheduler. In a process that
// sleeps between messages, each system call that it is told of wakes its monitor
// thread, and that costs more than the call. Only Linux allows it.
package rawio

import (
	"io"
	"net"
	"syscall"
)

// Descriptor is a file or a socket.
type Descriptor interface {
	io.ReadWriter
	syscall.Conn
}

type conn struct {
	net.Conn
	raw io.ReadWriter
}

// Conn behaves as socket does, deadlines included.
func Conn(socket *net.UnixConn) net.Conn { return conn{socket, Wrap(socket)} }

func (c conn) Read(b []byte) (int, error)  { return c.raw.Read(b) }
func (c conn) Write(b []byte) (int, error) { return c.raw.Write(b) }
