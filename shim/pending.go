package shim

import (
	"cmp"
	"slices"
	"sync"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	// maxPendingBytes bounds the text that is kept for a later daemon. It is the daemon's own limit for calls that wait.
	maxPendingBytes = 2 * jsonrpc.MaxMessageBytes
	// entryBytes is about what an entry takes beside its text.
	entryBytes = 160
)

// message is what the shim reads of one message from the client. It points into the client's line.
type message struct {
	jsonrpc.Message
	text jsonrpc.Raw
}

// entry is a message that waits for a daemon or, if it is a request, for its reply.
type entry struct {
	// number gives the order. line is the number of its line's first message, which the members of a batch share.
	number, line uint64
	inBatch      bool
	id           jsonrpc.Raw // "" unless it is a request
	// text is empty if there was no room to keep it.
	text []byte
	// repeatable is set for a request that changes nothing if it runs twice.
	repeatable bool
	// sameID is the next request with this id, which a client has reused too early.
	sameID *entry
}

func (e *entry) size() int { return entryBytes + len(e.id) + len(e.text) }

type chain struct{ first, last *entry }

// pending holds the entries. Only add overwrites an entry, so what the other methods return is good until then.
type pending struct {
	mu       sync.Mutex
	requests map[jsonrpc.Raw]chain
	// others are the notifications and responses that no daemon has got.
	others []*entry
	bytes  int
	// The entries up to sent have gone to the present daemon.
	last, sent uint64
	// peak is the most that requests has held, since a map never shrinks.
	peak  int
	empty chan struct{} // set once stdin has ended
	// early holds the ids that were settled, while expecting is set, before they were added.
	early     []jsonrpc.Raw
	expecting bool
	// spare entries are reused, so that calls leave no garbage: a first collection makes the process a third larger.
	spare sync.Pool
}

func newPending() *pending {
	return &pending{requests: map[jsonrpc.Raw]chain{}, spare: sync.Pool{New: func() any { return new(entry) }}}
}

func (p *pending) hasRoom(line jsonrpc.Raw, messages int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bytes+len(line)+messages*entryBytes <= maxPendingBytes
}

// add takes the messages of one line, and returns the number of the first.
func (p *pending) add(messages []message, inBatch, keepText bool) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	line := p.last + 1
	for _, m := range messages {
		if p.last++; !keepText && !m.IsRequest() {
			continue
		}
		e := p.spare.Get().(*entry)
		if !keepText {
			m.text = ""
		}
		if cap(e.text) > 2*len(m.text)+1<<10 {
			e.text = nil // It would hold more than is counted.
		}
		*e = entry{number: p.last, line: line, inBatch: inBatch, text: append(e.text[:0], m.text...), repeatable: repeatable(m.Method)}
		if m.IsRequest() {
			e.id = m.ID.Clone()
			p.addRequest(e)
		} else {
			p.others = append(p.others, e)
		}
		p.bytes += e.size()
	}
	return line
}

func repeatable(method string) bool {
	switch method {
	case initialize, "server/discover", ping, listen, "tools/list", "prompts/list", "resources/list", "resources/templates/list", "skills/list", "events/list":
		return true
	}
	return false
}

func (p *pending) addRequest(e *entry) {
	key := e.id.Key()
	c := p.requests[key]
	if c.last == nil {
		c.first = e
	} else {
		c.last.sameID = e
	}
	p.requests[key] = chain{c.first, e}
	p.peak = max(p.peak, len(p.requests))
}

// markSent notes that the messages up to that number have gone to the present daemon.
func (p *pending) markSent(number uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.sent = number; len(p.others) > 0 && p.others[0].number <= number; p.others = p.others[1:] {
		p.bytes -= p.others[0].size()
		p.others[0] = nil
	}
}

// expectAdd lets replies overtake the add of their requests, until done is called.
func (p *pending) expectAdd() (done func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expecting = true
	return func() {
		p.mu.Lock()
		early := p.early
		p.early, p.expecting = nil, false
		p.mu.Unlock()
		for _, id := range early {
			p.settle(id)
		}
	}
}

// settle forgets a request that has been answered or cancelled.
func (p *pending) settle(id jsonrpc.Raw) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c, found := p.requests[id.Key()]
	if !found {
		if p.expecting {
			p.early = append(p.early, id.Clone())
		}
		return
	}
	if next := c.first.sameID; next != nil {
		p.requests[next.id.Key()] = chain{next, c.last}
	} else {
		delete(p.requests, id.Key())
	}
	p.bytes -= c.first.size()
	p.spare.Put(c.first)
	if len(p.requests) == 0 && p.peak > 64 {
		p.requests, p.peak = map[jsonrpc.Raw]chain{}, 0
	}
	p.checkEmpty()
}

// clear forgets everything.
func (p *pending) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests, p.others, p.bytes = nil, nil, 0
	p.checkEmpty()
}

// owes reports whether any request waits for a reply.
func (p *pending) owes() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.requests) > 0
}

// settled returns a channel that is closed once no reply is owed.
func (p *pending) settled() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	empty := make(chan struct{})
	p.empty = empty
	p.checkEmpty()
	return empty
}

func (p *pending) checkEmpty() {
	if p.empty != nil && len(p.requests) == 0 {
		close(p.empty)
		p.empty = nil
	}
}

// lines returns the entries in order, those of one line together.
func (p *pending) lines() (lines [][]*entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := slices.Clone(p.others)
	for _, c := range p.requests {
		for e := c.first; e != nil; e = e.sameID {
			all = append(all, e)
		}
	}
	slices.SortFunc(all, func(a, b *entry) int { return cmp.Compare(a.number, b.number) })
	for start, end := 0, 1; end <= len(all); end++ {
		if end == len(all) || all[end].line != all[start].line {
			lines, start = append(lines, all[start:end]), end
		}
	}
	return lines
}

// lineOf puts together what is left of one line.
func lineOf(entries []*entry) jsonrpc.Raw {
	texts := make([]jsonrpc.Raw, len(entries))
	for n, e := range entries {
		texts[n] = jsonrpc.Own(e.text)
	}
	return joined(texts, entries[0].inBatch)
}

func joined(texts []jsonrpc.Raw, inBatch bool) jsonrpc.Raw {
	if inBatch {
		return jsonrpc.Array(texts)
	}
	return texts[0]
}

// fail takes out each request for which cause gives an error, and begins anew for the
// next daemon. It calls answer with the responses before anyone can see them as settled.
func (p *pending) fail(cause func(e *entry, sent bool) *jsonrpc.Error, answer func(line jsonrpc.Raw)) {
	lines := p.lines()
	var kept []*entry
	for _, line := range lines {
		var responses []jsonrpc.Raw
		for _, e := range line {
			if e.id == "" {
				continue
			}
			if fault := cause(e, e.number <= p.sent); fault != nil {
				responses = append(responses, textOf(fault.Response(e.id)))
			} else {
				kept = append(kept, e)
			}
		}
		if len(responses) > 0 {
			answer(joined(responses, line[0].inBatch))
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests, p.peak, p.sent, p.bytes = map[jsonrpc.Raw]chain{}, 0, 0, 0
	for _, e := range kept {
		e.sameID = nil
		p.addRequest(e)
	}
	for _, e := range slices.Concat(kept, p.others) {
		p.bytes += e.size()
	}
	p.checkEmpty()
}

// textOf has no newline.
func textOf(m jsonrpc.Message) jsonrpc.Raw {
	line := m.AppendLine(nil)
	return jsonrpc.Own(line[:len(line)-1])
}
