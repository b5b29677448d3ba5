package session_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/server/servertest"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// createTask has the server announce a task with that id and those further members.
func (c *client) createTask(w *world, id int64, members jsonrpc.Raw) {
	w.Last().Answers(call.CallTool, `{"task":{"taskId":"`+jsonrpc.Int(id)+`",`+members+`}}`)
	c.request("1", call.CallTool, query+`,"task":{}`)
}

func TestOnlyTheOldestOfManyFinishedTasksAreForgotten(t *testing.T) {
	servertest.Run(t, func(w *world) {
		const last = 1400
		c, neighbour := open(w, false), open(w, false)
		neighbour.createTask(w, -1, `"status":"cancelled"`)
		c.createTask(w, 0, `"status":"completed"`) // Its result is yet to be fetched.
		c.createTask(w, 1, `"status":"working","ttl":1`)
		w.Pass(time.Second)
		for id := range int64(last - 1) {
			c.createTask(w, id+2, `"status":"cancelled"`)
		}
		w.Last().Answers(call.GetTask, `{"status":"completed"}`)
		has := func(c *client, id int64) bool {
			c.request("2", call.GetTask, `"taskId":"`+jsonrpc.Int(id)+`"`)
			return c.response("2").Result.Exists()
		}
		if !has(neighbour, -1) || !has(c, 0) || !has(c, last-1023) || has(c, 1) || has(c, 2) {
			t.Error("the wrong tasks are remembered")
		}

		w.Last().Exit(1)
		w.Pass(time.Minute)
		c.createTask(w, last+1, `"status":"working"`)
		w.Last().Answers(call.GetTask, `{"status":"working"}`)
		c.request("3", call.ListTasks, "")
		if has(c, last); !strings.Contains(string(c.response("2").Error), "this session has no task") || len(c.response("3").Result.Get("tasks").Elements()) != 1 {
			t.Errorf("after a crash, a task got %+v, and the list %+v", c.response("2"), c.response("3"))
		}
	})
}

func TestATaskThatItsServerHasDroppedBlocksNoOtherSessionsQuestions(t *testing.T) {
	for name, ttl := range map[string]jsonrpc.Raw{"expired": "5000", "unknown": "null"} {
		t.Run(name, func(t *testing.T) {
			servertest.Run(t, func(w *world) {
				first, other, p := open(w, false), open(w, false), w.Last()
				first.createTask(w, 1, `"status":"working","ttl":`+ttl)
				if ttl == "null" {
					first.request("2", call.GetTask, `"taskId":"1"`)
					p.Say(`{"id":` + p.Got(call.GetTask)[0].ID + `,"error":{"code":-32602,"message":"Task not found"}}`)
				}
				w.Pass(6 * time.Second)
				p.Answers(call.CallTool, "")
				other.request("1", call.CallTool, query)
				p.Say(`{"jsonrpc":"2.0","id":1,"method":"elicitation/create","params":{"mode":"url"}}`)
				if question, _ := other.find(jsonrpc.Message.IsRequest); question.ID == "" {
					t.Errorf("the server got %v", p.Got(""))
				}
			})
		})
	}
}

func TestTwoListensToOneTaskAreBothAcknowledged(t *testing.T) {
	servertest.Run(t, func(w *world) {
		const tasks = `"extensions":{"` + call.TasksExtension + `":{}}`
		w.Silent = true
		c, p := open(w, true), w.Last()
		p.Answers(call.ListTools, `{"tools":[{"name":"query","inputSchema":{"type":"object"}}]}`)
		p.Answer(call.Discover, 0, `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{},`+tasks+`}}`)
		p.Answers(call.CallTool, `{"resultType":"task","taskId":"t","status":"working"}`)
		meta := jsonrpc.Raw(strings.Replace(modernMeta, capabilities, "{"+tasks+"}", 1))
		c.say(`"id":1,"method":"tools/call","params":{` + query + `,` + meta + `}`)
		for _, id := range []jsonrpc.Raw{"2", "3"} {
			c.say(`"id":` + id + `,"method":"subscriptions/listen","params":{"notifications":{"taskIds":["t","unknown"]},` + meta + `}`)
		}
		for _, listen := range p.Got(call.Listen) {
			p.Say(`{"method":"` + jsonrpc.Raw(call.Acknowledged) + `","params":{"notifications":{"taskIds":["t"]},"_meta":{"io.modelcontextprotocol/subscriptionId":` + listen.ID + `}}}`)
		}
		for _, id := range []jsonrpc.Raw{"2", "3"} {
			m, _ := c.find(func(m jsonrpc.Message) bool {
				return m.Method == call.Acknowledged && m.Params.Get("_meta").Get("io.modelcontextprotocol/subscriptionId") == id
			})
			if got := m.Params.Get("notifications"); got != `{"taskIds":["t"]}` {
				t.Errorf("listen %s was acknowledged with %q", id, got)
			}
		}
	})
}
