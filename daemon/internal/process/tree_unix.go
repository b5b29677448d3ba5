//go:build unix

package process

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcpmux/mcpmux/internal/inherited"
	"github.com/mcpmux/mcpmux/internal/program"
)

// markVariable is inherited by all that a server starts, and so gives away even
// a process that has left the server's session and lost its parent. Its value
// is the guard's random id and the tree's number, each followed by a dot.
const markVariable = "MCPMUX_TREE"

// tree is a process that leads a session of its own, with all its descendants.
type tree struct {
	guard *guard
	pid   int // 0 for the remains of an earlier daemon, which only their mark identifies.
	cmd   *exec.Cmd
	mark  string

	mu    sync.Mutex
	known map[identity]bool
	// ending says that the tree takes its own readings from now on.
	ending bool
}

func (g *guard) spawn(path string, j job, files stdio) (*tree, error) {
	mark := fmt.Sprintf("%s.%d.", g.id, g.trees.Add(1))
	cmd := &exec.Cmd{
		Path: path, Args: append([]string{path}, j.Args...), Dir: j.Dir,
		Env:   append([]string{}, j.Env...),
		Stdin: files[0], Stdout: files[1], Stderr: files[2],
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	// podman starts helpers that serve other containers too, and a mark would end them with this one.
	if j.container == nil {
		cmd.Env = append(cmd.Env, markVariable+"="+mark)
	}
	program.UseShellForBareScript(cmd)
	if err := inherited.WithUmask(j.umask, cmd.Start); err != nil {
		return nil, err
	}
	t := &tree{guard: g, pid: cmd.Process.Pid, cmd: cmd, mark: mark}
	if g.forks != nil {
		g.forks.watch(t.pid)
	}
	g.watch(t, []int{t.pid})
	return t, nil
}

// wait reaps the leader, and says how it ended.
func (t *tree) wait() exit {
	awaitExit(t.pid)
	state, err := t.cmd.Process.Wait()
	if err == nil {
		if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return exit{128 + int(status.Signal()), fmt.Sprintf("was killed by signal %d (%s)", status.Signal(), unix.SignalName(status.Signal()))}
		}
	}
	return exitOf(state, err)
}

// note remembers the members while their parents still vouch for them.
func (t *tree) note() { t.members() }

func (t *tree) members() []entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ending = true
	return t.membersIn(t.guard.table.read())
}

func (t *tree) membersIn(table []entry) []entry {
	found := map[identity]bool{}
	var members []entry
	children := map[int][]entry{}
	for _, e := range table {
		if t.pid != 0 && e.session == t.pid || strings.HasPrefix(e.mark, t.mark) || t.known[e.identity] {
			members, found[e.identity] = append(members, e), true
		} else {
			children[e.parent] = append(children[e.parent], e)
		}
	}
	for i := 0; i < len(members); i++ {
		for _, child := range children[members[i].pid] {
			members, found[child.identity] = append(members, child), true
		}
	}
	t.known = found
	return members
}

// end sends TERM and then KILL, and returns once no member is left or KILL has had its time.
func (t *tree) end() {
	members := t.members()
	t.signal(members, syscall.SIGTERM)
	t.signal(members, syscall.SIGCONT) // A stopped process heeds no TERM.
	began := time.Now()
	for pause := 2 * time.Millisecond; len(members) > 0 && time.Since(began) < 3*grace; pause = min(2*pause, 50*time.Millisecond) {
		if time.Since(began) >= grace {
			t.signal(members, syscall.SIGKILL)
		}
		time.Sleep(pause)
		members = t.members()
	}
	if t.pid != 0 {
		// Where the process table is hidden, the group is all that we know.
		if t.guard.table.hidden() {
			_ = syscall.Kill(-t.pid, syscall.SIGKILL)
		}
		t.guard.forget(t)
	}
}

// signal reaches each member once: those in the leader's group as a group, which no fork outruns.
func (t *tree) signal(members []entry, signal syscall.Signal) {
	groupDone := false
	for _, member := range members {
		if t.pid == 0 || member.group != t.pid {
			_ = syscall.Kill(member.pid, signal)
		} else if !groupDone {
			_ = syscall.Kill(-t.pid, signal)
			groupDone = true
		}
	}
}
