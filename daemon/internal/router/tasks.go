package router

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// taskRef is a task of this session. No other session can name it, since each has its own table.
type taskRef struct {
	route *route
	own   string
}

// adoptTask notes a task that a result announces. It keeps its id, unless another server's task has that.
func (r *Router) adoptTask(c *call.Call, result jsonrpc.Object) jsonrpc.Object {
	if !result.Exists() {
		return result
	}
	own := strings.Clone(call.CreatedTask(c, result))
	rt, routed := c.Session.(*route)
	if own == "" || !routed {
		return result
	}
	r.mu.Lock()
	exposed := own
	if other, taken := r.tasks[own]; taken && other.route != rt {
		exposed = own + "-" + shortHash(rt.name)
		if rt.renamedTasks == nil {
			rt.renamedTasks = map[string]string{}
		}
		rt.renamedTasks[own] = exposed
	}
	r.tasks[exposed] = taskRef{rt, own}
	r.mu.Unlock()
	return rt.exposeTaskIDs(result)
}

// exposeTaskIDs rewrites a task's id wherever params or a result may hold one.
func (rt *route) exposeTaskIDs(o jsonrpc.Object) jsonrpc.Object {
	rename := func(id jsonrpc.Raw) jsonrpc.Raw {
		rt.router.mu.Lock()
		defer rt.router.mu.Unlock()
		if exposed, renamed := rt.renamedTasks[id.Text()]; renamed {
			return jsonrpc.String(exposed)
		}
		return id
	}
	return o.Edit(rename, "taskId").Edit(rename, "task", "taskId").Edit(rename, "_meta", call.RelatedTask, "taskId")
}

// exposeTaskResult rewrites the result that a finished task of the modern form holds.
func (rt *route) exposeTaskResult(task jsonrpc.Object) jsonrpc.Object {
	return task.Edit(func(result jsonrpc.Raw) jsonrpc.Raw { return rt.exposeResult(result.Object()).Raw() }, "result")
}

// taskCaller gives a task's questions and notifications the id that the client knows.
type taskCaller struct {
	route  *route
	caller call.Peer
}

func (t taskCaller) Notify(method string, params jsonrpc.Object) {
	t.caller.Notify(method, t.route.exposeTaskIDs(params))
}

func (t taskCaller) Ask(q call.Question, answer func(call.Reply)) func() {
	own := q.Params.Get("_meta").Get(call.RelatedTask, "taskId")
	q.Params = t.route.exposeTaskIDs(q.Params)
	return t.caller.Ask(q, func(r call.Reply) {
		if own != "" {
			r.Result = r.Result.Edit(func(jsonrpc.Raw) jsonrpc.Raw { return own }, "_meta", call.RelatedTask, "taskId")
		}
		answer(r)
	})
}

func (r *Router) forwardToTask(c *call.Call) {
	id := c.Params.Get("taskId").Text()
	r.mu.Lock()
	task, known := r.tasks[id]
	known = known && r.route(task.route.name) == task.route
	r.mu.Unlock()
	if !known {
		c.Finish(call.Fail(jsonrpc.CodeInvalidParams, "this session has no task %q", id))
		return
	}
	rt := task.route
	c.Params = c.Params.With("taskId", jsonrpc.String(task.own))
	if c.Caller != nil {
		c.Caller = taskCaller{rt, c.Caller}
	}
	c.Then(func(reply call.Reply) call.Reply {
		reply.Result = rt.exposeTaskIDs(rt.exposeTaskResult(rt.exposeResult(reply.Result)))
		return reply
	})
	rt.forward(c, strings.Clone(c.Method))
}

// listTasks asks after each of the session's own tasks. A server's list would show everyone's.
func (r *Router) listTasks(c *call.Call) {
	if c.Client.Tasks != call.CoreTasks {
		c.Finish(call.Fail(jsonrpc.CodeMethodNotFound, "method not found: %s", c.Method))
		return
	}
	r.mu.Lock()
	ids := slices.Sorted(maps.Keys(r.tasks))
	r.mu.Unlock()

	var mu sync.Mutex
	tasks, open := make([]jsonrpc.Raw, len(ids)), len(ids)+1
	settle := func() {
		mu.Lock()
		open--
		last := open == 0
		mu.Unlock()
		if last {
			found := slices.DeleteFunc(tasks, func(task jsonrpc.Raw) bool { return task == "" })
			c.Finish(call.Reply{Result: jsonrpc.Object{}.With("tasks", jsonrpc.Array(found))})
		}
	}
	for n, id := range ids {
		get := call.New(call.GetTask, jsonrpc.Object{}.With("taskId", jsonrpc.String(id)), c.Client, func(reply call.Reply) {
			tasks[n] = reply.Result.Without("_meta").Raw()
			settle()
		})
		get.Caller = c.Caller
		r.forwardToTask(get)
	}
	settle()
}
