//go:build unix

package ipc

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpmux/mcpmux/internal/paths"
)

func mustListen(t *testing.T, layout paths.Layout) net.Listener {
	t.Helper()
	l, err := Listen(layout)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = l.Close(), os.Remove(OuterLock(layout)) })
	return l
}

func mustDial(t *testing.T, layout paths.Layout) net.Conn {
	t.Helper()
	conn, err := Dial(t.Context(), layout)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestOnePrivateDaemonPerFolderOfAnyLength(t *testing.T) {
	for _, name := range []string{"a", strings.Repeat("long", 60)} {
		layout := paths.Under(filepath.Join(t.TempDir(), name))
		if _, err := Dial(t.Context(), layout); !errors.Is(err, ErrDown) {
			t.Errorf("before the start: %v", err)
		}
		if err := errors.Join(os.Mkdir(layout.StateDir, 0o755), os.WriteFile(layout.State(socketName), nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		l := mustListen(t, layout)
		_ = mustDial(t, layout).Close()
		conn, err := l.Accept()
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
		for _, path := range []string{layout.StateDir, layout.State(socketName)} {
			if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s: %v, %v", path, info, err)
			}
		}
		if _, err := Listen(layout); !errors.Is(err, ErrRunning) {
			t.Errorf("a second daemon: %v", err)
		}
		_ = l.Close()
		if _, err := Dial(t.Context(), layout); !errors.Is(err, ErrDown) {
			t.Errorf("after Close: %v", err)
		}
		if !Locked(layout) {
			t.Error("Close released the lock")
		}
	}
}

func TestListenWaitsForAnExitingDaemon(t *testing.T) {
	layout := paths.Under(t.TempDir())
	exiting := flock.New(layout.State(lockName))
	if err := exiting.Lock(); err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(100*time.Millisecond, func() { _ = exiting.Unlock() })
	if mustListen(t, layout); exiting.Locked() {
		t.Error("two daemons overlap")
	}
}

func TestAnotherUserIsRefused(t *testing.T) {
	layout := paths.Under(t.TempDir())
	mustListen(t, layout)
	path, release, err := shorten(layout.State(socketName))
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := checkPeer(conn, os.Geteuid()+1); err == nil || !strings.Contains(err.Error(), "same user") {
		t.Errorf("got %v", err)
	}
}
