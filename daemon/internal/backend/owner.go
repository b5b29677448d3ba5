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
	abandoned    map[call.Peer]time.Time
	tasks        map[string]*task
	elicitations map[string]call.Peer
}

type task struct {
	session       call.Peer
	requestID     int64
	progressToken jsonrpc.Raw
	over          bool
}

func newOwners() owners {
	return owners{map[call.Peer]time.Time{}, map[string]*task{}, map[string]call.Peer{}}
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

func (o *owners) taskOfRequest(id int64) *task {
	for _, t := range o.tasks {
		if t.requestID == id && !t.over {
			return t
		}
	}
	return nil
}

// owner is where a server's message goes.
type owner struct {
	session call.Peer
	// peer is the caller of one of the session's requests or, with none, the session.
	peer    call.Peer
	request *request
	// calls are all that may have given rise to the message.
	calls []*call.Call
}

// findOwner never guesses: a message that could be for either of two sessions has no owner.
func (b *Backend) findOwner(m jsonrpc.Message, parent jsonrpc.Raw) (owner, error) {
	session := b.config.Events.Owner()
	b.mu.Lock()
	defer b.mu.Unlock()
	if r := b.pending[number(parent)]; r != nil && r.call.Caller != nil {
		return owner{session: r.call.Session, peer: r.call.Caller, request: r, calls: []*call.Call{r.call}}, nil
	}
	if named, ok := b.owners.named(m); ok {
		session = named
	} else if session == nil && parent == "" {
		var err error
		if session, err = b.soleCandidate(); err != nil {
			return owner{}, err
		}
	}
	if session == nil {
		return owner{}, errNoOwner
	}
	found := owner{session: session, peer: session}
	if m.Method == call.TaskStatus || m.Method == call.ElicitationDone {
		return found, nil
	}
	for _, id := range slices.Sorted(maps.Keys(b.pending)) {
		if r := b.pending[id]; r.call.Session == session && r.call.Caller != nil {
			found.calls = append(found.calls, r.call)
			if found.request == nil || r.fitness(m) > found.request.fitness(m) {
				found.peer, found.request = r.call.Caller, r
			}
		}
	}
	return found, nil
}

// fitness says how well one of a session's calls can carry a message to its client.
func (r *request) fitness(m jsonrpc.Message) int {
	switch {
	case !m.IsRequest() && r.call.Client.LogLevel != "":
		return 1
	case !m.IsRequest():
		return 0
	case call.TakesInput(r.call.Method):
		return -r.asking
	}
	return -1 << 20
}

// named returns the session of the task or elicitation that a message names.
func (o *owners) named(m jsonrpc.Message) (session call.Peer, ok bool) {
	if m.Method == call.ElicitationDone {
		id := m.Params.Get("elicitationId").Text()
		session, ok = o.elicitations[id]
		delete(o.elicitations, id)
		return session, ok
	}
	id := m.Params.Get("_meta").Get(call.RelatedTask, "taskId")
	if m.Method == call.TaskStatus {
		id = m.Params.Get("taskId")
	}
	t := o.tasks[id.Text()]
	if t == nil {
		return nil, false
	}
	t.over = t.over || m.Method == call.TaskStatus && isFinal(m.Params)
	return t.session, true
}

func (b *Backend) soleCandidate() (call.Peer, error) {
	b.owners.expire()
	candidates := map[call.Peer]bool{}
	for _, r := range b.pending {
		candidates[r.call.Session] = true
	}
	for session := range b.owners.abandoned {
		candidates[session] = true
	}
	for _, t := range b.owners.tasks {
		if !t.over {
			candidates[t.session] = true
		}
	}
	delete(candidates, nil)
	if len(candidates) > 1 {
		return nil, errManyOwner
	}
	for session := range candidates {
		return session, nil
	}
	return nil, errNoOwner
}

func isFinal(task jsonrpc.Object) bool {
	status := task.Get("status").Text()
	return status == "completed" || status == "failed" || status == "cancelled"
}

// followTask learns from a reply that a task has begun or is over.
func (b *Backend) followTask(id int64, r *request, result jsonrpc.Object) {
	created, asked := call.CreatedTask(r.call, result), r.call.Params.Get("taskId").Text()
	if created == "" && asked == "" {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if created != "" {
		b.owners.tasks[strings.Clone(created)] = &task{session: r.call.Session, requestID: id, progressToken: r.progressToken.Clone()}
	} else if t := b.owners.tasks[asked]; t != nil {
		t.over = t.over || r.call.Method == call.TaskResult || isFinal(result)
	}
}

// expectCompletion remembers whom to tell when an elicitation by URL is complete.
func (b *Backend) expectCompletion(elicitation jsonrpc.Object, session call.Peer) {
	if id := elicitation.Get("elicitationId").Text(); id != "" && session != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.owners.elicitations[strings.Clone(id)] = session
	}
}

// HasTasks reports whether a stop would lose a task that a session may still ask about.
func (b *Backend) HasTasks() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(b.owners.tasks)), func(t *task) bool { return !t.over })
}

// Forget drops what is remembered for a session that has left, and cancels its tasks.
func (b *Backend) Forget(session call.Peer) {
	b.mu.Lock()
	maps.DeleteFunc(b.owners.elicitations, func(_ string, owner call.Peer) bool { return owner == session })
	var running []string
	for id, t := range b.owners.tasks {
		if t.session != session {
			continue
		}
		delete(b.owners.tasks, id)
		if !t.over {
			running = append(running, id)
			b.owners.abandon(session)
		}
	}
	b.mu.Unlock()
	for _, id := range running {
		b.tell(call.CancelTask, jsonrpc.Object{}.With("taskId", jsonrpc.String(id)), func(call.Reply) {})
	}
}
