// Package stdio is the link to a server that runs as a child process: one
// message a line. It leaves the process tree to package process.
package stdio

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/process"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/rawio"
)

// settleTime is how long an exit and the end of the output may lie apart and still be one event.
const settleTime = 250 * time.Millisecond

type pipes struct {
	process *process.Process
	sink    transport.Sink
	log     *logs.Server
	input   *inputQueue
	release func()

	ended   chan struct{}
	err     error // set before ended is closed
	closing sync.Once
}

// Open starts the server. It calls release once nothing of the server is left, also if it could not start.
func Open(ctx context.Context, supervisor *process.Supervisor, launch *plan.Launch, log *logs.Server, sink transport.Sink, release func()) (transport.Link, error) {
	log.Begin()
	child, err := supervisor.Start(ctx, process.Spec{
		Command: launch.Command, Args: launch.Args, Env: launch.Env, Dir: launch.Dir, Umask: launch.Umask, KeepNpx: launch.KeepNpx, Stderr: log,
	})
	if err != nil {
		release()
		return nil, err
	}
	p := &pipes{process: child, sink: sink, log: log, release: release, input: newInputQueue(rawio.Wrap(child.Stdin)), ended: make(chan struct{})}
	go p.run()
	return p, nil
}

func (p *pipes) Send(m jsonrpc.Message) error { return p.input.add(m) }
func (p *pipes) Full(drained func()) bool     { return p.input.full(drained) }
func (p *pipes) Ended() <-chan struct{}       { return p.ended }
func (p *pipes) Err() error                   { return p.err }
func (p *pipes) PID() int                     { return p.process.PID() }

func (p *pipes) Close() {
	p.closing.Do(func() {
		p.input.flush(settleTime)
		p.process.Stop()
		<-p.ended
		p.release()
	})
}

// run passes messages until one of the pipes or the process ends, and says which it was.
func (p *pipes) run() {
	defer close(p.ended)
	started := time.Now()
	outputEnded, inputEnded := make(chan struct{}), make(chan struct{})
	var inputErr error
	go func() { defer close(outputEnded); p.read() }()
	go func() { defer close(inputEnded); inputErr = p.input.write() }()

	select {
	case <-p.process.Exited():
	case <-outputEnded:
		p.err = errors.New("closed its stdout")
	case <-inputEnded:
		p.err = inputErr
	}
	p.input.close()
	if within(settleTime, p.process.Exited()) {
		text := fmt.Sprintf("%s after %.1fs", p.process.ExitText(), time.Since(started).Seconds())
		p.err = &transport.ExitError{Status: p.process.ExitCode(), Text: text}
	}
	// A grandchild may hold the pipes open for ever.
	within(settleTime, outputEnded)
	_ = p.process.Stdout.Close()
	_ = p.process.Stdin.Close()
	<-outputEnded
	<-inputEnded
	for _, id := range p.input.unsent() {
		p.sink.Undelivered(id)
	}
}

func within(limit time.Duration, event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-time.After(limit):
		return false
	}
}

func (p *pipes) read() {
	_ = jsonrpc.NewReader(rawio.Wrap(p.process.Stdout), jsonrpc.MaxMessageBytes).Each(func(line jsonrpc.Raw) {
		batch, ok := jsonrpc.Split(line)
		if !ok {
			p.receive(line)
		}
		for _, text := range batch {
			p.receive(text)
		}
	}, func(tooLarge jsonrpc.Rejection) {
		p.log.Note("mcpmux", "dropped a line of stdout: "+tooLarge.Fault.Message)
		p.reject(tooLarge)
	})
}

func (p *pipes) receive(text jsonrpc.Raw) {
	m, fault := jsonrpc.Parse(text)
	if fault == nil {
		p.sink.Receive(m, "")
		return
	}
	p.log.Note("stdout", string(text))
	p.reject(jsonrpc.Reject(m, fault, text))
}

// reject tells whoever waits on a message that cannot be passed on.
func (p *pipes) reject(r jsonrpc.Rejection) {
	if r.Envelope.IsRequest() {
		_ = p.Send(r.Response())
	} else if r.WasResponse() {
		p.sink.Failed(r.Envelope.ID, fmt.Errorf("its reply cannot be passed on: %w", r.Fault))
	}
}
