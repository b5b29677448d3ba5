//go:build unix

package process

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// roleVariable makes the test binary play a part in a family of processes.
const roleVariable = "PROCESS_TEST_ROLE"

func roleSpec(role string) Spec {
	self, _ := os.Executable()
	return Spec{Command: self, Env: []string{roleVariable + "=" + role, "GORACE=atexit_sleep_ms=0"}}
}

// play prints the ids of the role's process and its descendants on one line.
func play(role string) {
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP)
	pids := []string{strconv.Itoa(os.Getpid())}
	adopt := func(from io.Reader) {
		line := make([]byte, 512)
		n, _ := from.Read(line)
		pids = append(pids, strings.Fields(string(line[:n]))...)
	}
	beget := func(role string, inherited []string, attributes syscall.SysProcAttr) *exec.Cmd {
		spec := roleSpec(role)
		child := &exec.Cmd{Path: spec.Command, Env: append(inherited, spec.Env...), Stderr: os.Stderr, SysProcAttr: &attributes}
		out, _ := child.StdoutPipe()
		if err := child.Start(); err != nil {
			panic(err)
		}
		adopt(out)
		return child
	}
	switch role {
	case "daemon":
		s, _ := NewSupervisor(os.Getenv("STATE"))
		p, _ := s.Start(context.Background(), roleSpec(os.Getenv("SERVER")))
		pids = nil
		adopt(p.Stdout)
		if os.Getenv("SERVER") == "elusive" && s.guard.forks == nil {
			s.guard.forks = &toldForks{}
			s.guard.noteAll()
		}
		defer s.Close()
	case "elusive":
		beget("stubborn", nil, syscall.SysProcAttr{Setsid: true})
		beget("stubborn", nil, syscall.SysProcAttr{Setpgid: true})
		fallthrough
	case "family":
		beget("stubborn", nil, syscall.SysProcAttr{})
		_ = beget("forker", os.Environ(), syscall.SysProcAttr{Setsid: true}).Wait()
	case "forker":
		beget("stubborn", os.Environ(), syscall.SysProcAttr{})
	}
	fmt.Println(strings.Join(pids, " "))
	switch role {
	case "forker":
	case "elusive":
		_, _ = io.Copy(io.Discard, os.Stdin)
	default:
		time.Sleep(time.Minute)
	}
}

// readFamily reads the ids that a role printed, and gives a way to ask which of them still run.
func readFamily(t *testing.T, from io.Reader) (left func() []int) {
	t.Helper()
	var pids []int
	for field := range strings.FieldsSeq(firstLine(t, from)) {
		pid, _ := strconv.Atoi(field)
		pids = append(pids, pid)
	}
	left = func() []int { return slices.DeleteFunc(slices.Clone(pids), func(pid int) bool { return !alive(pid) }) }
	if len(left()) < 3 {
		t.Fatalf("of %v, only %v run", pids, left())
	}
	return left
}

func TestStopEndsTheWholeTreeAndNoOther(t *testing.T) {
	for _, role := range []string{"family", "elusive"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			s := supervisor(t, "")
			p := start(t, s, roleSpec(role))
			left, neighbours := readFamily(t, p.Stdout), readFamily(t, start(t, s, roleSpec(role)).Stdout)
			before := neighbours()
			p.Stop()
			if len(left()) > 0 || !slices.Equal(neighbours(), before) {
				t.Errorf("left %v; of the neighbours %v, %v run", left(), before, neighbours())
			}
			s.Close()
			if len(neighbours()) > 0 {
				t.Errorf("Close left %v", neighbours())
			}
		})
	}
}

func TestACrashedServerLeavesNothing(t *testing.T) {
	t.Parallel()
	p := start(t, supervisor(t, ""), roleSpec("family"))
	left := readFamily(t, p.Stdout)
	_ = syscall.Kill(p.PID(), syscall.SIGKILL)
	eventually(t, "the tree ends", func() bool { return len(left()) == 0 })
}

// startDaemon runs a supervisor with one server in another process.
func startDaemon(t *testing.T, stateDir, server string) (daemon *os.Process, left func() []int) {
	t.Helper()
	spec := roleSpec("daemon")
	cmd := &exec.Cmd{Path: spec.Command, Env: append(spec.Env, "SERVER="+server, "STATE="+stateDir)}
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd.Process, readFamily(t, out)
}

// watcherOf finds the one child of the daemon that is no server.
func watcherOf(daemon *os.Process) int {
	for _, e := range listProcesses() {
		if e.parent == daemon.Pid && e.mark == "" {
			return e.pid
		}
	}
	return 0
}

func TestAKilledDaemonLeavesNothing(t *testing.T) {
	t.Parallel()
	daemon, left := startDaemon(t, "", "family")
	watcher := watcherOf(daemon)
	if watcher == 0 {
		t.Fatal("no watcher")
	}
	for _, aimedAtTheDaemon := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		_ = syscall.Kill(watcher, aimedAtTheDaemon)
	}
	_ = daemon.Kill()
	eventually(t, "the tree and the watcher end", func() bool { return len(left()) == 0 && !alive(watcher) })
}

func TestASuccessorStartsOnACleanSlate(t *testing.T) {
	for _, watcherToo := range []bool{false, true} {
		t.Run(fmt.Sprint("watcher killed too: ", watcherToo), func(t *testing.T) {
			t.Parallel()
			stateDir := t.TempDir()
			daemon, left := startDaemon(t, stateDir, "family")
			if watcher := watcherOf(daemon); watcherToo && watcher != 0 {
				_ = daemon.Signal(syscall.SIGSTOP)
				_ = syscall.Kill(watcher, syscall.SIGKILL)
			}
			_ = daemon.Kill()
			supervisor(t, stateDir)
			if len(left()) > 0 {
				t.Errorf("%v still run", left())
			}
		})
	}
}

func TestAKilledWatcherIsReplaced(t *testing.T) {
	t.Parallel()
	s := supervisor(t, "")
	left := readFamily(t, start(t, s, roleSpec("family")).Stdout)
	pipe := func() *os.File {
		s.guard.mu.Lock()
		defer s.guard.mu.Unlock()
		return s.guard.watcher
	}
	first := pipe()
	watcher := 0
	listing, _ := exec.CommandContext(t.Context(), "ps", "-A", "-o", "pid=", "-o", "args=").Output()
	for line := range strings.Lines(string(listing)) {
		if strings.Contains(line, "mcpmux-watcher "+s.guard.id) {
			watcher, _ = strconv.Atoi(strings.Fields(line)[0])
		}
	}
	if watcher == 0 {
		t.Fatal("no watcher")
	}
	_ = syscall.Kill(watcher, syscall.SIGKILL)
	eventually(t, "another watcher starts", func() bool { return pipe() != first })
	_ = pipe().Close() // As the daemon's death would.
	eventually(t, "the tree ends", func() bool { return len(left()) == 0 })
}
