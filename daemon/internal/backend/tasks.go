package backend

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const maxOrphans = 1024

type task struct {
	session       call.Peer
	requestID     int64
	progressToken jsonrpc.Raw
	createdAt     time.Time
	// lifetime counts from its creation; 0 is for ever.
	lifetime time.Duration
	// over is set once it has ended, and fetched once its session has the result.
	over, fetched bool
	listen        *listen
}

func taskOf(m jsonrpc.Message) string {
	if m.Method == call.TaskStatus || m.Method == call.TaskChanged {
		return m.Params.Get("taskId").Text()
	}
	return m.Params.Get("_meta").Get(call.RelatedTask, "taskId").Text()
}

// update takes the task's description. In the modern form that holds the result, once there is one.
func (t *task) update(description jsonrpc.Object, holdsResult bool) {
	if ms, ok := cmp.Or(description.Get("ttl"), description.Get("ttlMs")).Int(); ok && ms < math.MaxInt64/int64(time.Millisecond) {
		t.lifetime = max(1, time.Duration(ms)*time.Millisecond)
	}
	switch status := description.Get("status").Text(); status {
	case "completed", "failed", "cancelled":
		t.over, t.fetched = true, t.fetched || holdsResult || status == "cancelled"
	}
}

func (o *owners) taskOfRequest(id int64) *task {
	for _, t := range o.tasks {
		if t.requestID == id && !t.over {
			return t
		}
	}
	return nil
}

// ownTask returns the task that a call names, if it is that session's. An earlier process may have used the id for another's.
func (b *Backend) ownTask(c *call.Call) *task {
	if t := b.owners.tasks[c.Params.Get("taskId").Text()]; t != nil && t.session == c.Session {
		return t
	}
	return nil
}

// watchTask has a modern server send a task's changes, for as long as its session lasts.
func (b *Backend) watchTask(c *call.Call) {
	t := b.ownTask(c)
	earlier := t.listen
	t.listen = b.listenTo("taskIds", c.Params.Get("taskId").Clone(), c.Client, func(r call.Reply) { b.config.Events.Finished(c, r) })
	if earlier != nil {
		earlier.stop()
	}
}

// followTask learns from a reply that a task has begun, has ended or was fetched.
func (b *Backend) followTask(r *request, result jsonrpc.Object) {
	if id := call.CreatedTask(r.call, result); id != "" {
		t := &task{session: r.session, requestID: r.id, progressToken: r.progressToken.Clone(), createdAt: time.Now()}
		b.owners.tasks[strings.Clone(id)] = t
		if !b.modern {
			result = result.Get("task").Object()
		}
		t.update(result, false)
	} else if t := b.ownTask(r.call); t != nil && r.method == call.TaskResult {
		t.over, t.fetched = true, true
	} else if t != nil {
		t.update(result, b.modern)
	}
}

// TasksNeed says for how much longer a stop would lose a task or its result. While that has no end, it says when to ask again.
func (b *Backend) TasksNeed(again time.Duration) (longest time.Duration) {
	for _, t := range b.owners.tasks {
		switch {
		case t.fetched:
		case t.lifetime == 0:
			longest = max(longest, again)
		default:
			longest = max(longest, min(again, t.lifetime-time.Since(t.createdAt)))
		}
	}
	return longest
}

func (b *Backend) cancelTasks(session call.Peer) {
	for id, t := range b.owners.tasks {
		if t.session != session {
			continue
		}
		delete(b.owners.tasks, id)
		if len(b.owners.orphans) == maxOrphans {
			clear(b.owners.orphans)
		}
		b.owners.orphans[id] = true
		if t.listen != nil {
			t.listen.stop()
		}
		if !t.over {
			b.owners.keepCandidate(session, abandonedFor)
			b.ask(call.CancelTask, jsonrpc.Object{}.With("taskId", jsonrpc.String(id)), ignore)
		}
	}
}
