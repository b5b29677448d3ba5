// Package record keeps the calls that have ended in files that outlive the daemon, and
// answers questions about them. It holds nothing in memory but what waits to be written.
package record

import (
	"cmp"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/redact"
)

const (
	fileMiB = 8
	// With the current file, these make 256 MiB of calls and 128 MiB of their contents.
	earlierCallFiles    = 31
	earlierContentFiles = 15
	maxAge              = 30 * 24 * time.Hour

	maxArgumentBytes = 1 << 20
	maxResultBytes   = 3 << 20

	// Calls are written in batches, this long after the first.
	writeDelay = 100 * time.Millisecond
	// A disk that is too slow loses records, and delays no call.
	maxPendingCalls = 50_000
	maxPendingBytes = 32 << 20
)

// The outcomes of a call.
const (
	OK        = "ok"
	Failed    = "error"
	Cancelled = "cancelled"
)

// Call is one request of a client that has ended.
type Call struct {
	// ID grows from call to call, across restarts.
	ID                                   int64
	Arrived                              time.Time
	Session, Client, Project, ConfigFile string
	Server, Method, Tool                 string
	Queued, Running                      time.Duration
	RequestBytes, ResponseBytes          int
	Outcome, Error                       string
	// Recorded says that the server has recordCalls.
	Recorded, Wrapped bool
}

// Ended is a call as it is handed in. Its ID and Error are yet to be filled in.
type Ended struct {
	Call
	// Arguments count only if it is Recorded. Reply, its result or error, also counts if it Failed.
	Arguments, Reply jsonrpc.Raw
	Secrets          *redact.Redactor
	// Explain, unless it is nil, returns what is to be added to the text of an error.
	Explain func(text string) string
}

// Record is safe for concurrent use.
type Record struct {
	calls, contents *series
	log             *slog.Logger
	// run tells this daemon's session ids from those of earlier ones.
	run string

	// writing is held across I/O, so Add never takes it.
	writing sync.Mutex
	lastID  int64

	mu sync.Mutex
	// pending is nil while no call waits.
	pending *batch
	timer   *time.Timer
	written chan struct{}
	// fault is that of the last batch.
	fault error
}

// A batch is the calls that are written together, with the room to do so.
type batch struct {
	calls        []Ended
	contentBytes int
	lines        []byte
}

// batches spare a busy daemon an allocation for each, and an idle one keeps none.
var batches = sync.Pool{New: func() any { return new(batch) }}

// Open continues the record in dir, and removes what has expired.
func Open(dir string, files *logs.Files, log *slog.Logger) *Record {
	r := &Record{
		calls:    openSeries(files, filepath.Join(dir, "calls.log"), earlierCallFiles),
		contents: openSeries(files, filepath.Join(dir, "contents.log"), earlierContentFiles),
		log:      log, run: strconv.FormatInt(time.Now().UnixMicro(), 36), written: make(chan struct{}),
	}
	for line := range r.calls.backward(time.Time{}) {
		if row := new(row); row.read(line) && intact(line) {
			r.lastID = row.number(idField)
			break
		}
	}
	return r
}

// Add takes a call for the next batch. It does no I/O.
func (r *Record) Add(e Ended) {
	if !e.Recorded {
		e.Arguments = ""
		if e.Outcome != Failed {
			e.Reply = ""
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending == nil {
		r.pending, r.timer = batches.Get().(*batch), time.AfterFunc(writeDelay, func() { r.Flush() })
	}
	b := r.pending
	if len(b.calls) >= maxPendingCalls {
		return
	}
	if size := len(e.Arguments) + len(e.Reply); b.contentBytes+size <= maxPendingBytes {
		b.contentBytes += size
	} else {
		e.Arguments, e.Reply = "", ""
	}
	b.calls = append(b.calls, e)
}

// Flush writes what is pending, and returns the id of the newest call.
func (r *Record) Flush() (lastID int64) {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	b := r.pending
	if b == nil {
		r.mu.Unlock()
		return r.lastID
	}
	r.timer.Stop()
	r.pending = nil
	r.mu.Unlock()
	err := r.write(b)
	clear(b.calls)
	b.calls, b.contentBytes = b.calls[:0], 0
	batches.Put(b)
	if err != nil && r.Fault() == nil {
		r.log.Warn("calls are not being recorded", "cause", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = err
	close(r.written)
	r.written = make(chan struct{})
	return r.lastID
}

// Fault says why the latest calls could not be written, or is nil.
func (r *Record) Fault() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fault
}

func (r *Record) write(b *batch) error {
	var faults []error
	for i := range b.calls {
		e := &b.calls[i]
		r.lastID++
		if e.ID = r.lastID; e.Outcome == Failed {
			e.Error = errorText(e.Reply, e.Secrets)
		}
		if e.Explain != nil {
			e.Error += e.Explain(e.Error)
		}
		if e.Recorded {
			faults = append(faults, r.contents.append(appendContents(nil, r.run, e)))
		}
		if b.lines = appendCall(b.lines, r.run, &e.Call); len(b.lines) > chunkBytes || i == len(b.calls)-1 {
			faults, b.lines = append(faults, r.calls.append(b.lines)), b.lines[:0]
		}
	}
	return cmp.Or(faults...)
}

// errorText finds the words of a protocol error or of a tool's failure.
func errorText(reply jsonrpc.Raw, secrets *redact.Redactor) string {
	text := reply.Get("message").Text()
	for _, block := range reply.Get("content").Elements() {
		text = cmp.Or(text, block.Get("text").Text())
	}
	// It is masked well past the cut, so that the cut leaves no half of a secret.
	const maskedBytes, keptBytes = 128 << 10, 1000
	return cut(strings.TrimSpace(secrets.String(cut(text, maskedBytes))), keptBytes)
}

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
