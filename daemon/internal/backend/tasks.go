package backend

import (
	"maps"
	"slices"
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
	over          bool
	listen        *listen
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
	b.mu.Lock()
	defer b.mu.Unlock()
	if t := b.owners.tasks[c.Params.Get("taskId").Text()]; t != nil && t.session == c.Session {
		return t
	}
	return nil
}

// watchTask has a modern server send a task's news, for as long as its session lasts.
func (m modern) watchTask(c *call.Call, t *task) {
	l := &listen{modern: m, client: c.Client, filter: `{"taskIds":[` + c.Params.Get("taskId").Clone() + `]}`}
	m.mu.Lock()
	earlier := t.listen
	t.listen = l
	m.mu.Unlock()
	l.openFor("taskIds", c.Finish)
	if earlier != nil {
		earlier.stop()
	}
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
	var listens []*listen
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
			listens = append(listens, t.listen)
		}
		if !t.over {
			running = append(running, id)
			b.owners.abandon(session)
		}
	}
	// The server may still be at work for it, but nothing of the session need be kept to know that.
	if _, recent := b.owners.abandoned[session]; recent {
		delete(b.owners.abandoned, session)
		b.owners.abandoned[nil] = time.Now()
	}
	b.mu.Unlock()
	for _, l := range listens {
		l.stop()
	}
	for _, id := range running {
		b.tell(call.CancelTask, jsonrpc.Object{}.With("taskId", jsonrpc.String(id)), func(call.Reply) {})
	}
}
