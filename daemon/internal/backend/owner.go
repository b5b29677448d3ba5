package backend

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// abandonedFor is how long a server may still be at work on a call that was given up.
const abandonedFor = time.Minute

var (
	errNoOwner   = errors.New("no session has a call in progress")
	errManyOwner = errors.New("several sessions have calls in progress")
)

// owners remembers whom a server may be working for, besides its pending requests.
type owners struct {
	// abandoned has nil for the sessions that have left.
	abandoned map[call.Peer]time.Time
	tasks     map[string]*task
	// orphans are the latest tasks whose sessions have left.
	orphans      map[string]bool
	elicitations map[string]call.Peer
}

func newOwners() owners {
	return owners{map[call.Peer]time.Time{}, map[string]*task{}, map[string]bool{}, map[string]call.Peer{}}
}

// abandon keeps a session as a candidate. A late reply does not clear it: SDKs
// answer a cancelled request at once, while its handler runs on.
func (o *owners) abandon(session call.Peer) {
	o.expire()
	if session != nil {
		o.abandoned[session] = time.Now()
	}
}

func (o *owners) expire() {
	maps.DeleteFunc(o.abandoned, func(_ call.Peer, at time.Time) bool { return time.Since(at) > abandonedFor })
}

// owner is where a server's message goes.
type owner struct {
	session call.Peer
	// calls are all of the session's that may have given rise to the message, oldest first.
	calls []*call.Call
}

// peer is the caller of the newest call that suits, or else the session itself.
func (o owner) peer(suits func(*call.Call) bool) call.Peer {
	for _, c := range slices.Backward(o.calls) {
		if suits(c) {
			return c.Caller
		}
	}
	return o.session
}

// findOwner never guesses: a message that could be for either of two sessions has no owner.
func (b *Backend) findOwner(m jsonrpc.Message, parent jsonrpc.Raw) (found owner, err error) {
	only := b.config.Events.Owner()
	b.mu.Lock()
	defer b.mu.Unlock()
	named, names := b.owners.named(m)
	switch r := b.pending[number(parent)]; {
	case named != nil:
		found.session = named
	case r != nil && r.call.Caller != nil:
		return owner{r.call.Session, []*call.Call{r.call}}, nil
	case only != nil:
		found.session = only
	case parent != "":
		return owner{}, errNoOwner
	default:
		if found.session, err = b.soleCandidate(); err != nil {
			return owner{}, err
		}
	}
	for _, id := range slices.Sorted(maps.Keys(b.pending)) {
		if c := b.pending[id].call; c.Session == found.session && c.Caller != nil {
			found.calls = append(found.calls, c)
		}
	}
	// What names something unknown is for a session that has left, unless it overtook the result that creates a task.
	createsTask := func(c *call.Call) bool { return c.Params.Get("task") != "" && m.Method != call.ElicitationDone }
	if names && named == nil && only == nil && (b.owners.orphans[taskOf(m)] || !slices.ContainsFunc(found.calls, createsTask)) {
		return owner{}, errNoOwner
	}
	return found, nil
}

func taskOf(m jsonrpc.Message) string {
	if m.Method == call.TaskStatus || m.Method == call.TaskNews {
		return m.Params.Get("taskId").Text()
	}
	return m.Params.Get("_meta").Get(call.RelatedTask, "taskId").Text()
}

// named reports whether a message names a task or an elicitation, and returns its session if that is known.
func (o *owners) named(m jsonrpc.Message) (session call.Peer, names bool) {
	if m.Method == call.ElicitationDone {
		id := m.Params.Get("elicitationId").Text()
		defer delete(o.elicitations, id)
		return o.elicitations[id], true
	}
	id := taskOf(m)
	t := o.tasks[id]
	if t == nil {
		return nil, id != ""
	}
	t.over = t.over || isFinal(m.Params)
	return t.session, true
}

func (b *Backend) soleCandidate() (call.Peer, error) {
	b.owners.expire()
	candidates := map[call.Peer]bool{}
	for _, r := range b.pending {
		// The gateway makes these for a session too, but for none that it can name.
		if c := r.call; c.Session != nil || c.Method == call.Subscribe || c.Method == call.Unsubscribe || c.Method == call.CancelTask {
			candidates[c.Session] = true
		}
	}
	for session := range b.owners.abandoned {
		candidates[session] = true
	}
	for _, t := range b.owners.tasks {
		if !t.over {
			candidates[t.session] = true
		}
	}
	if len(candidates) > 1 {
		return nil, errManyOwner
	}
	for session := range candidates {
		if session != nil {
			return session, nil
		}
	}
	return nil, errNoOwner
}

// expectCompletion remembers whom to tell when an elicitation by URL is complete.
func (b *Backend) expectCompletion(elicitation jsonrpc.Object, session call.Peer) {
	if id := elicitation.Get("elicitationId").Text(); id != "" && session != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.owners.elicitations[strings.Clone(id)] = session
	}
}
