// Package outbox queues what a session sends on a stream, so that no client can
// stall a server or another client. Writing it out is left to the front end.
package outbox

import (
	"slices"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	// maxNotificationBytes bounds the queued notifications. Change notices may take as much again.
	maxNotificationBytes = 4 << 20
	// shortBytes is the size of a reply that is never shed, since the error in its place would be no shorter.
	shortBytes = 512
	// maxShortBytes is how much of those may wait before no more requests are read.
	maxShortBytes = 4 << 20
	frameBytes    = 64 << 10
	largeBytes    = 256 << 10
)

// Frame is what the client, and its shim, are sent in one go.
type Frame struct {
	// Messages are whole lines.
	Messages jsonrpc.Text
	// Settled are the ids of the requests that the shim can forget.
	Settled [][]byte
	Notes
}

// Notes are for the shim rather than the client.
type Notes struct {
	ResumeState []byte
	HasStake    bool
	Summons     []Summons
	Stderr      string
	// ExitStatus is not 0 if the shim is to exit.
	ExitStatus int
}

// Summons asks the shim for the tether of a child.
type Summons struct {
	Token string
	Child uint64
}

// entry is a message, the responses to a batch, or notes.
type entry struct {
	message jsonrpc.Message
	batch   []jsonrpc.Message
	notes   *Notes
	settled jsonrpc.Raw
	// notice is the line of a change notice that stands for all its like.
	notice string
	size   int
}

// Outbox implements session.Frontend. Adding never blocks, and all methods may be called concurrently.
type Outbox struct {
	budget *budget.Budget

	mu                            sync.Mutex
	filled, room                  sync.Cond
	entries                       []entry
	notificationBytes, shortBytes int
	notices                       map[string]bool
	// state is the notes of the queued entry that has the resume state, or nil.
	state *Notes
	// takenAt is when the writer last came for more, or was woken.
	takenAt time.Time
	closed  bool
}

// New makes an outbox, which must be discarded.
func New(b *budget.Budget) *Outbox {
	o := &Outbox{budget: b, notices: map[string]bool{}}
	o.filled.L, o.room.L = &o.mu, &o.mu
	b.Join(o)
	return o
}

// Send queues a message. For a client that is far behind, a change notice is merged with its like, and other notifications are dropped, but for those of a stream.
func (o *Outbox) Send(m jsonrpc.Message, _ jsonrpc.Raw) {
	o.mu.Lock()
	defer o.mu.Unlock()
	e := entry{message: m, size: m.Size()}
	if o.notificationBytes >= maxNotificationBytes && isDispensable(m) && (isChangeNotice(m) || call.StreamOf(m.Params) == "") {
		if !isChangeNotice(m) || o.notificationBytes >= 2*maxNotificationBytes {
			return
		}
		if e.notice = string(m.AppendLine(nil)); o.notices[e.notice] {
			return
		}
		o.notices[e.notice] = true
	}
	o.add(e)
}

func isDispensable(m jsonrpc.Message) bool {
	return m.ID == "" && m.Method != "" && m.Method != call.Cancelled && m.Method != call.Acknowledged
}

func isChangeNotice(m jsonrpc.Message) bool {
	return m.Method == call.ToolsChanged || m.Method == call.PromptsChanged || m.Method == call.ResourcesChanged || m.Method == call.ResourceUpdated
}

// SendBatch queues the responses to a batch.
func (o *Outbox) SendBatch(responses []jsonrpc.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.add(batchEntry(responses))
}

func batchEntry(responses []jsonrpc.Message) entry {
	e := entry{batch: responses}
	for _, response := range responses {
		e.size += response.Size()
	}
	return e
}

// SaveState queues the resume state. A listen that lives on in it is settled.
// A state that still waits is overwritten: each holds all of the last, and it may come early but never late.
func (o *Outbox) SaveState(state []byte, listen jsonrpc.Raw, hasStake bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.state == nil {
		o.state = &Notes{}
		o.add(entry{notes: o.state})
	}
	if o.state.ResumeState, o.state.HasStake = state, hasStake; listen != "" {
		o.add(entry{notes: &Notes{}, settled: listen})
	}
}

// ShowStderr queues what a wrapped server would have shown by itself. A client that is far behind misses it.
func (o *Outbox) ShowStderr(text string, exitStatus int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if exitStatus != 0 || o.notificationBytes < maxNotificationBytes {
		o.add(entry{notes: &Notes{Stderr: text, ExitStatus: exitStatus}, size: len(text)})
	}
}

// Summon implements process.Summon.
func (o *Outbox) Summon(token string, child uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.add(entry{notes: &Notes{Summons: []Summons{{token, child}}}})
}

func (o *Outbox) add(e entry) {
	if o.closed {
		return
	}
	if len(o.entries) == 0 {
		o.takenAt = time.Now()
	}
	o.entries = append(o.entries, e)
	o.count(&e, 1)
	o.filled.Signal()
}

func (o *Outbox) count(e *entry, sign int) {
	o.budget.CountMessages(int64(sign * e.size))
	if isDispensable(e.message) || e.notes != nil {
		o.notificationBytes += sign * e.size
	} else if e.size <= shortBytes {
		o.shortBytes += sign * e.size
	}
}

// Next waits for the next frame. After Close it returns what is left, and then false.
// Until beforeLarge, which may be nil, has returned, a large message can still be shed.
func (o *Outbox) Next(beforeLarge func()) (frame Frame, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.entries) == 0 && !o.closed {
		o.filled.Wait()
	}
	if beforeLarge != nil && len(o.entries) > 0 && o.entries[0].size >= largeBytes {
		o.mu.Unlock()
		beforeLarge()
		o.mu.Lock()
	}
	taken := 0
	for size := 0; taken < len(o.entries) && (taken == 0 || size+o.entries[taken].size <= frameBytes); taken++ {
		e := &o.entries[taken]
		size += e.size
		frame.add(e)
		o.count(e, -1)
		if delete(o.notices, e.notice); e.notes == o.state {
			o.state = nil
		}
	}
	clear(o.entries[:taken])
	if taken == len(o.entries) && cap(o.entries) <= 8 {
		o.entries = o.entries[:0]
	} else {
		o.entries, o.takenAt = o.entries[taken:], time.Now()
	}
	o.room.Broadcast()
	return frame, taken > 0
}

func (f *Frame) add(e *entry) {
	switch {
	case e.notes != nil:
		if e.notes.ResumeState != nil {
			f.ResumeState, f.HasStake = e.notes.ResumeState, e.notes.HasStake
		}
		f.Summons = append(f.Summons, e.notes.Summons...)
		f.Stderr, f.ExitStatus = f.Stderr+e.notes.Stderr, max(f.ExitStatus, e.notes.ExitStatus)
		if e.settled != "" {
			f.Settled = append(f.Settled, e.settled.Bytes())
		}
	case e.batch != nil:
		delimiter := jsonrpc.Raw("[")
		for _, response := range e.batch {
			f.Messages.Write(delimiter)
			f.Messages.Add(response)
			f.Settled, delimiter = append(f.Settled, response.ID.Bytes()), ","
		}
		f.Messages.Write("]\n")
	case e.size > 0:
		f.Messages.AddLine(e.message)
		if e.message.IsResponse() {
			f.Settled = append(f.Settled, e.message.ID.Bytes())
		}
	}
}

// AwaitRoom keeps a client that does not read from asking for replies without end. It calls blocked before it waits.
func (o *Outbox) AwaitRoom(blocked func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.shortBytes > maxShortBytes && !o.closed {
		blocked()
		o.room.Wait()
	}
}

// WaitingSince implements budget.Outbox.
func (o *Outbox) WaitingSince() time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.entries) == 0 {
		return time.Time{}
	}
	return o.takenAt
}

// Shed turns the newest results into short errors, and drops the progress and logs among them.
func (o *Outbox) Shed(bytes int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for at := len(o.entries) - 1; at >= 0 && bytes > 0; at-- {
		e := &o.entries[at]
		shed := e.shed()
		bytes -= int64(e.size - shed.size)
		o.count(e, -1)
		*e = shed
		o.count(e, 1)
	}
}

func (e *entry) shed() entry {
	switch m := e.message; {
	case e.batch != nil:
		responses := slices.Clone(e.batch)
		for n, response := range responses {
			responses[n] = shortened(response)
		}
		return batchEntry(responses)
	case isDispensable(m) && !isChangeNotice(m):
		return entry{}
	case m.IsResponse() && m.Size() > shortBytes:
		return entry{message: shortened(m), size: shortened(m).Size()}
	}
	return *e
}

func shortened(response jsonrpc.Message) jsonrpc.Message {
	if response.Size() <= shortBytes {
		return response
	}
	return jsonrpc.Errorf(jsonrpc.CodeInternalError,
		"a result of %d bytes was dropped, because the client was not reading", response.Size()).Response(response.ID)
}

// Close takes no more messages.
func (o *Outbox) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.filled.Broadcast()
	o.room.Broadcast()
}

// Discard closes the outbox, and drops what is left.
func (o *Outbox) Discard() {
	o.Close()
	o.budget.Leave(o)
	o.mu.Lock()
	defer o.mu.Unlock()
	for at := range o.entries {
		o.count(&o.entries[at], -1)
	}
	o.entries = nil
}
