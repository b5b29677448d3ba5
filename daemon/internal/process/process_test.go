//go:build unix

package process

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcpmux/mcpmux/internal/tree"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func supervisor(t *testing.T, stateDir string) *Supervisor {
	t.Helper()
	s, err := NewSupervisor(stateDir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func start(t *testing.T, s *Supervisor, spec Spec) *Process {
	t.Helper()
	p, err := s.Start(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Stdout.Close() })
	return p
}

func shell(script string) Spec {
	return Spec{Command: "sh", Args: []string{"-c", script}, Env: []string{"PATH=" + os.Getenv("PATH")}}
}

func firstLine(t *testing.T, from io.Reader) string {
	t.Helper()
	line, err := bufio.NewReader(from).ReadString('\n')
	if err != nil {
		t.Fatalf("read %q: %v", line, err)
	}
	return strings.TrimSuffix(line, "\n")
}

func write(t *testing.T, path, content string, mode os.FileMode) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), mode)); err != nil {
		t.Fatal(err)
	}
}

func TestStopGoesNoFurtherThanNeeded(t *testing.T) {
	for script, want := range map[string]tree.Exit{
		`echo; cat; exit 3`:                  {Code: 3, Text: "exited with status 3"},
		`echo; exec sleep 100`:               {Code: 143, Text: "was killed by signal 15 (SIGTERM)"},
		`echo; kill -STOP $$`:                {Code: 143, Text: "was killed by signal 15 (SIGTERM)"},
		`trap '' TERM; echo; exec sleep 100`: {Code: 137, Text: "was killed by signal 9 (SIGKILL)"},
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			p := start(t, supervisor(t, ""), shell(script))
			firstLine(t, p.Stdout)
			p.Stop()
			p.Stop()
			if got := p.Exit(); got != want {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestPipesHonourDeadlines(t *testing.T) {
	t.Parallel()
	p := start(t, supervisor(t, ""), shell(`exec sleep 100`))
	soon := time.Now().Add(20 * time.Millisecond)
	if err := errors.Join(p.Stdin.SetDeadline(soon), p.Stdout.SetDeadline(soon)); err != nil {
		t.Fatal(err)
	}
	_, writeErr := p.Stdin.Write(make([]byte, 4<<20))
	_, readErr := p.Stdout.Read(make([]byte, 1))
	if !errors.Is(writeErr, os.ErrDeadlineExceeded) || !errors.Is(readErr, os.ErrDeadlineExceeded) {
		t.Errorf("write: %v; read: %v", writeErr, readErr)
	}
}

type slowWriter struct{ bytes.Buffer }

func (w *slowWriter) Write(p []byte) (int, error) {
	time.Sleep(time.Millisecond)
	_, _ = w.Buffer.Write(p)
	return 0, syscall.ENOSPC
}

func TestStderrArrivesWholeAtASlowAndFailingWriter(t *testing.T) {
	var stderr slowWriter
	spec := shell(`head -c 300000 /dev/zero >&2`)
	spec.Stderr = &stderr
	p := start(t, supervisor(t, ""), spec)
	<-p.Exited()
	p.Stop()
	if stderr.Len() != 300000 {
		t.Errorf("got %d bytes", stderr.Len())
	}
}

func TestChildrenHoldNoThreads(t *testing.T) {
	if _, err := os.Stat("/proc/self/fdinfo"); err != nil {
		t.Skip("only Linux can poll for an exit")
	}
	s := supervisor(t, "")
	before := pprof.Lookup("threadcreate").Count()
	for range 40 {
		firstLine(t, start(t, s, shell(`echo; exec cat`)).Stdout)
	}
	if grown := pprof.Lookup("threadcreate").Count() - before; grown >= 20 {
		t.Errorf("40 children took %d threads", grown)
	}
}

func TestCommandIsFoundByTheSpecAlone(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "plain/tool"), "", 0o600)
	write(t, filepath.Join(dir, "my bin/tool"), "#!/bin/sh\necho \"$1|$HOME|$A\"\n", 0o700)
	s := supervisor(t, "")
	for _, command := range []string{"tool", "./my bin/tool", filepath.Join(dir, "my bin/tool")} {
		p := start(t, s, Spec{Command: command, Args: []string{"a 'b' $c"}, Dir: dir, Env: []string{"PATH=/", "A=1", "PATH=plain:my bin"}})
		if got := firstLine(t, p.Stdout); got != "a 'b' $c||1" {
			t.Errorf("%s printed %q", command, got)
		}
	}
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "plain"), "", 0o600)
	write(t, filepath.Join(dir, "crlf"), "#!/bin/sh\r\n", 0o700)
	write(t, filepath.Join(dir, "bare"), "\x00\x01", 0o700)
	s := supervisor(t, "")
	for _, c := range []struct{ command, dir, want string }{
		{"sh", dir, `command "sh" not found on the server's PATH`},
		{"bare", dir, "not found on the server's PATH"},
		{"npx -y @scope/server", dir, `its arguments go in "args"`},
		{"./none", dir, `none" not found`},
		{"./plain", dir, "is not executable"},
		{"./crlf", dir, "its interpreter was not found"},
		{"./bare", dir, "nor a script with a #! line"},
		{"/bin/sh", dir + "/gone", `gone": no such file or directory; check cwd`},
		{"/bin/sh", dir + "/plain", "it is not a folder"},
	} {
		_, err := s.Start(t.Context(), Spec{Command: c.command, Dir: c.dir, Env: []string{"PATH=:/nowhere"}})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s in %s: got %v, want %q", c.command, c.dir, err, c.want)
		}
	}
	s.Close()
	if _, err := s.Start(t.Context(), shell("true")); err == nil {
		t.Error("a closed supervisor started a process")
	}
}

func TestUnreadInputIsKnown(t *testing.T) {
	t.Parallel()
	p := start(t, supervisor(t, ""), shell(`trap 'read line; echo' USR1; echo; while :; do sleep 0.01; done`))
	firstLine(t, p.Stdout)
	if _, _ = p.Stdin.WriteString("line\n"); !tree.Unread(p.Stdin) {
		t.Error("a line that waits counts as read")
	}
	_ = syscall.Kill(p.PID(), syscall.SIGUSR1)
	if firstLine(t, p.Stdout); tree.Unread(p.Stdin) {
		t.Error("a line that was read counts as waiting")
	}
}
