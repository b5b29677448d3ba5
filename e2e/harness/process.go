package harness

import (
	"bytes"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// Process is a command that runs in the background.
type Process struct {
	home           *Home
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	exited         chan struct{}
}

// Start runs a command until the test ends, when it gets TERM.
func (h *Home) Start(cmd *exec.Cmd) *Process {
	h.tb.Helper()
	p := &Process{home: h, cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	h.check(cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // The exit code tells.
	}()
	h.tb.Cleanup(p.end)
	return p
}

func (p *Process) end() {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.home.tb.Errorf("%s ignored TERM", p.cmd)
		p.Signal(os.Kill)
		<-p.exited
	}
	stderr := p.Stderr()
	p.home.checkCrash(p.cmd.String(), stderr)
	if p.home.tb.Failed() && stderr != "" {
		p.home.tb.Logf("the end of the stderr of %s:\n%s", p.cmd, stderr[max(0, len(stderr)-2000):])
	}
}

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill is kill -9. It waits for the end.
func (p *Process) Kill() {
	p.home.tb.Helper()
	p.Signal(os.Kill)
	p.Wait()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the end and returns the exit code, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.home.tb.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.home.tb.Fatalf("waited %v for the end of %s", Patience, p.cmd)
	}
	if p.cmd == nil {
		return 0 // A client over HTTP has no process.
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stdout is what the process has printed so far. A Client has Messages instead.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
