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

	"github.com/mcpmux/mcpmux/internal/ipc/tether"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/program"
	"github.com/mcpmux/mcpmux/internal/stateloss"
	"github.com/mcpmux/mcpmux/shim/internal/stream"
)

// replayPrefix opens the ids under which the setup is repeated. The client has had those replies.
const replayPrefix = `"mcpmux-replay-`

// A Restriction says what the user has withheld of a wrapped server, or returns "". It may be nil.
type Restriction func(*stream.Wrapped) string

// DirectCommand says why no daemon serves the wrapped server, and returns its command unless that would lift a restriction.
func DirectCommand(server *stream.Wrapped, restriction Restriction, cause error, stderr io.Writer) (*exec.Cmd, error) {
	if err := allowDirect(server, restriction, cause, stderr); err != nil {
		return nil, err
	}
	return program.Command(server.Command, server.Args...)
}

func allowDirect(server *stream.Wrapped, restriction Restriction, cause error, stderr io.Writer) error {
	var reason string
	if server.Sandbox {
		reason = "--sandbox takes the daemon"
	} else if restriction != nil {
		reason = restriction(server)
	}
	if reason != "" {
		return fmt.Errorf("not running %q directly, since %s: %v", server.Command, reason, cause) //nolint:errorlint // The cause must not decide the exit status.
	}
	_, _ = fmt.Fprintf(stderr, "mcpmux: running %q directly: %v\n", server.Command, cause)
	return nil
}

const signalled = 128

// killedBy is the status of a process that the signal has ended.
func killedBy(signal syscall.Signal) ExitError { return ExitError(signalled + int(signal)) }

// Signal returns the one that has ended the server, or 0.
func (s ExitError) Signal() syscall.Signal { return syscall.Signal(max(0, s-signalled)) }

// StatusOf gives the ExitError that a shell would, for the error of starting a command or of waiting for it.
func StatusOf(err error, stderr io.Writer) ExitError {
	const cannotRun, notFound = 126, 127
	if exit, ran := errors.AsType[*exec.ExitError](err); ran {
		if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return killedBy(status.Signal())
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

// directServer is a wrapped server that the shim speaks to by itself.
type directServer struct {
	stdin  io.WriteCloser
	stdout io.Reader
	// goesOn says that a daemon has set it up already.
	goesOn bool
	wait   func() ExitError
}

// runDirectly serves the rest of a wrapped session by itself, since no daemon can be had.
func (r *Relay) runDirectly(ctx context.Context, cause error) ExitError {
	if err := allowDirect(r.Hello.Wrapped, r.Restriction, cause, r.Stderr); err != nil {
		return StatusOf(err, r.Stderr)
	}
	server := r.children.takeOver(r.hasState)
	if server == nil {
		started, release, err := r.startDirectly()
		defer release()
		if err != nil {
			return StatusOf(err, r.Stderr)
		}
		server = started
	}
	answered := make(chan struct{}, 1)
	go r.replay(ctx, server, answered)
	r.copyOutput(server, answered)
	return server.wait()
}

func (r *Relay) startDirectly() (_ *directServer, release func(), err error) {
	cmd, err := program.Command(r.Hello.Wrapped.Command, r.Hello.Wrapped.Args...)
	if err != nil {
		return nil, func() {}, err
	}
	stdout, output := io.Pipe()
	// A process that the server has started may hold its stdout for ever.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, r.Stderr, time.Second
	release = endWithShim(cmd)
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, release, err
	}
	// The client believes that it signals the server.
	signals, exited := make(chan os.Signal, 4), make(chan error, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	r.runsDirectly.Store(true)
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received)
		}
	}()
	go func() {
		defer output.Close()
		exited <- cmd.Wait()
		signal.Stop(signals)
		close(signals)
	}()
	return &directServer{stdin: stdin, stdout: stdout, wait: func() ExitError { return StatusOf(<-exited, r.Stderr) }}, release, nil
}

// replay brings the server to where the session stands, and then leaves its stdin to the client.
func (r *Relay) replay(ctx context.Context, server *directServer, answered <-chan struct{}) {
	r.sending.Lock()
	defer r.sending.Unlock()
	backlog := r.pending.lines()
	for n, m := range r.setup.done(backlog) {
		// A listen's id marks its notifications, and it is never answered.
		if m.Method != listen && server.goesOn {
			continue
		}
		if m.Method != listen && m.IsRequest() {
			m.ID = jsonrpc.Raw(replayPrefix + strconv.Itoa(n) + `"`)
		}
		if sendLine(server.stdin, textOf(m)); m.Method == initialize {
			select {
			case <-answered:
			case <-ctx.Done():
				return
			}
		}
	}
	r.direct, r.lostState = server.stdin, r.hasState && !server.goesOn
	told := false
	for _, line := range backlog {
		told = r.sendDirectly(lineOf(line)) || told
	}
	r.lostState = r.lostState && !told
	r.pending.clear()
	r.passOnInputEnd()
}

// sendDirectly reports whether it has refused a call, which would have run on a server that has lost the session's state.
func (r *Relay) sendDirectly(line jsonrpc.Raw) (refused bool) {
	if r.lostState {
		if m, _ := jsonrpc.ParseEnvelope(line); m.Method == callTool && m.IsRequest() {
			r.writeLine(textOf(jsonrpc.Message{ID: m.ID, Result: stateloss.Refusal(r.Hello.Wrapped.Command, "mcpmuxd has ended, and the server with it")}))
			return true
		}
	}
	sendLine(r.direct, line)
	return false
}

// sendLine leaves a failure to show as the server's exit.
func sendLine(stdin io.Writer, line jsonrpc.Raw) { _, _ = stdin.Write((line + "\n").Bytes()) }

func (r *Relay) copyOutput(server *directServer, answered chan<- struct{}) {
	for lines := bufio.NewReader(server.stdout); ; {
		line, err := lines.ReadBytes('\n')
		switch {
		case isReplayed(line):
			nudge(answered)
		case len(line) > 0 && (!server.goesOn || isForClient(line)):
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

// isForClient leaves out the rest of a line that the daemon had begun to read, and the late replies to its requests.
func isForClient(line []byte) bool {
	text := jsonrpc.Own(bytes.TrimSpace(line))
	if _, isBatch := jsonrpc.Split(text); isBatch {
		return true
	}
	m, fault := jsonrpc.ParseEnvelope(text)
	id, _ := m.ID.Int()
	return fault == nil && (!m.IsResponse() || !tether.IsLastingID(id))
}
