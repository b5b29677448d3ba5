package session

import (
	"maps"
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/toolname"
)

// taskRef is a task of this session. No other session can name it, since each has its own table.
type taskRef struct {
	route *route
	*call.Task
}

// adoptTask notes a task that a result announces. It keeps its id, unless another server's task has that.
func (rt *route) adoptTask(c *call.Call, result jsonrpc.Object) jsonrpc.Object {
	if c.Task == nil {
		return result
	}
	s, own := rt.session, c.Task.ID
	if len(s.tasks) >= s.pruneTasksAt {
		s.pruneTasks()
	}
	exposed := own
	if other, taken := s.tasks[own]; taken && other.route != rt || rt.renamedTasks[own] != "" {
		exposed = own + "-" + toolname.Hash(rt.name)
		rt.renameTask(own, exposed)
	}
	s.tasks[exposed] = taskRef{rt, c.Task}
	if s.Options.Parent != nil && rt.terms.Entry.Mode == config.PerSession {
		s.lastingTasks = append(s.lastingTasks[max(0, len(s.lastingTasks)+1-mostSavedTasks):], savedTask{exposed, rt.name, own})
		s.saveState("")
	}
	return rt.exposeTaskIDs(result)
}

func (rt *route) renameTask(own, exposed string) {
	if rt.renamedTasks == nil {
		rt.renamedTasks = map[string]string{}
	}
	rt.renamedTasks[own] = exposed
}

// pruneTasks drops the tasks that their servers have forgotten.
func (s *Session) pruneTasks() {
	for exposed, task := range s.tasks {
		if task.Forgotten.Load() {
			delete(s.tasks, exposed)
			delete(task.route.renamedTasks, task.ID)
		}
	}
	s.pruneTasksAt = len(s.tasks) + len(s.tasks)/4
}

// exposeTaskIDs rewrites a task's id wherever params or a result may hold one.
func (rt *route) exposeTaskIDs(o jsonrpc.Object) jsonrpc.Object {
	if rt.renamedTasks == nil {
		return o
	}
	rename := func(id jsonrpc.Raw) jsonrpc.Raw {
		if exposed, isRenamed := rt.renamedTasks[id.Text()]; isRenamed {
			return jsonrpc.String(exposed)
		}
		return id
	}
	return o.Edit(rename, "taskId").Edit(rename, "task", "taskId").Edit(rename, "_meta", call.RelatedTask, "taskId")
}

// exposeTaskResult rewrites the result that a finished task of the modern form holds.
func (rt *route) exposeTaskResult(task jsonrpc.Object) jsonrpc.Object {
	return task.Edit(func(result jsonrpc.Raw) jsonrpc.Raw { return rt.rewriter().Result(result.Object()).Raw() }, "result")
}

func (s *Session) forwardToTask(x *request) {
	id := x.params.Get("taskId").Text()
	if task, known := s.tasks[id]; known && s.route(task.route.name) == task.route {
		x.forward(task.route, &call.Call{Params: renamed(x.params, "taskId", task.ID)})
	} else {
		x.refuse(jsonrpc.CodeInvalidParams, "this session has no task %q", id)
	}
}

// listTasks asks after each of the session's own tasks. A server's list would show everyone's.
func (s *Session) listTasks(x *request) {
	if own := s.wrappedCatalog(); own != nil && own.Tasks != call.CoreTasks || x.client.Tasks != call.CoreTasks {
		x.end(call.MethodNotFound)
		return
	}
	s.pruneTasks()
	ids := slices.Sorted(maps.Keys(s.tasks))
	tasks, open := make([]jsonrpc.Raw, len(ids)), len(ids)+1
	settle := func() {
		if open--; open == 0 && !s.closed {
			found := slices.DeleteFunc(tasks, func(task jsonrpc.Raw) bool { return task == "" })
			x.finish(call.Reply{Result: jsonrpc.Object{}.With("tasks", jsonrpc.Array(found))})
		}
	}
	for n, id := range ids {
		s.subrequest(x.client, call.GetTask, "taskId", id, func(r call.Reply) {
			tasks[n] = r.Result.Without("_meta").Raw()
			settle()
		})
	}
	settle()
}
