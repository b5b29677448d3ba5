//go:build unix

// Package porthold keeps the HTTP listener open from one daemon to the next. An HTTP client
// does not try again when it is refused, but it does wait in the kernel's queue of an open port.
package porthold

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/mcpmux/mcpmux/internal/paths"
)

const patience = 2 * time.Second

// The first byte on a connection says what the daemon wants.
const (
	giving = 'g'
	taking = 't'
)

// The socket is in the state folder, which is closed to other users.
func address(layout paths.Layout) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: layout.State("port.sock")}
}

// Hold is for a process that lives through a restart. Until release it takes the port from one daemon, and gives it to the next.
// If it cannot, the port is merely closed for a moment.
func Hold(layout paths.Layout) (release func()) {
	_ = os.Remove(address(layout).Name)
	listener, err := net.ListenUnix("unix", address(layout))
	if err != nil {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		var held *os.File
		for conn, err := listener.AcceptUnix(); err == nil; conn, err = listener.AcceptUnix() {
			_ = conn.SetDeadline(time.Now().Add(patience))
			want, given := receive(conn)
			if want == taking && held != nil {
				_ = send(conn, giving, held)
			}
			_, _, held = held.Close(), conn.Close(), given
		}
		_ = held.Close()
	}()
	return func() { _ = listener.Close(); <-done }
}

// Give reports whether a holder now has the port too.
func Give(layout paths.Layout, listener net.Listener) bool {
	conn, err := dial(layout)
	if err != nil {
		return false
	}
	defer conn.Close()
	socket, isSocket := listener.(syscall.Conn)
	if !isSocket || send(conn, giving, socket) != nil {
		return false
	}
	_, err = conn.Read(make([]byte, 1))
	return errors.Is(err, io.EOF)
}

// Take returns the port that is being held, or nil. The holder has let go of it by then.
func Take(layout paths.Layout) net.Listener {
	conn, err := dial(layout)
	if err != nil {
		return nil
	}
	defer conn.Close()
	_, _ = conn.Write([]byte{taking})
	_, file := receive(conn)
	if file == nil {
		return nil
	}
	defer file.Close()
	_, _ = conn.Read(make([]byte, 1))
	listener, _ := net.FileListener(file)
	return listener
}

func dial(layout paths.Layout) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, address(layout))
	if err == nil {
		_ = conn.SetDeadline(time.Now().Add(patience))
	}
	return conn, err
}

func send(conn *net.UnixConn, word byte, socket syscall.Conn) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Control(func(fd uintptr) { _, _, failure = conn.WriteMsgUnix([]byte{word}, syscall.UnixRights(int(fd)), nil) })
	return errors.Join(err, failure)
}

func receive(conn *net.UnixConn) (word byte, file *os.File) {
	data, control := make([]byte, 1), make([]byte, syscall.CmsgSpace(4))
	_, size, _, _, err := conn.ReadMsgUnix(data, control)
	if err != nil {
		return 0, nil
	}
	if messages, _ := syscall.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		if fds, _ := syscall.ParseUnixRights(&messages[0]); len(fds) > 0 {
			file = os.NewFile(uintptr(fds[0]), "port")
		}
	}
	return data[0], file
}
