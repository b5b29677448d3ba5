// Package transport is the contract between the backend, which speaks MCP, and what
// carries its messages: a child's stdio, or HTTP.
package transport

import (
	"context"
	"errors"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// A Link carries messages to one running server. Its methods may be called concurrently.
type Link interface {
	// Send queues a message. It never blocks, and never calls the Sink itself.
	// Unless the link ends first, a request leads to a response, to Failed or
	// to Undelivered, or is given up by a notifications/cancelled.
	Send(jsonrpc.Message) error
	// Ended is closed once the Sink will not be called again.
	Ended() <-chan struct{}
	// Err says, once the link has ended by itself, why; in words for the user.
	Err() error
	// Close ends the link and all that it started, and waits for that.
	Close()
	// PID is the server's process id, or 0.
	PID() int
}

// A Throttled link takes calls only as fast as its server reads them, so that the rest stay in their queue.
type Throttled interface {
	// Full reports whether enough waits to be written. If so, it calls drained once that has changed.
	Full(drained func()) bool
}

// ExitError in Err says that the server's process has exited.
type ExitError struct {
	Status int
	Text   string
}

func (e *ExitError) Error() string { return e.Text }

// Piped is a Link that can tell a server which is slow to start from one which ignores a message.
type Piped interface {
	// Unread reports whether the server is known not to have read what it was sent.
	Unread() bool
	// Output counts the bytes of its stdout and stderr.
	Output() int64
}

// Lasting is a Link to a process that can outlive the daemon.
type Lasting interface {
	// Keep leaves notes for the next daemon, ahead of all that is sent later. It never blocks.
	Keep(notes []byte)
}

// Remote is a Link to a server that is reached by a URL.
type Remote interface {
	// HasSession reports whether the server has anything to keep the link's state under.
	HasSession() bool
}

// Packaged is a Link to a server whose package a launcher has resolved.
type Packaged interface {
	// Version is the package's, or "".
	Version() string
	// Untried reports whether that version has yet to start well.
	Untried() bool
	// Started takes the outcome of the start, and reports whether another version is there to try. It may block.
	Started(ctx context.Context, worked bool) (again bool)
}

// A Sink takes what arrives on a Link. Its methods never block, and may be called concurrently.
type Sink interface {
	// Receive takes a message that holds no newline. Where the transport tells
	// which request gave rise to it, parent is that request's id.
	Receive(m jsonrpc.Message, parent jsonrpc.Raw)
	// Failed ends a request that may have run, or that must not be tried again.
	Failed(id jsonrpc.Raw, cause error)
	// Undelivered hands back a request that has surely not run, because the
	// link is ending. It is sent again on the next one.
	Undelivered(id jsonrpc.Raw)
}

var (
	// ErrEnded is what Send returns once the link is ending. The message was not sent.
	ErrEnded = errors.New("the link has ended")
	// ErrExpired in Err marks an end that is no fault, such as a forgotten
	// remote session. A new link is opened at once.
	ErrExpired = errors.New("the server forgot its session")
	// ErrNeedsUser in Err or Failed marks a fault that no restart fixes, such as a missing login.
	ErrNeedsUser = errors.New("needs the user")
)
