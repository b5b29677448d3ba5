package protocol

import (
	"slices"
	"strconv"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

const (
	tasksExtension = `"extensions":{"` + prefix + `tasks":{}}`
	taskTimes      = `"createdAt":"2026-01-01T00:00:00Z","lastUpdatedAt":"2026-01-01T00:00:00Z"`
)

// taskServers configures docs and wiki, which both run tasks in the form of their era.
func (r *rig) taskServers() (docs *harness.Fake) {
	capabilities := `{"tools":{},"resources":{},` + tasksExtension + `}`
	tool := func(name, taskSupport string) obj {
		return obj{"name": name, "inputSchema": obj{"type": "object"}, "execution": obj{"taskSupport": taskSupport}}
	}
	tools := []obj{tool("raw", "optional")}
	for _, name := range []string{"echo", "notify", "params", "stdout"} {
		tools = append(tools, tool(name, "forbidden"))
	}
	if r.server == legacy {
		capabilities = `{"tools":{},"resources":{},"tasks":{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}}`
		tools = append(tools, tool("research", "required"))
	}
	flags := []string{"-capabilities", capabilities, "-lists", r.Write("lists.json", obj{"tools": tools})}
	docs = r.fake("docs", flags...)
	r.Servers(obj{"docs": docs.Entry(), "wiki": r.fake("wiki", flags...).Entry()})
	r.waitReady("docs", "wiki")
	return docs
}

func (r *rig) connectForTasks() *client {
	if r.client == modern {
		return r.connectWith("{" + tasksExtension + "}")
	}
	return r.connectWith(`{"tasks":{"list":{},"cancel":{}}}`)
}

// createTask has a server create a task under its own id, and returns the id that the client sees.
func createTask(c *client, server, id string) string {
	task := `"taskId":"` + id + `","status":"working",` + taskTimes
	if c.Modern() {
		return c.MustRequest("tools/call", harness.CallParams(server+"__raw", `{"result":{"resultType":"task",`+task+`,"ttlMs":600000}}`)).Get("result.taskId").Str
	}
	params := harness.CallParams(server+"__raw", `{"result":{"task":{`+task+`,"ttl":600000}}}`)
	return c.MustRequest("tools/call", with(params, `"task":{"ttl":600000}`)).Get("result.task.taskId").Str
}

func TestTasksAreRoutedToTheirServerAndOwner(t *testing.T) {
	t.Parallel()
	for era, methods := range map[string][]string{legacy: {"tasks/get", "tasks/result", "tasks/cancel"}, modern: {"tasks/get", "tasks/update", "tasks/cancel"}} {
		t.Run(era, func(t *testing.T) {
			r := newRig(t, era, era)
			docs := r.taskServers()
			owner, other := r.connectForTasks(), r.connectForTasks()
			wantContains(t, owner.Opening.Get("result.capabilities").Raw, "tasks")
			ids := map[string]string{"docs": createTask(owner, "docs", "t1"), "wiki": createTask(owner, "wiki", "t1")}
			createTask(other, "docs", "t2")
			for server, id := range ids {
				wantJSON(t, owner.Request("tasks/get", obj{"taskId": id}), "result.[taskId,statusMessage]", harness.JSON([]string{id, server + " t1"}))
			}
			for _, method := range methods {
				before := len(docs.Received(method))
				wantCode(t, other.Request(method, obj{"taskId": ids["docs"]}), codeInvalidParams)
				wantCode(t, other.Request(method, obj{"taskId": "t1"}), codeInvalidParams)
				owner.MustRequest(method, obj{"taskId": ids["docs"]})
				received := docs.Received(method)
				wantEqual(t, method+" at the server", len(received), before+1)
				wantJSON(t, received[len(received)-1].Message, "params.taskId", `"t1"`)
			}

			notice := "notifications/tasks/status"
			if era == modern {
				notice = "notifications/tasks"
				listen(other, harness.JSON(obj{"taskIds": []string{ids["docs"]}}))
				_, acknowledgement := listen(owner, harness.JSON(obj{"taskIds": []string{ids["docs"]}}))
				wantJSON(t, acknowledgement, "params.notifications.taskIds", harness.JSON([]string{ids["docs"]}))
				listens := docs.Received("subscriptions/listen")
				wantJSON(t, listens[len(listens)-1].Message, "params.notifications.taskIds", `["t1"]`)
				wantJSON(t, owner.Request("tasks/get", obj{"taskId": ids["docs"]}), "result.result.content.0.uri", `"docs://file:///t1"`)
			} else {
				result := owner.Request("tasks/result", obj{"taskId": ids["docs"]})
				wantJSON(t, result, "result.content.0.uri", `"docs://file:///t1"`)
				wantJSON(t, result, "result."+metaPath(prefix+"related-task")+".taskId", strconv.Quote(ids["docs"]))
				listed := owner.MustRequest("tasks/list", nil).Strings("result.tasks.#.taskId")
				wantEqual(t, "the owner's list", slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values([]string{ids["docs"], ids["wiki"]})))
				wantContains(t, owner.MustRequest("tools/list", nil).Raw, "docs__research", `"taskSupport":"optional"`)
			}
			emit(other, notice, `{"taskId":"t1","status":"working","statusMessage":"private",`+taskTimes+`}`)
			settle(owner)
			wantEqual(t, "notices", values(owner.Received(notice), "params.taskId"), []string{ids["docs"]})
			wantNever(t, other, `"statusMessage":"private"`)
		})
	}
}

func TestAQuestionOfATaskGoesToItsOwner(t *testing.T) {
	r := newRig(t, legacy, legacy)
	docs := r.taskServers()
	owner, other := r.connect(), r.connect()
	id := createTask(owner, "docs", "t1")
	related := `"_meta":{"` + prefix + `related-task":{"taskId":"t1"}}`
	emit(other, "notifications/message", `{"level":"error","data":"Private log",`+related+`}`)
	// Only the other session has a call there when the question comes.
	other.MustCall("docs__stdout", obj{"text": `{"jsonrpc":"2.0","id":"q","method":"` + elicit + `","params":` + with(formQuestion, related) + `}`})
	question := owner.Next(elicit)
	wantEqual(t, "the question's task", question.Meta(prefix+"related-task").Get("taskId").Str, id)
	owner.Answer(question, with(formAnswer, `"_meta":`+question.Get("params._meta").Raw))
	wantJSON(t, docs.Wait("", 1)[0].Message, "result", with(formAnswer, related))
	wantNever(t, other, "Private")
}

func TestTasksAreNotOfferedAcrossForms(t *testing.T) {
	t.Parallel()
	for _, ends := range [][2]string{{modern, legacy}, {legacy, modern}, {"2025-06-18", legacy}} {
		t.Run("client="+ends[0]+",server="+ends[1], func(t *testing.T) {
			r := newRig(t, ends[0], ends[1])
			r.taskServers()
			c := r.connectForTasks()
			wantJSON(t, c.Opening, "result.capabilities.tasks", "")
			wantJSON(t, c.Opening, "result.capabilities.extensions.*tasks", "")
			wantContains(t, c.MustRequest("tools/list", nil).Raw, "docs__raw")
			wantFailure(t, c.Request("tasks/get", `{"taskId":"t1"}`))
			if r.server == modern {
				wantJSON(t, message{Raw: c.MustCall("docs__params", nil)}, "_meta.*clientCapabilities.extensions.*tasks", "")
				return
			}
			wantEqual(t, "the tool that needs tasks is listed", slices.Contains(c.Tools(), "docs__research"), false)
			wantContains(t, c.MustCall("gateway_status", nil), "research", "task")
			refusal := c.Call("docs__research", nil)
			wantFailure(t, refusal)
			wantContains(t, refusal.Text(), "task")
		})
	}
}

func TestATaskIDThatAServerReusesHasOnlyItsNewOwner(t *testing.T) {
	t.Parallel()
	for _, era := range harness.Eras {
		t.Run(era, func(t *testing.T) {
			r := newRig(t, era, era)
			r.taskServers()
			former, owner := r.connectForTasks(), r.connectForTasks()
			lost := createTask(former, "docs", "t1")
			r.MustCtl("restart", "docs")
			id := createTask(owner, "docs", "t1")
			wantCode(t, former.Request("tasks/get", obj{"taskId": lost}), codeInvalidParams)
			wantCode(t, former.Request("tasks/cancel", obj{"taskId": lost}), codeInvalidParams)
			owner.MustRequest("tasks/get", obj{"taskId": id})
		})
	}
}

func TestNewsOfATaskWhoseOwnerLeftGoesToNobody(t *testing.T) {
	r := newRig(t, legacy, legacy)
	r.taskServers()
	owner, other := r.connectForTasks(), r.connectForTasks()
	owner.MustRequest("tasks/result", obj{"taskId": createTask(owner, "docs", "t1")})
	owner.Close()
	r.WaitStatus("one session", func(s harness.Status) bool { return len(s.GetSessions()) == 1 })
	emit(other, "notifications/tasks/status", `{"taskId":"t1","status":"completed","statusMessage":"private",`+taskTimes+`}`)
	emit(other, "notifications/message", `{"level":"error","data":"private","_meta":{"`+prefix+`related-task":{"taskId":"t1"}}}`)
	wantNever(t, other, "private")
}

func TestProgressGoesOnWhileATaskRuns(t *testing.T) {
	r := newRig(t, legacy, legacy)
	docs := r.taskServers()
	owner, other := r.connectForTasks(), r.connectForTasks()
	params := harness.CallParams("docs__raw", `{"result":{"task":{"taskId":"t1","status":"working","ttl":600000,`+taskTimes+`}}}`)
	owner.MustRequest("tools/call", with(params, `"task":{},"_meta":{"progressToken":"mine"}`))
	emit(other, "notifications/progress", `{"progress":1,"progressToken":`+docs.Received("tools/call")[0].Meta("progressToken").Raw+`}`)
	wantJSON(t, owner.Next("notifications/progress"), "params.progressToken", `"mine"`)
	wantNever(t, other, "notifications/progress")
}
