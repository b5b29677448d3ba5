package record

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/toolname"
)

// ErrNoCall means that the record holds no call with an id.
var ErrNoCall = errors.New("there is no such call in the record")

// Filter selects calls. An empty field selects all.
type Filter struct {
	Server, Client, Project, Outcome string
	// Session selects the latest session that had this id.
	Session string
	Since   time.Time
	// Text is looked for in the names and the error, in any case.
	Text string
	// After and Before are ids.
	After, Before int64
}

// rows yields the calls that match, newest first.
func (r *Record) rows(ctx context.Context, f Filter) iter.Seq[*row] {
	if oldest := time.Now().Add(-maxAge); f.Since.Before(oldest) {
		f.Since = oldest
	}
	matches, mayMatch := f.matcher(), f.sieve()
	return func(yield func(*row) bool) {
		var row row
		before, run := cmp.Or(f.Before, math.MaxInt64), ""
		for line := range r.calls.backward(f.Since) {
			id := idOf(line)
			if id%1024 == 0 && ctx.Err() != nil {
				return
			}
			// Most lines need not be split and checked. A session's run is told by any of its lines.
			if id > f.After && f.Session == "" && (id >= before || !mayMatch(line)) || !row.read(line) || !intact(line) {
				continue
			}
			if id <= f.After {
				return
			}
			if f.Session != "" {
				if run == "" && string(row[sessionField]) == f.Session {
					run = string(row[runField])
				}
				if string(row[runField]) != run {
					continue
				}
			}
			if id >= before {
				continue
			}
			if before = id; matches(&row) && !yield(&row) {
				return
			}
		}
	}
}

// sieve passes every line that holds the filter's texts anywhere, and so all that match.
func (f Filter) sieve() func(line []byte) bool {
	var wanted [][]byte
	for _, value := range []string{f.Server, f.Client, f.Project, f.Outcome} {
		if value != "" {
			wanted = append(wanted, appendTexts(nil, value))
		}
	}
	// A line holds the two halves of SERVER__TOOL apart.
	text := slices.MaxFunc(bytes.Split([]byte(escaper.Replace(strings.ToLower(f.Text))), []byte("_")), func(a, b []byte) int { return len(a) - len(b) })
	return func(line []byte) bool {
		for _, field := range wanted {
			if !bytes.Contains(line, field) {
				return false
			}
		}
		return len(text) == 0 || bytes.Contains(bytes.ToLower(line), text)
	}
}

func (f Filter) matcher() func(*row) bool {
	type condition struct {
		field int
		value string
	}
	var conditions []condition
	for field, value := range map[int]string{
		serverField: f.Server, clientField: f.Client, projectField: f.Project, outcomeField: f.Outcome, sessionField: f.Session,
	} {
		if value != "" {
			conditions = append(conditions, condition{field, escaper.Replace(value)})
		}
	}
	since, text := f.Since.UnixMilli(), []byte(escaper.Replace(strings.ToLower(f.Text)))
	var texts []byte
	return func(r *row) bool {
		for _, c := range conditions {
			if string(r[c.field]) != c.value {
				return false
			}
		}
		if len(text) > 0 {
			texts = append(append(append(append(texts[:0], r[serverField]...), toolname.Separator...), r[toolField]...), '\t')
			for _, field := range r[methodField:] {
				texts = append(append(texts, field...), '\t')
			}
			if !bytes.Contains(bytes.ToLower(texts), text) {
				return false
			}
		}
		return r.number(arrivedField) >= since
	}
}

// Page is some of the calls that match.
type Page struct {
	// Calls are newest first.
	Calls []Call
	More  bool
	// LastID is that of the newest call that was looked at, whether it matches or not.
	LastID int64
}

// List returns the newest calls that match, up to limit.
func (r *Record) List(ctx context.Context, f Filter, limit int) (Page, error) {
	page := Page{LastID: r.Flush()}
	f.Before = min(cmp.Or(f.Before, math.MaxInt64), page.LastID+1)
	for row := range r.rows(ctx, f) {
		if page.More = len(page.Calls) == limit; page.More {
			break
		}
		page.Calls = append(page.Calls, row.call())
	}
	return page, ctx.Err()
}

// Watch sends the calls that match, oldest first, until ctx ends. One that falls far behind misses some.
func (r *Record) Watch(ctx context.Context, f Filter, send func(Call) error) error {
	const furthestBehind = 10_000
	for {
		r.mu.Lock()
		written := r.written
		r.mu.Unlock()
		page, err := r.List(ctx, f, furthestBehind)
		if err != nil {
			return err
		}
		for _, c := range slices.Backward(page.Calls) {
			if err := send(c); err != nil {
				return err
			}
		}
		f.After = page.LastID
		select {
		case <-written:
			// Each List ends a batch, so a watcher must not follow at its heels.
			time.Sleep(writeDelay / 2)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Whole is a call with what has been kept of its contents.
type Whole struct {
	Call
	Arguments, Result jsonrpc.Raw
	ArgumentsMasked   bool
}

// Get returns one call, or ErrNoCall.
func (r *Record) Get(ctx context.Context, id int64) (Whole, error) {
	r.Flush()
	for found := range r.rows(ctx, Filter{After: id - 1, Before: id + 1}) {
		whole := Whole{Call: found.call()}
		if whole.ID != id {
			break
		}
		if !whole.Recorded {
			return whole, nil
		}
		// With the run, an id that is used again after a loss finds no other call's contents.
		head := appendHead(nil, id, found.text(runField))
		for line := range r.contents.backward(whole.Arrived) {
			if row := new(row); bytes.HasPrefix(line, head) && intact(line) && row.split(line, contentFields) {
				whole.Arguments, whole.Result = jsonrpc.Raw(row.text(argumentsField)), jsonrpc.Raw(row.text(resultField))
				whole.ArgumentsMasked = row.number(maskedField) == 1
				break
			}
		}
		return whole, nil
	}
	return Whole{}, cmp.Or(ctx.Err(), ErrNoCall)
}
