//go:build unix

package ipc

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/mcpmux/mcpmux/internal/ipc/rawio"
	"github.com/mcpmux/mcpmux/internal/paths"
)

const (
	socketName = "mcpmuxd.sock"
	tetherName = "tether.sock"
	// The limit of macOS; Linux allows four more.
	longestSocketPath = 103
)

type listener struct {
	*net.UnixListener
	path string
	file fs.FileInfo
	// Only an open socket keeps its file's identity from being reused, so only the first Close may look.
	removal sync.Once
}

// OuterLock is a second lock file, which outlives the state folder. It is not in TMPDIR, which clients strip.
func OuterLock(layout paths.Layout) string {
	sum := sha256.Sum256([]byte(layout.StateDir))
	return fmt.Sprintf("/tmp/mcpmux-%d-%x.lock", os.Geteuid(), sum[:8])
}

// ownFile keeps another user from holding the daemon up with a file of that name.
func ownFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

func listen(layout paths.Layout) (Listener, error) {
	if err := os.Chmod(layout.StateDir, 0o700); err != nil { //nolint:gosec // A folder needs its x bit.
		return nil, err
	}
	return listenAt(layout.State(socketName))
}

// ServeTethers gives take each connection that a shim makes for a child, on a goroutine of its own, until stop is called. It is for the process that has called Listen.
func ServeTethers(layout paths.Layout, take func(*net.UnixConn)) (stop func(), err error) {
	l, err := listenAt(layout.State(tetherName))
	if err != nil {
		return nil, fmt.Errorf("listening in %s: %w", layout.StateDir, err)
	}
	go func() {
		for conn, err := l.accept(); !errors.Is(err, net.ErrClosed); conn, err = l.accept() {
			if err == nil {
				go take(conn)
			} else {
				time.Sleep(10 * time.Millisecond) // Descriptors may come free.
			}
		}
	}()
	return func() { _ = l.Close() }, nil
}

func listenAt(socket string) (*listener, error) {
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	path, release, err := shorten(socket)
	if err != nil {
		return nil, err
	}
	defer release()
	inner, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		return nil, err
	}
	inner.SetUnlinkOnClose(false)
	file, err := os.Lstat(socket)
	if err = errors.Join(err, os.Chmod(socket, 0o600)); err != nil {
		return nil, errors.Join(err, inner.Close())
	}
	return &listener{UnixListener: inner, path: socket, file: file}, nil
}

func (l *listener) Displaced() bool {
	file, err := os.Lstat(l.path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(file, l.file)
}

func (l *listener) Accept() (net.Conn, error) { return asRaw(l.accept()) }

func asRaw(conn *net.UnixConn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return rawio.Conn(conn), nil
}

func (l *listener) accept() (*net.UnixConn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if checkPeer(conn, os.Geteuid()) == nil {
			return conn, nil
		}
		_ = conn.Close()
	}
}

func (l *listener) Close() error {
	l.removal.Do(func() {
		if !l.Displaced() {
			_ = os.Remove(l.path) // A socket that stays behind is merely stale.
		}
	})
	return l.UnixListener.Close()
}

func dial(ctx context.Context, layout paths.Layout) (net.Conn, error) {
	return asRaw(dialAt(ctx, layout.State(socketName)))
}

// DialTether connects to ServeTethers.
func DialTether(ctx context.Context, layout paths.Layout) (*net.UnixConn, error) {
	return dialAt(ctx, layout.State(tetherName))
}

func dialAt(ctx context.Context, socket string) (*net.UnixConn, error) {
	path, release, err := shorten(socket)
	if err != nil {
		return nil, err
	}
	defer release()
	var dialer net.Dialer
	address := &net.UnixAddr{Net: "unix", Name: path}
	conn, err := dialer.DialUnix(ctx, "unix", nil, address)
	for errors.Is(err, syscall.EAGAIN) && ctx.Err() == nil { // The daemon's backlog is full.
		time.Sleep(5 * time.Millisecond)
		conn, err = dialer.DialUnix(ctx, "unix", nil, address)
	}
	for _, down := range []error{syscall.ENOENT, syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ENOTSOCK} {
		if errors.Is(err, down) {
			return nil, ErrDown
		}
	}
	if err != nil {
		return nil, err
	}
	if err := checkPeer(conn, os.Geteuid()); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// shorten gives a path to socket that fits a socket address, good until release.
// A long one leads through a link in a new private folder, which nobody else
// can foresee or change. TMPDIR is no use for that: it may be long itself.
func shorten(socket string) (path string, release func(), err error) {
	if len(socket) <= longestSocketPath {
		return socket, func() {}, nil
	}
	private, err := os.MkdirTemp("/tmp", "mcpmux-")
	if err != nil {
		return "", nil, fmt.Errorf("the path is too long for a socket, and making a short one failed: %w", err)
	}
	release = func() { _ = os.RemoveAll(private) }
	link := filepath.Join(private, "state")
	if err := os.Symlink(filepath.Dir(socket), link); err != nil {
		release()
		return "", nil, err
	}
	return filepath.Join(link, filepath.Base(socket)), release, nil
}

func checkPeer(conn *net.UnixConn, want int) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var uid int
	var lookupErr error
	err = raw.Control(func(fd uintptr) { uid, lookupErr = peerUID(int(fd)) })
	if err = errors.Join(err, lookupErr); err != nil {
		return fmt.Errorf("asking whose socket it is: %w", err)
	}
	if uid != want {
		return fmt.Errorf("it runs as user %d, and this program as user %d; run both as the same user", uid, want)
	}
	return nil
}
