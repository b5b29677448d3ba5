package process

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/mcpmux/mcpmux/internal/tree"
)

// No shim offers to be a parent here, since a named pipe carries no open files.

// TakeTether closes the connection.
func (*Supervisor) TakeTether(socket *net.UnixConn) { _ = socket.Close() }

func (*Supervisor) startAsChild(context.Context, *Process, tree.Spec, tree.Stdio, tree.Stdio) error {
	return errors.ErrUnsupported
}

// Adopt fails.
func (*Parent) Adopt(context.Context, *Kept, io.Writer) (*Process, error) {
	return nil, errors.ErrUnsupported
}
