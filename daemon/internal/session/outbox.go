package session

import (
	"sync"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	// maxQueuedBytes leaves room for one message of the largest size behind another.
	maxQueuedBytes = 2 * jsonrpc.MaxMessageBytes
	// maxChatterBytes bounds the queued notifications.
	maxChatterBytes = 4 << 20
	// shortBytes is the size of a reply that is queued even past the bound, as an error in its place would be.
	shortBytes = 512
	// slackBytes is how far short replies may pass the bound before no more requests are read.
	slackBytes = 4 << 20
	frameBytes = 64 << 10
)

// Frame is what the client, and its shim, are sent in one go.
type Frame struct {
	// Messages are whole lines.
	Messages jsonrpc.Text
	// Settled are the ids of the requests that the shim can forget.
	Settled     [][]byte
	ResumeState []byte

	chatter int
}

// outbox queues frames. Adding never blocks.
type outbox struct {
	mu           sync.Mutex
	filled, room sync.Cond
	frames       []Frame
	bytes        int
	chatter      int
	// deferred holds, once each, the change notices that came while the client was behind.
	deferred map[jsonrpc.Raw]bool
	closed   bool
}

func newOutbox() *outbox {
	o := &outbox{}
	o.filled.L, o.room.L = &o.mu, &o.mu
	return o
}

// add runs fill on the last frame, or on a new one if size more bytes would make that large.
func (o *outbox) add(size int, fill func(*Frame)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.addLocked(size, fill)
}

func (o *outbox) addLocked(size int, fill func(*Frame)) {
	if o.closed {
		return
	}
	if len(o.frames) == 0 || o.frames[len(o.frames)-1].Messages.Len()+size > frameBytes {
		o.frames = append(o.frames, Frame{})
	}
	frame := &o.frames[len(o.frames)-1]
	before := frame.Messages.Len()
	fill(frame)
	o.bytes += frame.Messages.Len() - before
	o.filled.Signal()
}

func (o *outbox) respond(response jsonrpc.Message) {
	o.add(response.Size(), func(f *Frame) {
		f.Messages.AddLine(response)
		f.Settled = append(f.Settled, response.ID.Clone().Bytes())
	})
}

// send queues a message that must not be dropped.
func (o *outbox) send(m jsonrpc.Message) {
	o.add(m.Size(), func(f *Frame) { f.Messages.AddLine(m) })
}

// notify queues a notification. Past the bound a change notice is merged with its like, and anything else is dropped.
func (o *outbox) notify(m jsonrpc.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	size := m.Size()
	if o.chatter < maxChatterBytes && o.bytes < maxQueuedBytes {
		o.addLocked(size, func(f *Frame) {
			f.Messages.AddLine(m)
			f.chatter, o.chatter = f.chatter+size, o.chatter+size
		})
		return
	}
	switch m.Method {
	case call.ToolsChanged, call.PromptsChanged, call.ResourcesChanged, call.ResourceUpdated:
		if o.deferred == nil {
			o.deferred = map[jsonrpc.Raw]bool{}
		}
		if size <= frameBytes && len(o.deferred) < maxChatterBytes/shortBytes {
			o.deferred[jsonrpc.Own(m.AppendLine(nil))] = true
		}
	}
}

func (o *outbox) hasRoom(size int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return size <= shortBytes || o.bytes+size <= maxQueuedBytes
}

func (o *outbox) awaitRoom() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.bytes > maxQueuedBytes+slackBytes && !o.closed {
		o.room.Wait()
	}
}

func (o *outbox) next() (Frame, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.frames) == 0 && !o.closed {
		o.filled.Wait()
	}
	if len(o.frames) == 0 {
		return Frame{}, false
	}
	frame := o.frames[0]
	if o.frames[0] = (Frame{}); len(o.frames) == 1 {
		o.frames = o.frames[:0]
	} else {
		o.frames = o.frames[1:]
	}
	o.bytes -= frame.Messages.Len()
	o.chatter -= frame.chatter
	if len(o.frames) == 0 {
		for line := range o.deferred {
			o.addLocked(len(line), func(f *Frame) { f.Messages.Write(line) })
		}
		o.deferred = nil
	}
	o.room.Signal()
	return frame, true
}

func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.filled.Broadcast()
	o.room.Broadcast()
}
