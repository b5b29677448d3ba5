package ipc

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"

	"github.com/mcpmux/mcpmux/internal/paths"
)

// pipeOf names the pipe of layout. All users share one namespace, so the user is part of the name.
func pipeOf(layout paths.Layout) (name string, user *windows.SID, err error) {
	token, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return "", nil, fmt.Errorf("finding the current user: %w", err)
	}
	sum := sha256.Sum256([]byte(token.User.Sid.String() + " " + strings.ToLower(layout.StateDir)))
	return fmt.Sprintf(`\\.\pipe\mcpmux-%x`, sum[:16]), token.User.Sid, nil
}

// OuterLock is empty: Windows deletes no folder while a lock file in it is open.
func OuterLock(paths.Layout) string { return "" }

func ownFile(string) bool { return false }

type listener struct{ net.Listener }

func (listener) Displaced() bool { return false }

func listen(layout paths.Layout) (Listener, error) {
	name, user, err := pipeOf(layout)
	if err != nil {
		return nil, err
	}
	const bufferBytes = 64 << 10
	pipe, err := winio.ListenPipe(name, &winio.PipeConfig{
		SecurityDescriptor: fmt.Sprintf("O:%sD:P(A;;GA;;;%[1]s)", user), // Owned by the user, and open to no other.
		InputBufferSize:    bufferBytes,
		OutputBufferSize:   bufferBytes,
	})
	return listener{pipe}, err
}

func dial(ctx context.Context, layout paths.Layout) (net.Conn, error) {
	name, user, err := pipeOf(layout)
	if err != nil {
		return nil, err
	}
	conn, err := winio.DialPipeContext(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrDown
	} else if err != nil {
		return nil, err
	}
	if err := checkOwner(conn, user); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// checkOwner guards against another user who has taken the pipe's name first.
func checkOwner(conn net.Conn, user *windows.SID) error {
	pipe, ok := conn.(interface{ Fd() uintptr })
	if !ok {
		return errors.New("cannot ask whose pipe it is")
	}
	security, err := windows.GetSecurityInfo(windows.Handle(pipe.Fd()), windows.SE_KERNEL_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err != nil {
		return fmt.Errorf("asking whose pipe it is: %w", err)
	}
	owner, _, err := security.Owner()
	if err != nil {
		return fmt.Errorf("asking whose pipe it is: %w", err)
	}
	if owner == nil || !owner.Equals(user) {
		return fmt.Errorf("its pipe does not belong to this user, %s", user)
	}
	return nil
}

// ServeTethers serves none, since a named pipe carries no open files.
func ServeTethers(paths.Layout, func(*net.UnixConn)) (stop func(), err error) { return func() {}, nil }

// DialTether fails.
func DialTether(context.Context, paths.Layout) (*net.UnixConn, error) {
	return nil, errors.ErrUnsupported
}
