//go:build unix

package autostart

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// identity is what the stand-in for the daemon tells each client.
type identity struct {
	PID, Parent, Session int
	Dir                  string
	Args, Env            []string
}

// Under the name mcpmuxd, the test binary is that stand-in.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "mcpmuxd" {
		m.Run()
		return
	}
	fmt.Fprintln(os.Stderr, "started")
	layout, _ := paths.Find()
	listener, err := ipc.Listen(layout)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	time.AfterFunc(time.Minute, func() { _ = listener.Close() })
	dir, _ := os.Getwd()
	session, _ := unix.Getsid(0)
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		_ = json.NewEncoder(conn).Encode(identity{os.Getpid(), os.Getppid(), session, dir, os.Args[1:], os.Environ()})
	}
}

func setUp(t *testing.T) (layout paths.Layout, daemon string) {
	t.Helper()
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	self, _ := os.Executable()
	daemon = filepath.Join(bin, "mcpmuxd")
	if err := os.Symlink(self, daemon); err != nil {
		t.Fatal(err)
	}
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	return paths.Under(dir), daemon
}

func ask(t *testing.T, layout paths.Layout) (got identity) {
	t.Helper()
	conn, err := Dial(t.Context(), layout, ipc.OnDemand)
	if err == nil {
		err = errors.Join(json.NewDecoder(conn).Decode(&got), conn.Close())
	}
	if err != nil {
		t.Error(err)
		return got
	}
	daemon, _ := os.FindProcess(got.PID)
	t.Cleanup(func() { _ = daemon.Kill() })
	return got
}

func TestTwentyCallersStartOneDaemon(t *testing.T) {
	layout, _ := setUp(t)
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() { ask(t, layout) })
	}
	callers.Wait()
	if output, _ := os.ReadFile(OutputFile(layout)); string(output) != "started\n" {
		t.Errorf("the daemons said %q", output)
	}
}

func TestTheDaemonKeepsNothingOfItsStarter(t *testing.T) {
	layout, _ := setUp(t)
	t.Setenv("ANTHROPIC_API_KEY", "secret")
	t.Setenv("LANG", "C")
	var leaked [2]int // Unlike those of os.Pipe, these stay open across exec.
	if err := syscall.Pipe(leaked[:]); err != nil {
		t.Fatal(err)
	}
	got := ask(t, layout)
	session, _ := unix.Getsid(0)
	if got.Parent == os.Getpid() || got.Session == session || got.Dir != layout.StateDir || !slices.Equal(got.Args, []string{"--origin", "on-demand"}) {
		t.Errorf("got %+v", got)
	}
	if slices.Contains(got.Env, "ANTHROPIC_API_KEY=secret") || !slices.Contains(got.Env, "LANG=C") {
		t.Errorf("environment: %q", got.Env)
	}
	_, _ = syscall.Close(leaked[1]), syscall.SetNonblock(leaked[0], true)
	pipe := os.NewFile(uintptr(leaked[0]), "leaked")
	defer pipe.Close()
	_ = pipe.SetReadDeadline(time.Now().Add(20 * time.Second))
	if _, err := io.ReadAll(pipe); err != nil {
		t.Errorf("the daemon holds a descriptor of ours: %v", err)
	}
}

func TestAnExitingDaemonIsWaitedFor(t *testing.T) {
	layout, _ := setUp(t)
	exiting := flock.New(layout.State("mcpmuxd.lock"))
	if err := exiting.Lock(); err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(200*time.Millisecond, func() { _ = exiting.Unlock() })
	if ask(t, layout); exiting.Locked() {
		t.Error("two daemons overlap")
	}
}

func TestAFailedStartSaysWhy(t *testing.T) {
	layout, daemon := setUp(t)
	_ = os.Remove(daemon)
	if _, err := Dial(t.Context(), layout, ipc.OnDemand); err == nil || !strings.Contains(err.Error(), "nor on PATH") {
		t.Errorf("with no daemon: %v", err)
	}
	for _, words := range []string{"first fault", "second fault"} {
		if err := os.WriteFile(daemon, []byte("#!/bin/sh\necho "+words+" >&2\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		if _, err := Dial(t.Context(), layout, ipc.OnDemand); err == nil || !strings.Contains(err.Error(), `"`+words+`"`) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
