//go:build unix

package tree

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// roleVariable makes the test binary play a part in a family of processes.
const roleVariable = "PROCESS_TEST_ROLE"

func roleSpec(role string) Spec {
	self, _ := os.Executable()
	return Spec{Path: self, Argv: []string{self}, Env: []string{roleVariable + "=" + role, "GORACE=atexit_sleep_ms=0"}}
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
		child := &exec.Cmd{Path: spec.Path, Env: append(inherited, spec.Env...), Stderr: os.Stderr, SysProcAttr: &attributes}
		out, _ := child.StdoutPipe()
		if err := child.Start(); err != nil {
			panic(err)
		}
		adopt(out)
		return child
	}
	switch role {
	case "daemon":
		g, _ := NewGuard(os.Getenv("STATE"))
		<-g.Clean
		ours, theirs, _ := OpenStdio()
		_, _ = g.Start(roleSpec(os.Getenv("SERVER")), theirs)
		pids = nil
		adopt(ours[1])
		if os.Getenv("SERVER") == "elusive" && g.forks == nil {
			g.forks = &toldForks{}
			g.noteAll()
		}
		defer ours.Close()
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
			s := guard(t, "")
			p := start(t, s, roleSpec(role))
			left, neighbours := readFamily(t, p.Stdout), readFamily(t, start(t, s, roleSpec(role)).Stdout)
			before := neighbours()
			p.stop()
			if len(left()) > 0 || !slices.Equal(neighbours(), before) {
				t.Errorf("left %v; of the neighbours %v, %v run", left(), before, neighbours())
			}
		})
	}
}

func TestACrashedServerLeavesNothing(t *testing.T) {
	t.Parallel()
	p := start(t, guard(t, ""), roleSpec("family"))
	left := readFamily(t, p.Stdout)
	_ = syscall.Kill(p.PID, syscall.SIGKILL)
	<-p.Exited()
	p.stop()
	eventually(t, "the tree ends", func() bool { return len(left()) == 0 })
}

// startDaemon runs a guard with one server in another process.
func startDaemon(t *testing.T, stateDir, server string) (daemon *os.Process, left func() []int) {
	t.Helper()
	spec := roleSpec("daemon")
	cmd := &exec.Cmd{Path: spec.Path, Env: append(spec.Env, "SERVER="+server, "STATE="+stateDir)}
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
		if e.parent == daemon.Pid && e.mark() == "" {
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
			<-guard(t, stateDir).Clean
			if len(left()) > 0 {
				t.Errorf("%v still run", left())
			}
		})
	}
}

func TestAKilledWatcherIsReplaced(t *testing.T) {
	t.Parallel()
	s := guard(t, "")
	left := readFamily(t, start(t, s, roleSpec("family")).Stdout)
	current := func() *watcher {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.watcher
	}
	first := current()
	_ = first.process.Kill()
	eventually(t, "another watcher starts", func() bool { return current() != first })
	_ = current().input.Close() // As the daemon's death would.
	eventually(t, "the tree ends", func() bool { return len(left()) == 0 })
}

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		play(role)
		return
	}
	goleak.VerifyTestMain(m)
}

func guard(t *testing.T, stateDir string) *Guard {
	t.Helper()
	g, err := NewGuard(stateDir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

type started struct {
	*Tree
	Stdout io.Reader
	stop   func()
}

func start(t *testing.T, g *Guard, spec Spec) started {
	t.Helper()
	ours, theirs, err := OpenStdio()
	if err != nil {
		t.Fatal(err)
	}
	defer theirs.Close()
	tree, err := g.Start(spec, theirs)
	if err != nil {
		t.Fatal(err)
	}
	stop := sync.OnceFunc(func() { tree.Stop(ours.Close, 100*time.Millisecond) })
	t.Cleanup(stop)
	return started{tree, ours[1], stop}
}

func firstLine(t *testing.T, from io.Reader) string {
	t.Helper()
	line, err := bufio.NewReader(from).ReadString('\n')
	if err != nil {
		t.Fatalf("read %q: %v", line, err)
	}
	return strings.TrimSuffix(line, "\n")
}

func alive(pid int) bool {
	_, alive := lookUp(pid)
	return alive
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func TestRelayWaitsForNoOtherHolderOfThePipe(t *testing.T) {
	ours, theirs, err := OpenStdio()
	if err != nil {
		t.Fatal(err)
	}
	defer ours.Close()
	defer theirs.Close()
	var stderr strings.Builder
	finish := Relay(ours[2], &stderr)
	_, _ = theirs[2].WriteString("last words")
	finish()
	if stderr.String() != "last words" {
		t.Errorf("got %q", stderr.String())
	}
}
