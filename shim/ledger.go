package shim

import (
	"bytes"
	"container/list"
	"slices"
	"sync"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// entry is one line from the client.
type entry struct {
	line     jsonrpc.Raw
	batch    bool
	requests []request // those still unsettled
	// writtenBefore is how much had left on the connection when it was sent.
	writtenBefore int64
}

type request struct {
	id, text jsonrpc.Raw
	ping     bool
}

// ledger holds, in order, the lines that wait for a daemon or for a reply.
type ledger struct {
	mu      sync.Mutex
	entries list.List
	// byID has more than one element for an id only if the client reuses it too early.
	byID  map[jsonrpc.Raw][]*list.Element
	empty chan struct{} // set once stdin has ended
}

func newLedger() *ledger { return &ledger{byID: map[jsonrpc.Raw][]*list.Element{}} }

func (l *ledger) add(e *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	element := l.entries.PushBack(e)
	for _, r := range e.requests {
		l.byID[r.id.Key()] = append(l.byID[r.id.Key()], element)
	}
}

// settle forgets a request that has been answered or cancelled.
func (l *ledger) settle(id jsonrpc.Raw) {
	l.mu.Lock()
	defer l.mu.Unlock()
	id = id.Key()
	elements := l.byID[id]
	if len(elements) == 0 {
		return
	}
	if l.byID[id] = elements[1:]; len(elements) == 1 {
		delete(l.byID, id)
	}
	e := elements[0].Value.(*entry)
	at := slices.IndexFunc(e.requests, func(r request) bool { return r.id.Key() == id })
	if e.requests = slices.Delete(e.requests, at, at+1); len(e.requests) == 0 {
		l.entries.Remove(elements[0])
	}
	l.checkEmpty()
}

// owes reports whether any request waits for a reply.
func (l *ledger) owes() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.byID) > 0
}

// settled returns a channel that is closed once no reply is owed.
func (l *ledger) settled() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	empty := make(chan struct{})
	l.empty = empty
	l.checkEmpty()
	return empty
}

func (l *ledger) checkEmpty() {
	if l.empty != nil && len(l.byID) == 0 {
		close(l.empty)
		l.empty = nil
	}
}

// resend marks every entry as sent on a new connection, and returns the lines to send.
func (l *ledger) resend(written int64) (lines []jsonrpc.Raw) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for element := l.entries.Front(); element != nil; {
		e, next := element.Value.(*entry), element.Next()
		if e.batch && len(e.requests) > 0 {
			texts := make([]jsonrpc.Raw, len(e.requests))
			for n, r := range e.requests {
				texts[n] = r.text
			}
			e.line = jsonrpc.Array(texts)
		}
		lines, e.writtenBefore = append(lines, e.line), written
		if len(e.requests) == 0 {
			l.entries.Remove(element)
		}
		element = next
	}
	return lines
}

// failures returns error responses for the lost entries, and the ids that they settle.
func (l *ledger) failures(fault *jsonrpc.Error, lost func(*entry) bool) (lines []byte, ids []jsonrpc.Raw) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for element := l.entries.Front(); element != nil; element = element.Next() {
		e := element.Value.(*entry)
		if !lost(e) || len(e.requests) == 0 {
			continue
		}
		responses := make([]jsonrpc.Raw, len(e.requests))
		for n, r := range e.requests {
			responses[n], ids = jsonrpc.Own(bytes.TrimSpace(fault.Response(r.id).AppendLine(nil))), append(ids, r.id)
		}
		if e.batch {
			responses[0] = jsonrpc.Array(responses)
		}
		lines = append(append(lines, responses[0]...), '\n')
	}
	return lines, ids
}
