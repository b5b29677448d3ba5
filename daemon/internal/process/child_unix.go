//go:build unix

package process

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/mcpmux/mcpmux/internal/ipc/tether"
	"github.com/mcpmux/mcpmux/internal/tree"
)

// shimPatience bounds each wait for a shim, which may be suspended with its client.
const shimPatience = time.Second

var errShimGone = errors.New("its session's shim has gone")

// TakeTether takes a connection that a shim has made after a summons.
func (s *Supervisor) TakeTether(socket *net.UnixConn) {
	conn := tether.New(socket)
	if first, err := conn.Receive(); err == nil && first.Kind == tether.Token {
		if arrived, awaited := s.summoned.LoadAndDelete(first.Text(0)); awaited {
			arrived.(chan *tether.Conn) <- conn
			return
		}
	}
	_ = conn.Close()
}

// connect returns a child's tether, and the shim's answer to request. Without a child, that is Start.
func (p *Parent) connect(ctx context.Context, child uint64, request func(*tether.Conn)) (*tether.Conn, tether.Frame, error) {
	token, arrived := rand.Text(), make(chan *tether.Conn, 1)
	p.supervisor.summoned.Store(token, arrived)
	p.summon(token, child)
	var conn *tether.Conn
	select {
	case conn = <-arrived:
	case <-p.gone:
	case <-ctx.Done():
	}
	if conn == nil {
		if _, unanswered := p.supervisor.summoned.LoadAndDelete(token); !unanswered {
			_ = (<-arrived).Close()
		}
		return nil, tether.Frame{}, cmp.Or(context.Cause(ctx), errShimGone)
	}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	request(conn)
	answer, err := conn.Receive()
	switch {
	case !keep():
		err = context.Cause(ctx)
	case err != nil:
		err = fmt.Errorf("%w: %w", errShimGone, err)
	case answer.Kind == tether.Running:
		return conn, answer, nil
	case answer.Int(0) != 0:
		err = syscall.Errno(answer.Int(0))
	default:
		err = errors.New(answer.Text(1))
	}
	tether.CloseFiles(answer.Files)
	_ = conn.Close()
	return nil, answer, err
}

func (s *Supervisor) startAsChild(ctx context.Context, p *Process, spec tree.Spec, ours, theirs tree.Stdio) error {
	var files []int
	for _, file := range slices.Concat(theirs[:], ours[:], p.job.holds()) {
		// Fd would make our ends block.
		if raw, err := file.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { files = append(files, int(fd)) })
		}
	}
	label, _ := json.Marshal(p.job.label)
	start := tether.Spec{Spec: spec, Server: p.job.spec.Server, GuardID: s.guard.ID, Label: string(label)}.Frame(files)
	conn, running, err := p.job.spec.Parent.connect(ctx, 0, func(conn *tether.Conn) { conn.Send(start) })
	if err == nil {
		follow(p, conn, running, ours[2])
	}
	return err
}

// Adopt goes on with a child that an earlier daemon has left. stderr may be nil.
func (p *Parent) Adopt(ctx context.Context, child *Kept, stderr io.Writer) (*Process, error) {
	return p.supervisor.supervise(job{spec: Spec{Parent: p, Stderr: stderr}}, func(adopted *Process) error {
		conn, running, err := p.connect(ctx, child.Number, func(*tether.Conn) {})
		if err != nil {
			return fmt.Errorf("could not be taken over from its shim: %w", err)
		}
		files := make([]*os.File, max(len(running.Files), len(tree.Stdio{})))
		for n, fd := range running.Files {
			files[n] = os.NewFile(uintptr(fd), "kept")
		}
		j := &adopted.job
		_ = json.Unmarshal([]byte(running.Text(2)), &j.label)
		if j.spec.Holds = files[3:]; j.Container != "" {
			j.container = p.supervisor.containers.Adopt(j.Container)
		}
		adopted.Stdin, adopted.Stdout, adopted.Torn = files[0], files[1], running.Bool(3)
		follow(adopted, conn, running, files[2])
		return nil
	})
}

// tethered is the shim at the other end of a tether.
type tethered struct {
	conn                   *tether.Conn
	leaving, left, parting atomic.Bool
	// ended is closed once the tether has.
	ended chan struct{}
}

// follow reads the shim's news of a child. Its stderr comes that way, until it has exited or the shim has gone.
func follow(p *Process, conn *tether.Conn, running tether.Frame, stderr *os.File) {
	t, log := &tethered{conn: conn, ended: make(chan struct{})}, p.job.spec.Stderr
	p.shim, p.tree = t, tree.Adopt(running.Int(0), running.Text(1))
	var relaying sync.Once
	finish := func() { _ = stderr.Close() }
	relay := func() { relaying.Do(func() { finish = tree.Relay(stderr, log) }) }
	p.finishStderr = func() {
		relaying.Do(func() {})
		finish()
	}
	go func() {
		exited := false
		for f, err := conn.Receive(); err == nil; f, err = conn.Receive() {
			switch {
			case f.Kind == tether.Stderr && log != nil:
				_, _ = io.WriteString(log, f.Text(0))
			case f.Kind == tether.Exited && !exited:
				exited = true
				relay()
				p.tree.SetExit(tree.Exit{Code: f.Int(0), Text: f.Text(1)})
			case f.Kind == tether.Leaving:
				t.leaving.Store(true)
			case f.Kind == tether.Left:
				t.left.Store(true)
			}
		}
		close(t.ended)
		if exited || t.parting.Load() {
			return
		}
		relay()
		// An exit that comes with the session's end must not pass for a crash.
		within(shimPatience, p.job.spec.Parent.gone)
		p.tree.Orphaned()
	}()
}

func within(limit time.Duration, event <-chan struct{}) {
	select {
	case <-event:
	case <-time.After(limit):
	}
}

func (t *tethered) keep(notes []byte) { t.conn.Tell(tether.Notes, string(notes)) }
func (t *tethered) setTorn(torn bool) { t.conn.Tell(tether.Torn, strconv.FormatBool(torn)) }
func (t *tethered) isLeaving() bool   { return t.leaving.Load() }

func (t *tethered) closeInput() {
	_ = t.conn.SetWriteDeadline(time.Now().Add(shimPatience))
	t.conn.Tell(tether.CloseInput)
}

func (t *tethered) hasEnded() bool {
	if t.isLeaving() {
		within(4*tree.Grace, t.ended)
	}
	return t.left.Load()
}

func (t *tethered) part(livesOn bool) {
	t.parting.Store(true)
	if !livesOn {
		_ = t.conn.SetWriteDeadline(time.Now().Add(shimPatience))
		t.conn.Tell(tether.Done)
	}
	_ = t.conn.CloseWrite()
	within(shimPatience, t.ended)
	_ = t.conn.Close()
	<-t.ended
}
