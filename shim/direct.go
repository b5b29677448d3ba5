package shim

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/program"
	"github.com/mcpmux/mcpmux/shim/internal/stream"
)

// replayPrefix opens the ids under which the setup is repeated. The client has had those replies.
const replayPrefix = `"mcpmux-replay-`

// A Restriction says what the user has withheld of a wrapped server, or returns "". It may be nil.
type Restriction func(*stream.Wrapped) string

// DirectCommand says why no daemon serves the wrapped server, and returns its command unless that would lift a restriction.
func DirectCommand(server *stream.Wrapped, restriction Restriction, cause error, stderr io.Writer) (*exec.Cmd, error) {
	if restriction != nil {
		if reason := restriction(server); reason != "" {
			return nil, fmt.Errorf("not running %q directly, since %s: %v", server.Command, reason, cause) //nolint:errorlint // The cause must not decide the exit status.
		}
	}
	_, _ = fmt.Fprintf(stderr, "mcpmux: running %q directly: %v\n", server.Command, cause)
	return program.Command(server.Command, server.Args...)
}

// StatusOf gives the ExitError that a shell would, for the error of starting a command or of waiting for it.
func StatusOf(err error, stderr io.Writer) ExitError {
	const cannotRun, notFound, signalled = 126, 127, 128
	if exit, ran := errors.AsType[*exec.ExitError](err); ran {
		if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return ExitError(signalled + int(status.Signal()))
		}
		return ExitError(exit.ExitCode())
	}
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return 0
	}
	_, _ = fmt.Fprintln(stderr, "mcpmux:", err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return notFound
	}
	return cannotRun
}

// runDirectly serves the rest of a wrapped session with a child process, since no daemon can be had.
func (r *Relay) runDirectly(ctx context.Context, cause error) ExitError {
	cmd, err := DirectCommand(r.Hello.Wrapped, r.Restriction, cause, r.Stderr)
	if err != nil {
		return StatusOf(err, r.Stderr)
	}
	stdout, output := io.Pipe()
	// A process that the server has started may hold its stdout for ever.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, r.Stderr, time.Second
	defer endWithShim(cmd)()
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return StatusOf(err, r.Stderr)
	}
	// The client believes that it signals the server.
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	exited, answered := make(chan error, 1), make(chan struct{}, 1)
	go func() {
		defer output.Close()
		exited <- cmd.Wait()
	}()
	go r.replay(ctx, stdin, answered)
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		r.copyOutput(stdout, answered)
	}()
	for {
		select {
		case received := <-signals:
			_ = cmd.Process.Signal(received)
		case <-copied:
			return StatusOf(<-exited, r.Stderr)
		}
	}
}

// replay brings the server to where the session stands, and then leaves its stdin to the client.
func (r *Relay) replay(ctx context.Context, stdin io.WriteCloser, answered <-chan struct{}) {
	r.sending.Lock()
	defer r.sending.Unlock()
	backlog := r.pending.lines()
	for n, m := range r.setup.done(backlog) {
		// A listen's id marks its notifications, and it is never answered.
		if m.IsRequest() && m.Method != listen {
			m.ID = jsonrpc.Raw(replayPrefix + strconv.Itoa(n) + `"`)
		}
		if sendLine(stdin, textOf(m)); m.Method == initialize {
			select {
			case <-answered:
			case <-ctx.Done():
				return
			}
		}
	}
	for _, line := range backlog {
		sendLine(stdin, lineOf(line))
	}
	r.direct = stdin
	r.pending.clear()
	r.passOnInputEnd()
}

// sendLine leaves a failure to show as the server's exit.
func sendLine(stdin io.Writer, line jsonrpc.Raw) { _, _ = stdin.Write((line + "\n").Bytes()) }

func (r *Relay) copyOutput(stdout io.Reader, answered chan<- struct{}) {
	for lines := bufio.NewReader(stdout); ; {
		line, err := lines.ReadBytes('\n')
		if isReplayed(line) {
			select {
			case answered <- struct{}{}:
			default:
			}
		} else if len(line) > 0 {
			r.write(line)
		}
		if err != nil {
			return
		}
	}
}

func isReplayed(line []byte) bool {
	if !bytes.Contains(line, []byte(replayPrefix)) {
		return false
	}
	m, _ := jsonrpc.ParseEnvelope(jsonrpc.Own(line))
	return m.IsResponse() && strings.HasPrefix(string(m.ID), replayPrefix)
}
