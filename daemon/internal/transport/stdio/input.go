package stdio

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	// maxQueuedBytes bounds the answers and notifications for a server that does not read. Calls stop at batchBytes.
	maxQueuedBytes = jsonrpc.MaxMessageBytes
	batchBytes     = 64 << 10
)

// inputQueue feeds a server's stdin, so that one that stops reading blocks no caller.
type inputQueue struct {
	stdin io.Writer

	mu      sync.Mutex
	changed sync.Cond
	queue   []jsonrpc.Message
	bytes   int
	writing bool
	closed  bool
	// drained is set while the server's queue waits for room here.
	drained func()
}

func newInputQueue(stdin io.Writer) *inputQueue {
	q := &inputQueue{stdin: stdin}
	q.changed.L = &q.mu
	return q
}

func (q *inputQueue) add(m jsonrpc.Message) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return transport.ErrEnded
	case m.Method == call.Cancelled && q.withdraw(m.Params.Get("requestId")):
		return nil
	case q.bytes > maxQueuedBytes:
		return fmt.Errorf("is not reading its stdin, and %d MiB wait for it", q.bytes>>20)
	}
	q.queue = append(q.queue, m)
	q.bytes += m.Size()
	q.changed.Broadcast()
	return nil
}

func (q *inputQueue) full(drained func()) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes < batchBytes {
		return false
	}
	q.drained = drained
	return true
}

// withdraw keeps a request that was given up from ever running, if it is still here.
func (q *inputQueue) withdraw(id jsonrpc.Raw) bool {
	at := slices.IndexFunc(q.queue, func(m jsonrpc.Message) bool { return m.IsRequest() && m.ID == id })
	if at < 0 {
		return false
	}
	q.bytes -= q.queue[at].Size()
	q.queue = slices.Delete(q.queue, at, at+1)
	q.announceRoom()
	return true
}

// write runs until the queue is closed or the pipe breaks.
func (q *inputQueue) write() error {
	var batch []jsonrpc.Message
	for {
		if batch = q.take(batch[:0]); len(batch) == 0 {
			return transport.ErrEnded
		}
		var lines jsonrpc.Text
		for _, m := range batch {
			lines.AddLine(m)
		}
		if written, err := new(net.Buffers(lines.Parts())).WriteTo(q.stdin); err != nil {
			if written == 0 {
				q.mu.Lock()
				q.queue = append(batch, q.queue...)
				q.mu.Unlock()
			}
			return errors.New("closed its stdin")
		}
		clear(batch)
	}
}

func (q *inputQueue) take(batch []jsonrpc.Message) []jsonrpc.Message {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.writing = false
	q.changed.Broadcast()
	for len(q.queue) == 0 && !q.closed {
		q.changed.Wait()
	}
	for size := 0; !q.closed && len(batch) < len(q.queue) && size < batchBytes; {
		next := q.queue[len(batch)]
		batch = append(batch, next)
		size += next.Size()
		q.bytes -= next.Size()
	}
	q.queue = slices.Delete(q.queue, 0, len(batch))
	q.writing = len(batch) > 0
	q.announceRoom()
	return batch
}

func (q *inputQueue) announceRoom() {
	if q.drained != nil && q.bytes < batchBytes {
		// It sends more, which needs the lock.
		go q.drained()
		q.drained = nil
	}
}

// flush gives the last cancellations a moment to reach the server.
func (q *inputQueue) flush(limit time.Duration) {
	timeout := time.AfterFunc(limit, q.close)
	defer timeout.Stop()
	q.mu.Lock()
	defer q.mu.Unlock()
	for (q.writing || len(q.queue) > 0) && !q.closed {
		q.changed.Wait()
	}
}

func (q *inputQueue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Broadcast()
}

// unsent returns the ids of the requests of which the server got no byte.
func (q *inputQueue) unsent() (ids []jsonrpc.Raw) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, m := range q.queue {
		if m.IsRequest() {
			ids = append(ids, m.ID)
		}
	}
	return ids
}
