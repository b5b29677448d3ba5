package activity

import (
	"bufio"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

type child struct {
	pid    int
	since  time.Time
	stdio  *os.File
	lines  *bufio.Reader
	output int64
}

// start runs a script as the supervisor would, with a socket for its stdio, and waits for its first line.
func start(t *testing.T, script string, env ...string) *child {
	t.Helper()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "ours"), os.NewFile(uintptr(ends[1]), "theirs")
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Stdin, cmd.Stdout = t.TempDir(), theirs, theirs
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(), "MCPMUX_TREE=" + rand.Text()}, env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	since := time.Now()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	theirs.Close()
	t.Cleanup(func() {
		// Every member ends with its input, and the last one closes the socket.
		_ = syscall.Shutdown(ends[0], syscall.SHUT_WR)
		_, _ = io.Copy(io.Discard, ours)
		_, _ = cmd.Wait(), ours.Close()
	})
	c := &child{pid: cmd.Process.Pid, since: since, stdio: ours, lines: bufio.NewReader(ours)}
	c.awaitLine(t)
	return c
}

func (c *child) awaitLine(t *testing.T) {
	t.Helper()
	line, err := c.lines.ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	c.output += int64(len(line))
}

// atRest returns the first reading that the next ones repeat, which also shows that reading wakes nothing.
func (c *child) atRest(t *testing.T) Reading {
	t.Helper()
	var last Reading
	for same, deadline := 0, time.Now().Add(time.Minute); same < 5; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the tree never came to rest")
		}
		next := Observe(c.pid, c.since, c.output)
		if same++; next != last {
			same, last = 0, next
		}
	}
	return last
}

func node(code string) string {
	return `node -e '` + code + `; console.log("up"); process.stdin.on("end", process.exit).resume()'`
}

func TestWhatKeepsATreeBusy(t *testing.T) {
	const rest, maybe = "; echo up; read line", "it may have written a file"
	const listen = `require("net").createServer().listen("socket")`
	for name, c := range map[string]struct{ script, want string }{
		"a shell that waits":        {"true" + rest, ""},
		"much output":               {"head -c 1000000 /dev/zero" + rest, ""},
		"its own folder in /proc":   {"exec 3</proc/$$" + rest, ""},
		"a file that it only reads": {"exec 3</etc/passwd" + rest, ""},
		"node":                      {node(`require("fs").promises.readFile("/etc/passwd")`), ""},
		"node with a compile cache": {"export NODE_COMPILE_CACHE=$PWD/cache; exec " + node(""), ""},
		"an index in memory, in no place that it was told of": {"mkdir -p $MEMORY/a/b; seq 1000 >$MEMORY/a/b/index" + rest, wroteFile},
		"a listener":                 {node(listen), holdsSocket},
		"an orphan's listener":       {"exec 3<&0; (env -u MCPMUX_TREE " + node(listen) + " <&3 &); read line", holdsSocket},
		"a detached listener":        {"exec 3<&0; (setsid " + node(listen) + " <&3 &); read line", holdsSocket},
		"a watch":                    {node(`require("fs").watch(".")`), "it watches files"},
		"a lock":                     {"exec 3<.; flock 3" + rest, "it holds a lock"},
		"an open log":                {"exec 3>log" + rest, holdsFile},
		"a small file in memory":     {"echo data >$MEMORY/index" + rest, maybe},
		"an index of an ended child": {"mkdir -p a/b; sh -c 'seq 1000 >a/b/index'" + rest, wroteFile},
		"an empty lock file":         {": >$TMPDIR/server.lock" + rest, "any"},
		"a file with its pid":        {"echo $$ >server.pid" + rest, "any"},
		"a lock folder":              {"mkdir index.lock" + rest, "any"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			memory, err := os.MkdirTemp("/dev/shm", "activity")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { os.RemoveAll(memory) })
			if err := os.Chtimes(memory, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
				t.Fatal(err)
			}
			if got := start(t, c.script, "MEMORY="+memory).atRest(t).Busy; got != c.want && (c.want != "any" || got != wroteFile && got != maybe) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAWakeUpOfAnyMemberShows(t *testing.T) {
	const echo = `sh -c 'echo up; while read line; do echo; done'`
	for name, script := range map[string]string{
		"the root":     "exec " + echo,
		"a grandchild": `sh -c "` + echo + `; true"; true`,
		// The root waits on a pipe that only the detached process holds.
		"a detached process": "exec 3<&0 4>&1; x=$( (setsid " + echo + " <&3 5>&1 >&4 &) )",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, script)
			before := c.atRest(t)
			if _, err := c.stdio.WriteString("\n"); err != nil {
				t.Fatal(err)
			}
			c.awaitLine(t)
			if after := c.atRest(t); after.Wakeups == before.Wakeups || after.Busy != "" {
				t.Errorf("%+v before, and %+v after", before, after)
			}
		})
	}
}

func TestAProcessThatIsGoneCannotBeMeasured(t *testing.T) {
	cmd := exec.Command("true")
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	if got := Observe(cmd.Process.Pid, time.Now(), 0); got.Busy != unmeasured {
		t.Errorf("got %+v", got)
	}
}

func TestALockFromBeforeTheStartIsNotItsOwn(t *testing.T) {
	lock := filepath.Join(t.TempDir(), "old.lock")
	if err := os.WriteFile(lock, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if now := time.Now(); hasUncountedFile(lock, now.Add(time.Second)) || !hasUncountedFile(lock, now.Add(-time.Minute)) {
		t.Error("a lock must count only for a process that is older")
	}
}
