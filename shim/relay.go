// Package shim relays a client's stdio to a session of the daemon, and outlives
// that daemon. It reads no more of a message than its id and method.
package shim

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc/mem"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/paths"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// lingerTime is how long the replies still owed are waited for once stdin has ended.
const lingerTime = 5 * time.Second

// Options say which session to open, and where.
type Options struct {
	Layout paths.Layout
	Hello  *pb.Hello
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
}

type relay struct {
	Options
	ledger *ledger
	// needed gets a value when a request waits for a daemon.
	needed chan struct{}

	// sending keeps the client's messages in order across a change of stream.
	sending sync.Mutex
	stream  *stream // nil while there is no session

	writing sync.Mutex
	output  *bufio.Writer
}

// Run relays until stdin ends. It is meant to be all that its process does, and leaves goroutines behind.
func Run(options Options) error {
	r := &relay{Options: options, ledger: newLedger(), needed: make(chan struct{}, 1), output: bufio.NewWriterSize(options.Stdout, 64<<10)}
	go r.keepAttached(context.Background())
	err := r.readClient()
	select {
	case <-r.ledger.settled():
	case <-time.After(lingerTime):
	}
	return err
}

func (r *relay) readClient() error {
	lines := jsonrpc.NewReader(r.Stdin, jsonrpc.MaxMessageBytes)
	for {
		line, err := lines.Next()
		tooLarge, skipped := errors.AsType[*jsonrpc.TooLargeError](err)
		switch {
		case skipped && tooLarge.WasResponse():
			// The server that asked must not wait for ever.
			r.forward(jsonrpc.Own(tooLarge.Response().AppendLine(nil)).OneLine())
		case skipped:
			r.write(tooLarge.Response().AppendLine(nil))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		default:
			r.forward(line)
		}
	}
}

func (r *relay) forward(line jsonrpc.Raw) {
	e := &entry{line: line}
	if texts, isBatch := jsonrpc.Split(line); isBatch {
		e.batch = true
		for _, text := range texts {
			if m, fault := jsonrpc.Parse(text); fault == nil {
				r.note(e, m, text)
			}
		}
	} else if m, fault := jsonrpc.Parse(line); fault == nil {
		r.note(e, m, line)
	} else {
		if refusal, due := m.Refusal(fault); due {
			r.write(refusal.AppendLine(nil))
		}
		return
	}

	r.sending.Lock()
	defer r.sending.Unlock()
	if r.stream != nil {
		if e.writtenBefore = r.stream.conn.written.Load(); len(e.requests) > 0 {
			r.ledger.add(e)
		}
		// An error shows on the receiving side, which deals with it.
		_ = r.stream.Send(&pb.AttachRequest{Message: line.Bytes()})
		return
	}
	if len(e.requests) == 1 && !e.batch && e.requests[0].ping {
		// A ping is no reason to start a daemon that the user has stopped.
		r.write(jsonrpc.Message{ID: e.requests[0].id}.AppendLine(nil))
		return
	}
	isRequest := len(e.requests) > 0
	r.ledger.add(e)
	if isRequest {
		select {
		case r.needed <- struct{}{}:
		default:
		}
	}
}

// note keeps what the shim must know of a message to answer for it.
func (r *relay) note(e *entry, m jsonrpc.Message, text jsonrpc.Raw) {
	switch {
	case m.IsRequest():
		e.requests = append(e.requests, request{id: m.ID, text: text, ping: m.Method == "ping"})
	case m.Method == "notifications/cancelled":
		r.ledger.settle(m.Params.Get("requestId"))
	}
}

func (r *relay) write(lines []byte) { r.writeParts(mem.BufferSlice{mem.SliceBuffer(lines)}) }

// writeParts sends whole lines to the client. If that has gone, so has stdin.
func (r *relay) writeParts(lines mem.BufferSlice) {
	r.writing.Lock()
	defer r.writing.Unlock()
	for _, part := range lines {
		_, _ = r.output.Write(part.ReadOnlyData())
	}
	_ = r.output.Flush()
}
