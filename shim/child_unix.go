//go:build unix

package shim

import (
	"errors"
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcpmux/mcpmux/internal/ipc/tether"
	"github.com/mcpmux/mcpmux/internal/tree"
)

// backlogBytes is how much of a child's stderr is kept for the log while there is no daemon.
const backlogBytes = 32 << 10

// The places of our ends of a child's stdio among its files.
const stdinAt, stdoutAt, stderrAt = 0, 1, 2

// A child is a server that the shim has started for a daemon. The daemon speaks to it, and says when it ends.
type child struct {
	*tree.Tree
	server, label string
	// finished is closed once it has exited, and its stderr has been passed on.
	finished chan struct{}

	mu sync.Mutex
	// files are kept off Go's poller, or each message of the server would wake the shim. One that is closed is -1.
	files []int
	notes string
	torn  bool
	// tether is nil while no daemon supervises it. Then backlog fills, and unwatch is set.
	tether  *tether.Conn
	backlog []byte
	unwatch func()
	// leaving is set once the session ends, and served if the child was its server until then.
	leaving, served bool
	// signalled is set once the client has sent it a signal.
	signalled bool
	// isDirect is set once the shim speaks to it by itself.
	isDirect bool
}

// startChild takes the frame's files over. The child's stderr also goes to client.
func startChild(start tether.Frame, client io.Writer) (*child, func(), error) {
	var theirs tree.Stdio
	if len(start.Files) < 2*len(theirs) {
		tether.CloseFiles(start.Files)
		return nil, nil, errors.New("the shim got no pipes")
	}
	for n := range theirs {
		_ = unix.SetNonblock(start.Files[n], false)
		theirs[n] = os.NewFile(uintptr(start.Files[n]), "pipe")
	}
	defer theirs.Close()
	spec, files := tether.SpecOf(start), start.Files[len(theirs):]
	started, err := tree.StartChild(spec.GuardID, spec.Spec, theirs)
	if err != nil {
		tether.CloseFiles(files)
		return nil, nil, err
	}
	c := &child{Tree: started, server: spec.Server, label: spec.Label, files: files, finished: make(chan struct{})}
	stderr := c.open(stderrAt)
	return c, func() { c.follow(stderr, client) }, nil
}

// open returns a copy of one of the files, or nil. The caller holds the lock, or is alone.
func (c *child) open(at int) *os.File {
	fd, _ := unix.FcntlInt(uintptr(c.files[at]), unix.F_DUPFD_CLOEXEC, 0)
	return os.NewFile(uintptr(fd), "pipe")
}

// follow passes on the child's stderr, and then its exit.
func (c *child) follow(stderr *os.File, client io.Writer) {
	finish := tree.Relay(stderr, io.MultiWriter(c, client))
	<-c.Exited()
	finish()
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.finished)
	c.reportExit()
}

// Write takes the child's stderr for its log.
func (c *child) Write(output []byte) (int, error) {
	c.mu.Lock()
	conn := c.tether
	if conn == nil && len(c.backlog) < backlogBytes {
		c.backlog = append(c.backlog, output...)
	}
	c.mu.Unlock()
	if conn != nil {
		conn.Tell(tether.Stderr, string(output))
	}
	return len(output), nil
}

func (c *child) hasFinished() bool {
	select {
	case <-c.finished:
		return true
	default:
		return false
	}
}

// reportExit keeps quiet about an exit that ends the session, or the daemon would start another process.
func (c *child) reportExit() {
	if c.tether != nil && c.hasFinished() && !c.leaving && !c.signalled {
		c.tether.Tell(tether.Exited, strconv.Itoa(c.Exit().Code), c.Exit().Text)
	}
}

// tie gives the child to a daemon, with its files unless that one has just sent them.
func (c *child) tie(conn *tether.Conn, withFiles bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	running := tether.Frame{Kind: tether.Running, Fields: []string{strconv.Itoa(c.PID), c.Mark, c.label, strconv.FormatBool(c.torn)}}
	if withFiles {
		running.Files = c.files
	}
	conn.Send(running)
	if len(c.backlog) > 0 {
		conn.Tell(tether.Stderr, string(c.backlog))
	}
	c.tether, c.backlog = conn, nil
	c.stopWatching()
	c.reportExit()
}

// obey returns when the tether has ended, and reports whether the daemon has ended the tree.
func (c *child) obey(conn *tether.Conn) (done bool) {
	for f, err := conn.Receive(); err == nil; f, err = conn.Receive() {
		c.mu.Lock()
		switch {
		case f.Kind == tether.Notes:
			c.notes = f.Text(0)
		case f.Kind == tether.Torn:
			c.torn = f.Bool(0)
		case f.Kind == tether.CloseInput && !c.leaving:
			c.notes, c.signalled = "", false
			c.closeFile(stdinAt)
			c.reportExit()
		}
		c.mu.Unlock()
		if f.Kind == tether.Done {
			return true
		}
	}
	return false
}

// untie reports whether the child can wait for another daemon. If so, spoke is called once it has something to say.
func (c *child) untie(spoke func()) (waits bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tether = nil; c.notes == "" || c.leaving {
		return c.leaving
	}
	dismiss, stdout := c.Watch(), c.open(stdoutAt)
	c.unwatch = func() {
		_ = stdout.Close()
		dismiss()
	}
	go func() {
		raw, err := stdout.SyscallConn()
		if err == nil {
			err = raw.Read(func(fd uintptr) bool {
				ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
				return ready > 0
			})
		}
		if err == nil {
			spoke()
		}
	}()
	return true
}

func (c *child) stopWatching() {
	if c.unwatch != nil {
		c.unwatch()
		c.unwatch = nil
	}
}

func (c *child) closeFile(at int) {
	_ = unix.Close(c.files[at])
	c.files[at] = -1
}

// signal reports whether the child was there to get it.
func (c *child) signal(signal syscall.Signal) bool {
	c.Note()
	c.mu.Lock()
	defer c.mu.Unlock()
	// Without its stdin it is on its way out, and stands for the session no longer.
	if c.hasFinished() || c.files[stdinAt] < 0 && !c.leaving && !c.isDirect {
		return false
	}
	c.signalled = true
	return syscall.Kill(c.PID, signal) == nil
}

func (c *child) wasSignalled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.signalled
}

// beginLeaving tells the daemon that the shim will end the tree.
func (c *child) beginLeaving() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leaving = true; c.tether != nil {
		_ = c.tether.SetWriteDeadline(time.Now().Add(4 * tree.Grace))
		c.tether.Tell(tether.Leaving)
	}
	c.served = c.files[stdinAt] >= 0
}

// stop ends the tree without a daemon's help.
func (c *child) stop(patience time.Duration) {
	c.Stop(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.closeFile(stdinAt)
	}, patience)
	select {
	case <-c.finished:
	case <-time.After(tree.Grace): // The client does not read its stderr.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tether != nil {
		c.tether.Tell(tether.Left)
	}
}

// release is for when the tree has ended.
func (c *child) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopWatching()
	for at := range c.files {
		c.closeFile(at)
	}
}

// hangUp is for a daemon that has dropped the session, and yet holds on to the child.
func (c *child) hangUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tether != nil {
		_ = c.tether.Close()
	}
}

// direct gives the child's pipes to the shim itself.
func (c *child) direct() *directServer {
	c.mu.Lock()
	defer c.mu.Unlock()
	stdin, stdout := c.open(stdinAt), c.open(stdoutAt)
	c.closeFile(stdinAt)
	if c.isDirect = true; c.torn {
		sendLine(stdin, "")
	}
	go func() {
		<-c.finished
		// A process that the server has started may hold its stdout for ever.
		_ = stdout.SetReadDeadline(time.Now().Add(time.Second))
	}()
	return &directServer{stdin: stdin, stdout: stdout, goesOn: true, wait: func() ExitError {
		<-c.finished
		return ExitError(c.Exit().Code)
	}}
}
