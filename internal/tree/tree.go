// Package tree starts a process and ends it with all that it has started in turn, even when
// its starter is killed. The daemon and the shim both use it. What is run, and when, is left to them.
package tree

import (
	"fmt"
	"os"
	"os/exec"
	"time"
)

// Grace is how long a tree gets to heed the end of its stdin, and then TERM. The TypeScript SDK's client gives as much.
const Grace = 2 * time.Second

// Spec says what to run.
type Spec struct {
	Path string
	// Argv begins with the program's name. Env is the whole environment.
	Argv, Env []string
	Dir       string
	// Umask is nil for the starter's own.
	Umask *uint32
	// SparesDetached lets a program live on that has left the tree's process group. On Windows none can leave.
	SparesDetached bool
}

func (s Spec) command(files Stdio) *exec.Cmd {
	return &exec.Cmd{Path: s.Path, Args: s.Argv, Dir: s.Dir, Env: append([]string{}, s.Env...), Stdin: files[0], Stdout: files[1], Stderr: files[2]}
}

// Exit is how a process ended.
type Exit struct {
	// Code is as a shell gives it, so 128 and the signal's number for a process that was killed. It is -1 if it is unknown.
	Code int
	// Text is as in "exited with status 1".
	Text string
}

// exitOf takes the results of waiting for a process.
func exitOf(state *os.ProcessState, err error) Exit {
	if state == nil {
		return Exit{-1, fmt.Sprintf("ended for an unknown reason (%v)", err)}
	}
	return Exit{state.ExitCode(), fmt.Sprintf("exited with status %d", state.ExitCode())}
}

// Tree is a process, its leader, with all its descendants. Its methods may be called concurrently.
type Tree struct {
	PID int
	// Mark is in the environment of its members. It may be empty.
	Mark string

	membership
	exit   Exit // Set before exited is closed.
	exited chan struct{}
}

// Exited is closed once the leader has ended.
func (t *Tree) Exited() <-chan struct{} { return t.exited }

// SetExit is called once for an adopted tree, since only its parent can wait for it.
func (t *Tree) SetExit(exit Exit) {
	t.exit = exit
	close(t.exited)
}

// Exit says how the leader ended.
func (t *Tree) Exit() Exit {
	select {
	case <-t.exited:
		return t.exit
	default:
		return Exit{-1, "has not exited"}
	}
}

// AwaitExit gives the leader so long to end.
func (t *Tree) AwaitExit(patience time.Duration) {
	select {
	case <-t.exited:
	case <-time.After(patience):
	}
}

// Stop ends the tree by closed stdin, and after so long by TERM and KILL.
func (t *Tree) Stop(closeStdin func(), patience time.Duration) {
	t.Note()
	closeStdin()
	t.AwaitExit(patience)
	t.End()
}
