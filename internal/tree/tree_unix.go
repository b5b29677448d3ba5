//go:build unix

package tree

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcpmux/mcpmux/internal/inherited"
	"github.com/mcpmux/mcpmux/internal/program"
)

// markVariable is inherited by all that a server starts, and so gives away even a process that has lost its parent.
const markVariable = "MCPMUX_TREE"

// markFormat holds all that a watcher needs to know: the guard's id, the starter's pid,
// the process group outside of which members are spared or else 0, and a name for the tree. Last comes forksBefore, for Adopt.
const markFormat = "%s.%d.%d.%s.%d"

// membership says which processes belong to a tree.
type membership struct {
	leader identity
	// guard is set if the leader has a session of its own. Otherwise it shares its starter's process group.
	guard *Guard
	// group is the one outside of which members are spared, or 0.
	group int
	// forksBefore is the system's count of forks just before the leader's, or 0.
	forksBefore int

	mu    sync.Mutex
	known map[identity]bool
	// ending says that the tree takes its own readings from now on.
	ending bool
}

// Start runs a tree in a session of its own, which no terminal's signal reaches.
func (g *Guard) Start(spec Spec, files Stdio) (*Tree, error) {
	t, cmd := &Tree{membership: membership{guard: g, forksBefore: countForks()}}, spec.command(files)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// Where only its own process group counts, a tree needs no mark.
	if !spec.SparesDetached {
		t.Mark = t.newMark(g.ID)
	}
	if err := t.start(cmd, spec.Umask); err != nil {
		return nil, err
	}
	if spec.SparesDetached {
		t.group = t.PID
	}
	if g.forks != nil {
		g.forks.watch(t.PID)
	}
	g.watch(t, []int{t.PID})
	return t, nil
}

// StartChild runs a tree as any program runs its child: in its own process group, and so with its terminal.
// The guard with that id ends the tree if this process is killed too.
func StartChild(guardID string, spec Spec, files Stdio) (*Tree, error) {
	t := &Tree{membership: membership{forksBefore: countForks()}}
	if spec.SparesDetached {
		t.group = unix.Getpgrp()
	}
	t.Mark = t.newMark(guardID)
	return t, t.start(spec.command(files), spec.Umask)
}

func (t *Tree) newMark(guardID string) string {
	return fmt.Sprintf(markFormat, guardID, os.Getpid(), t.group, rand.Text()[:8], t.forksBefore)
}

func (t *Tree) start(cmd *exec.Cmd, umask *uint32) error {
	if t.Mark != "" {
		cmd.Env = append(cmd.Env, markVariable+"="+t.Mark)
	}
	program.UseShellForBareScript(cmd)
	if err := inherited.WithUmask(umask, cmd.Start); err != nil {
		return err
	}
	t.PID, t.exited = cmd.Process.Pid, make(chan struct{})
	if e, alive := lookUp(t.PID); alive {
		t.leader = e.identity
	}
	go func() { t.SetExit(wait(cmd.Process)) }()
	return nil
}

// Adopt returns a tree that another process has started with StartChild.
func Adopt(pid int, mark string) *Tree {
	t, starter := &Tree{PID: pid, Mark: mark, exited: make(chan struct{})}, 0
	_, _ = fmt.Sscanf(strings.ReplaceAll(mark, ".", " "), "%s %d %d %s %d", new(string), &starter, &t.group, new(string), &t.forksBefore)
	// The leader may have ended long ago, and its id be another's.
	if e, alive := lookUp(pid); alive && e.parent == starter {
		t.leader = e.identity
	}
	return t
}

// Orphaned takes the place of SetExit once the parent has gone. It returns when the leader has too.
func (t *Tree) Orphaned() {
	if e, alive := lookUp(t.PID); alive && e.identity == t.leader {
		awaitExit(t.PID)
	}
	t.SetExit(Exit{-1, "ended after its shim"})
}

func wait(leader *os.Process) Exit {
	awaitExit(leader.Pid)
	state, err := leader.Wait()
	if err == nil {
		if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return Exit{128 + int(status.Signal()), fmt.Sprintf("was killed by signal %d (%s)", status.Signal(), unix.SignalName(status.Signal()))}
		}
	}
	return exitOf(state, err)
}

// Note remembers the members while their parents still vouch for them, so it comes before all that may end the leader.
func (t *Tree) Note() { t.members() }

func (t *Tree) members() []entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ending = true
	table, few := listFewSince(t.PID, t.forksBefore)
	if !few {
		table = processes.read()
	}
	return t.membersIn(table)
}

func (t *Tree) membersIn(table []entry) []entry {
	found := map[identity]bool{}
	var members []entry
	children := map[int][]entry{}
	for _, e := range table {
		switch {
		case e.identity != t.leader && t.spares(e):
		case e.identity == t.leader || t.known[e.identity] || t.guard != nil && e.session == t.PID || t.marks(e):
			members, found[e.identity] = append(members, e), true
		default:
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

// spares does not count a leader that takes a process group of its own as detached.
func (t *Tree) spares(e entry) bool { return t.group != 0 && e.group != t.group && e.group != t.PID }

// marks leaves the environment of older processes unread.
func (t *Tree) marks(e entry) bool {
	return t.Mark != "" && e.started >= t.leader.started && e.mark() == t.Mark
}

// End sends TERM and then KILL, and returns once no member is left or KILL has had its time.
func (t *Tree) End() {
	members := t.members()
	t.signal(members, syscall.SIGTERM)
	t.signal(members, syscall.SIGCONT) // A stopped process heeds no TERM.
	began := time.Now()
	for pause := 2 * time.Millisecond; len(members) > 0 && time.Since(began) < 2*Grace; pause = min(2*pause, 50*time.Millisecond) {
		if time.Since(began) >= Grace {
			t.signal(members, syscall.SIGKILL)
		}
		time.Sleep(pause)
		members = t.members()
	}
	if t.guard != nil {
		// Where the process table is hidden, the group is all that we know.
		if _, shown := lookUp(os.Getpid()); !shown {
			_ = syscall.Kill(-t.PID, syscall.SIGKILL)
		}
		t.guard.forget(t)
	}
	t.AwaitExit(Grace) // It may be stuck in the kernel, or no longer ours to signal.
}

// signal reaches each member once: those in the leader's own group as a group, which no fork outruns.
func (t *Tree) signal(members []entry, signal syscall.Signal) {
	groupDone := false
	for _, member := range members {
		if member.group != t.PID {
			_ = syscall.Kill(member.pid, signal)
		} else if !groupDone {
			_ = syscall.Kill(-t.PID, signal)
			groupDone = true
		}
	}
}
