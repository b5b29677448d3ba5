//go:build unix

package tree

import (
	_ "embed"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

//go:embed watcher.sh
var watcherScript string

// A watcher is a shell that acts once its input ends.
type watcher struct {
	input *os.File
	// exited is closed once it has ended.
	exited  chan struct{}
	process *os.Process
}

// startWatcher watches the trees whose mark begins with prefix. It takes the process with the id gone for dead, and holds lock, which may be nil.
func startWatcher(prefix string, gone int, lock *os.File) (*watcher, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirs.Close() }()
	// The script travels in the environment to keep the output of ps short.
	shell := &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", `eval "$SCRIPT"`, "mcpmux-watcher", prefix, strconv.Itoa(gone)}, Dir: "/", Stdin: theirs,
		Env:         []string{"SCRIPT=" + watcherFunctions + watcherScript, "PATH=/usr/bin:/bin:" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "LC_ALL=C"},
		ExtraFiles:  []*os.File{lock},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	ready, err := shell.StdoutPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	_, _ = io.ReadFull(ready, make([]byte, len("ready\n"))) // From here on it ignores signals.
	w := &watcher{input: ours, exited: make(chan struct{}), process: shell.Process}
	go func() {
		defer close(w.exited)
		awaitExit(shell.Process.Pid)
		_ = shell.Wait()
	}()
	return w, nil
}

// dismiss ends a watcher before it acts.
func (w *watcher) dismiss() {
	_ = w.process.Kill()
	<-w.exited
	_ = w.input.Close()
}

// Watch has a tree from StartChild ended if this process dies, for while no guard would see to that.
func (t *Tree) Watch() (dismiss func()) {
	w, err := startWatcher(t.Mark, os.Getpid(), nil)
	if err != nil {
		return func() {} // The end of its stdin is then all that the tree gets.
	}
	return w.dismiss
}
