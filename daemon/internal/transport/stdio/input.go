package stdio

import (
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/process"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/internal/ipc/rawio"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	// maxQueuedBytes bounds the answers and notifications for a server that does not read. Calls stop at batchBytes.
	maxQueuedBytes = jsonrpc.MaxMessageBytes
	batchBytes     = 64 << 10
)

// inputQueue feeds a server's stdin, so that one that stops reading blocks no caller.
type inputQueue struct {
	process *process.Process
	stdin   io.Writer

	mu      sync.Mutex
	changed sync.Cond
	queue   []jsonrpc.Message
	bytes   int
	// notes wait for the shim, and go ahead of the queue.
	notes   []byte
	writing bool
	closed  bool
	// drained is set while the server's queue waits for room here.
	drained func()
}

func newInputQueue(p *process.Process) *inputQueue {
	q := &inputQueue{process: p, stdin: rawio.Wrap(p.Stdin)}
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

func (q *inputQueue) keep(notes []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.notes = notes
	q.changed.Broadcast()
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
	var notes []byte
	if q.process.Torn {
		// The server refuses that line, and does not take the next for its rest.
		_, _ = io.WriteString(q.stdin, "\n")
		q.process.SetTorn(false)
	}
	for {
		if batch, notes = q.take(batch[:0]); notes != nil {
			q.process.Keep(notes)
		} else if len(batch) == 0 {
			return transport.ErrEnded
		}
		var lines jsonrpc.Text
		for _, m := range batch {
			lines.AddLine(m)
		}
		if written, err := q.writeLines(lines.Parts()); err != nil {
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

// writeLines tells the shim of a write that the daemon's death could cut short. A pipe takes a small one whole or not at all.
func (q *inputQueue) writeLines(parts net.Buffers) (int64, error) {
	atomicBytes := 512
	if runtime.GOOS == "linux" {
		atomicBytes = 4096
	}
	mayTear := q.process.CanOutlive() && (len(parts) > 1 || len(parts) == 1 && len(parts[0]) > atomicBytes)
	if mayTear {
		q.process.SetTorn(true)
	}
	written, err := parts.WriteTo(q.stdin)
	if mayTear && err == nil {
		q.process.SetTorn(false)
	}
	return written, err
}

func (q *inputQueue) take(batch []jsonrpc.Message) (_ []jsonrpc.Message, notes []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.writing = false
	q.changed.Broadcast()
	for len(q.queue) == 0 && q.notes == nil && !q.closed {
		q.changed.Wait()
	}
	for size := 0; !q.closed && len(batch) < len(q.queue) && size < batchBytes; {
		next := q.queue[len(batch)]
		batch = append(batch, next)
		size += next.Size()
		q.bytes -= next.Size()
	}
	q.queue = slices.Delete(q.queue, 0, len(batch))
	notes, q.notes = q.notes, nil
	q.writing = len(batch) > 0 || notes != nil
	q.announceRoom()
	return batch, notes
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
	for (q.writing || len(q.queue) > 0 || q.notes != nil) && !q.closed {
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
