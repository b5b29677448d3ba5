// Package stdio is the link to a server that runs as a child process: one
// message a line. It leaves the process tree to package process.
package stdio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/daemon/internal/process"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/tree"
)

// settleTime is how long an exit and the end of the output may lie apart and still be one event.
const settleTime = 250 * time.Millisecond

type pipes struct {
	process *process.Process
	sink    transport.Sink
	log     *logs.Server
	input   *inputQueue
	output  *output
	// mayBeTail is set until the first line of an adopted process, whose start the last daemon may have read.
	mayBeTail bool

	ended   chan struct{}
	err     error // set before ended is closed
	closing sync.Once
}

// lasting is the link to a shim's child.
type lasting struct{ *pipes }

func (l lasting) Keep(notes []byte) { l.input.keep(notes) }

// Open starts the server. Its stderr goes to the log, and to the spec's if it has one.
func Open(ctx context.Context, supervisor *process.Supervisor, spec process.Spec, log *logs.Server, sink transport.Sink) (transport.Link, error) {
	log.Begin()
	bytes := new(atomic.Int64)
	spec.Stderr = io.MultiWriter(log, counter{bytes}, cmp.Or(spec.Stderr, io.Discard))
	child, err := supervisor.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	return link(&pipes{process: child, sink: sink, log: log}, bytes), nil
}

// Adopt goes on with a server that an earlier daemon has left with its shim.
func Adopt(ctx context.Context, parent *process.Parent, kept *process.Kept, log *logs.Server, sink transport.Sink) (transport.Link, error) {
	bytes := new(atomic.Int64)
	child, err := parent.Adopt(ctx, kept, io.MultiWriter(log, counter{bytes}))
	if err != nil {
		return nil, err
	}
	return link(&pipes{process: child, sink: sink, log: log, mayBeTail: true}, bytes), nil
}

func link(p *pipes, bytes *atomic.Int64) transport.Link {
	p.input, p.output, p.ended = newInputQueue(p.process), newOutput(p.process.Stdout, bytes), make(chan struct{})
	go p.run()
	if p.process.CanOutlive() {
		return lasting{p}
	}
	return p
}

func (p *pipes) Send(m jsonrpc.Message) error { return p.input.add(m) }
func (p *pipes) Full(drained func()) bool     { return p.input.full(drained) }
func (p *pipes) Ended() <-chan struct{}       { return p.ended }
func (p *pipes) Err() error                   { return p.err }
func (p *pipes) PID() int                     { return p.process.PID() }
func (p *pipes) Unread() bool                 { return tree.Unread(p.process.Stdin) }
func (p *pipes) Output() int64                { return p.output.bytes.Load() }
func (p *pipes) Version() string              { return p.process.Version() }
func (p *pipes) Untried() bool                { return p.process.Untried() }

func (p *pipes) Started(ctx context.Context, worked bool) bool { return p.process.Started(ctx, worked) }

func (p *pipes) Close() {
	p.closing.Do(func() {
		p.input.flush(settleTime)
		if p.process.IsHandedOver() {
			p.output.stopAtLineEnd()
			p.process.LetGo()
		} else {
			p.process.Stop()
		}
		p.input.close()
		<-p.ended
	})
}

// run passes messages until one of the pipes or the process ends, and says which it was.
func (p *pipes) run() {
	defer close(p.ended)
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
	if !p.output.stopping.Load() && within(settleTime, p.process.Exited()) {
		text := fmt.Sprintf("%s after %.1fs", p.process.Exit().Text, time.Since(p.process.StartedAt()).Seconds())
		p.err = &transport.ExitError{Status: p.process.Exit().Code, Text: text}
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
	_ = jsonrpc.NewReader(p.output, jsonrpc.MaxMessageBytes).Each(func(line jsonrpc.Raw) {
		batch, ok := jsonrpc.Split(line)
		if !ok {
			p.receive(line)
		}
		for _, text := range batch {
			p.receive(text)
		}
		p.mayBeTail = false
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
	if !p.mayBeTail {
		p.log.Note("stdout", string(text))
		p.reject(jsonrpc.Reject(m, fault, text))
	}
}

// reject tells whoever waits on a message that cannot be passed on.
func (p *pipes) reject(r jsonrpc.Rejection) {
	if r.Envelope.IsRequest() {
		_ = p.Send(r.Response())
	} else if r.WasResponse() {
		p.sink.Failed(r.Envelope.ID, fmt.Errorf("its reply cannot be passed on: %w", r.Fault))
	}
}
