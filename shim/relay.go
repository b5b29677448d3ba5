// Package shim relays a client's stdio to a session of the daemon, and outlives
// that daemon. It reads little more of a message than its id and method.
package shim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/shim/internal/stream"
)

// The methods that the shim has to tell apart.
const (
	initialize  = "initialize"
	initialized = "notifications/initialized"
	cancelled   = "notifications/cancelled"
	ping        = "ping"
	callTool    = "tools/call"
	listen      = "subscriptions/listen"
)

// longLineBytes is the size from which reading a line takes a noticeable time.
const longLineBytes = 256 << 10

// Options say which session to open, and where.
type Options struct {
	Hello *stream.Hello
	// Dial connects to a daemon that runs, and Start also starts one if need be.
	Dial, Start func(context.Context) (net.Conn, error)
	// DialTether is needed if Hello.Parent is set.
	DialTether  func(context.Context) (*net.UnixConn, error)
	Stderr      io.Writer
	Restriction Restriction
}

// Stdio is the link to the client.
type Stdio struct {
	In  io.Reader
	Out io.Writer
	// Unread returns a channel that is closed once nobody can read Out any more.
	Unread func() <-chan struct{}
}

// Relay serves one client.
type Relay struct {
	Options
	pending  *pending
	children children
	// needed gets a value when a request waits for a daemon, and spoken when a child's message does.
	needed, spoken chan struct{}
	// hasState is the last daemon's word that the session has left state in a server.
	hasState     bool
	runsDirectly atomic.Bool
	// first is the stream that Connect has opened, if any.
	first *stream.Stream
	// end makes Run return. The first cause counts.
	end func(cause error)

	// sending keeps the client's messages in order across a change of stream. Entries are added and read only under it.
	sending    sync.Mutex
	stream     *stream.Stream // nil while there is no session
	direct     io.WriteCloser // the wrapped server's stdin, once the shim runs it itself
	setup      setup
	inputEnded bool
	// lostState is set until the client knows that the server which the shim runs has none of its state.
	lostState bool

	writing sync.Mutex
	output  io.Writer
}

// ExitError is the status with which a wrapped server has ended, or failed to start. The shim ends likewise.
type ExitError int

func (s ExitError) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// New does not yet look for a daemon.
func New(options Options) *Relay {
	r := &Relay{Options: options, pending: newPending(), needed: make(chan struct{}, 1), spoken: make(chan struct{}, 1), setup: setup{}}
	r.children.relay = r
	return r
}

func (r *Relay) childSpoke() { nudge(r.spoken) }

func nudge(waiting chan<- struct{}) {
	select {
	case waiting <- struct{}{}:
	default:
	}
}

// Run relays until stdin has ended and no reply is owed, or the client has gone, and then ends its children. It does not wait for a read that blocks.
func (r *Relay) Run(stdio Stdio) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	r.output, r.end = stdio.Out, func(cause error) {
		r.children.beginLeaving()
		cancel(cause)
	}
	go r.keepAttached(ctx)
	go func() {
		err := jsonrpc.NewReader(stdio.In, jsonrpc.MaxMessageBytes).EachBorrowed(r.take, r.reject)
		if err != nil {
			err = fmt.Errorf("reading stdin: %w", err)
		}
		r.awaitReplies(ctx, stdio.Unread())
		r.end(err)
	}()
	<-ctx.Done()
	if status := r.children.leave(); status != 0 {
		return status
	}
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) && !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
}

// awaitReplies has no time limit, since a call that is piped in may take any time.
func (r *Relay) awaitReplies(ctx context.Context, unread <-chan struct{}) {
	settled := make(chan struct{})
	// The lock may be held for long, by a send to a daemon that takes nothing.
	go func() {
		r.sending.Lock()
		r.inputEnded = true
		r.passOnInputEnd()
		r.sending.Unlock()
		select {
		case <-r.pending.settled():
		case <-ctx.Done():
			return
		}
		r.sending.Lock()
		defer r.sending.Unlock()
		// A server that the shim runs itself ends in its own time.
		if r.direct == nil {
			close(settled)
		}
	}()
	select {
	case <-settled:
	case <-unread:
	case <-ctx.Done():
	}
}

// passOnInputEnd is called with sending held.
func (r *Relay) passOnInputEnd() {
	switch {
	case !r.inputEnded:
	case r.direct != nil:
		_ = r.direct.Close()
	case r.stream != nil:
		_ = r.stream.EndInput()
	}
}

func (r *Relay) take(line jsonrpc.Raw) {
	if len(line) >= longLineBytes && r.forwardLong(line) {
		return
	}
	if messages, isBatch, rejection := read(line, make([]message, 0, 1)); rejection == nil {
		r.forward(line, messages, isBatch)
	} else {
		r.reject(*rejection)
	}
}

// read appends the messages of a line.
func read(line jsonrpc.Raw, messages []message) (_ []message, isBatch bool, _ *jsonrpc.Rejection) {
	texts, isBatch := jsonrpc.Split(line)
	if !isBatch {
		m, fault := jsonrpc.ParseEnvelope(line)
		if fault != nil {
			return nil, false, new(jsonrpc.Reject(m, fault, line))
		}
		return append(messages, message{m, line}), false, nil
	}
	for _, text := range texts {
		m, fault := jsonrpc.ParseEnvelope(text)
		if fault != nil {
			m = jsonrpc.Message{} // The daemon answers for a member that is broken.
		}
		messages = append(messages, message{m, text})
	}
	return messages, true, nil
}

func (r *Relay) reject(rejection jsonrpc.Rejection) {
	rejection.Answer(func(m jsonrpc.Message) { r.writeLine(textOf(m)) }, func(m jsonrpc.Message) { r.take(textOf(m)) })
}

func (r *Relay) forward(line jsonrpc.Raw, messages []message, isBatch bool) {
	r.sending.Lock()
	defer r.sending.Unlock()
	switch {
	case r.direct != nil:
		if r.sendDirectly(line) {
			r.lostState = false
		}
	case r.stream != nil:
		// An error shows on the receiving side, which deals with it.
		if last := r.track(line, messages, isBatch); r.stream.Send(line.Bytes()) == nil {
			r.pending.markSent(last)
		}
	case !r.answerAlone(messages, isBatch, r.pending.hasRoom(line, len(messages))):
		r.track(line, messages, isBatch)
		nudge(r.needed)
	}
}

// forwardLong sends a line before it reads it, so that the daemon and the shim read it at the same time.
func (r *Relay) forwardLong(line jsonrpc.Raw) (sent bool) {
	r.sending.Lock()
	defer r.sending.Unlock()
	defer r.pending.expectAdd()()
	if r.stream == nil || r.stream.Send(line.Bytes()) != nil {
		return false
	}
	messages, isBatch, rejection := read(line, nil)
	if rejection != nil {
		// The daemon's refusal is owed like any reply.
		messages = []message{{jsonrpc.Message{ID: rejection.Refusal.ID, Method: "broken"}, line}}
	}
	r.pending.markSent(r.track(line, messages, isBatch))
	return true
}

// track adds a line to the pending, and returns the number of its last message.
func (r *Relay) track(line jsonrpc.Raw, messages []message, isBatch bool) uint64 {
	for _, m := range messages {
		if m.Method == cancelled {
			r.pending.settle(m.Params.Raw().Get("requestId"))
		}
	}
	first := r.pending.add(messages, isBatch, r.pending.hasRoom(line, len(messages)))
	if r.Hello.Wrapped != nil {
		r.setup.note(messages, first)
	}
	return first + uint64(len(messages)) - 1
}

// answerAlone deals with a line that is not to wait for a daemon.
func (r *Relay) answerAlone(messages []message, isBatch, fits bool) bool {
	if m := messages[0]; !isBatch && m.IsRequest() && m.Method == ping {
		// A ping is no reason to start a daemon that the user has stopped.
		r.writeLine(textOf(jsonrpc.Message{ID: m.ID}))
		return true
	}
	if fits {
		return false
	}
	fault := jsonrpc.Errorf(jsonrpc.CodeInternalError,
		"the call was refused and has not run: at most %d MiB can wait for mcpmuxd to start", maxPendingBytes>>20)
	var responses []jsonrpc.Raw
	for _, m := range messages {
		if m.IsRequest() {
			responses = append(responses, textOf(fault.Response(m.ID)))
		}
	}
	if len(responses) > 0 {
		r.writeLine(joined(responses, isBatch))
	}
	return true
}

func (r *Relay) writeLine(text jsonrpc.Raw) { r.write((text + "\n").Bytes()) }

// write sends whole lines to the client.
func (r *Relay) write(lines []byte) {
	r.writing.Lock()
	defer r.writing.Unlock()
	if _, err := r.output.Write(lines); err != nil {
		r.end(fmt.Errorf("writing stdout: %w", err))
	}
}
