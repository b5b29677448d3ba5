package backend

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const maxOrphans = 1024

type task struct {
	*call.Task
	owner         *owner
	requestID     int64
	progressToken jsonrpc.Raw
	createdAt     time.Time
	// lifetime counts from its creation; 0 is for ever.
	lifetime time.Duration
	// over is set once it has ended, and fetched once its session has the result.
	over, fetched bool
	listen        *listen
	// watchers are the calls that wait for the server to take the listen.
	watchers []*call.Call
}

func (t *task) hasExpired() bool { return t.lifetime > 0 && time.Since(t.createdAt) > t.lifetime }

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
	if t.owner.working[t] = true; t.over {
		delete(t.owner.working, t)
	}
}

func (t *task) end() {
	t.over, t.fetched = true, true
	delete(t.owner.working, t)
}

func (b *Backend) noSuchTask() call.Reply {
	return call.Fail(jsonrpc.CodeInvalidParams, "%s: no longer has this task; it has restarted, or %d later ones have finished", b.config.Name, remembered)
}

// ownTask returns the task that a call names, if it is that session's. An earlier process may have used the id for another's.
func (b *Backend) ownTask(c *call.Call) *task {
	id := c.Params.Get("taskId").Text()
	if b.config.Memo != nil && id != "" && b.owners.tasks[id] == nil && !b.owners.orphans[id] {
		// The one session of an adopted process vouches for the tasks from before.
		b.addTask(&task{Task: &call.Task{ID: strings.Clone(id)}, owner: b.owners.of(c.Session), createdAt: time.Now()})
	}
	if t := b.owners.tasks[id]; t != nil && t.owner.session == c.Session {
		return t
	}
	return nil
}

// watchTask has a modern server send a task's changes, for as long as its session lasts.
func (b *Backend) watchTask(c *call.Call) {
	t := b.ownTask(c)
	// A listen that is stopped before the server has taken it is never answered.
	if t.watchers = append(t.watchers, c); len(t.watchers) > 1 {
		return
	}
	earlier := t.listen
	t.listen = b.listenTo("taskIds", jsonrpc.String(t.ID), c.Client, func(r call.Reply) { b.answerWatchers(t, r) })
	if earlier != nil {
		earlier.stop()
	}
}

func (b *Backend) answerWatchers(t *task, r call.Reply) {
	watchers := t.watchers
	t.watchers = nil
	for _, c := range watchers {
		b.config.Events.Finished(c, r)
	}
}

// createdTask returns the description of the task that a result announces, in either form.
func createdTask(c *call.Call, result jsonrpc.Object) jsonrpc.Object {
	switch {
	case c.Method != call.CallTool:
	case c.Client.Tasks == call.CoreTasks && c.Params.Get("task") != "":
		return result.Get("task").Object()
	case result.Get("resultType") == `"task"`:
		return result
	}
	return jsonrpc.Object{}
}

// followTask learns from a reply that a task has begun, has ended or was fetched.
func (b *Backend) followTask(r *request, reply call.Reply) {
	created := createdTask(r.call, reply.Result)
	if id := created.Get("taskId").Text(); id != "" {
		r.call.Task = &call.Task{ID: strings.Clone(id)}
		t := &task{Task: r.call.Task, owner: r.owner, requestID: r.id, progressToken: r.progressToken.Clone(), createdAt: time.Now()}
		t.update(created, false)
		b.addTask(t)
		return
	}
	switch t := b.ownTask(r.call); {
	case t == nil:
	case r.method == call.TaskResult, r.method == call.GetTask && reply.Code() == jsonrpc.CodeInvalidParams:
		// The second is how a server says that it has dropped the task.
		t.end()
	default:
		t.update(reply.Result, b.modern)
	}
}

// addTask keeps each task whose result may be awaited, and the latest of the others, which a client may ask for again.
func (b *Backend) addTask(t *task) {
	if earlier := b.owners.tasks[t.ID]; earlier != nil {
		b.forgetTask(earlier)
	}
	o := t.owner
	b.owners.tasks[t.ID], b.owners.taskOfRequest[t.requestID], o.tasks = t, t, append(o.tasks, t)
	if len(o.tasks) < o.pruneAt {
		return
	}
	finished := 0
	for _, t := range slices.Backward(o.tasks) {
		if !t.Forgotten.Load() && (t.fetched || t.hasExpired()) {
			if finished++; finished > remembered {
				b.forgetTask(t)
			}
		}
	}
	o.tasks = slices.DeleteFunc(o.tasks, func(t *task) bool { return t.Forgotten.Load() })
	o.pruneAt = len(o.tasks) + len(o.tasks)/4
}

func (b *Backend) forgetTask(t *task) {
	t.Forgotten.Store(true)
	t.end()
	delete(b.owners.tasks, t.ID)
	delete(b.owners.taskOfRequest, t.requestID)
	if t.listen != nil {
		t.listen.stop()
	}
	// What the server still says about it must not be taken for news of a task that is being created.
	if len(b.owners.orphans) == maxOrphans {
		clear(b.owners.orphans)
	}
	b.owners.orphans[t.ID] = true
	b.config.Loop.Later(func() { b.answerWatchers(t, b.noSuchTask()) })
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

func (b *Backend) cancelTasks(o *owner) {
	for _, t := range o.tasks {
		if !t.over {
			b.owners.abandon(o)
			b.ask(call.CancelTask, jsonrpc.Object{}.With("taskId", jsonrpc.String(t.ID)), ignore)
		}
		if !t.Forgotten.Load() {
			b.forgetTask(t)
		}
	}
	o.tasks = nil
}
