//go:build unix

package queues

import (
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func inBothEras(t *testing.T, test func(t *testing.T, h *harness.Home, client options, serverFlags ...string)) {
	t.Parallel()
	for era, version := range map[string]string{"legacy": harness.Legacy, "modern": harness.Modern} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			test(t, harness.New(t), options{Version: version}, "-era", era)
		})
	}
}

func TestAListThatChangesWithEachListingIsFetchedEverLessOften(t *testing.T) {
	inBothEras(t, func(t *testing.T, h *harness.Home, client options, flags ...string) {
		restless := h.Fake("restless", append(flags, "-counting")...)
		h.Servers(obj{"restless": restless.Entry(), "clock": h.Fake("clock").Entry()})
		c := h.Connect(client)
		c.Listen()
		c.WaitTool("restless__counter")
		c.Next("notifications/tools/list_changed")
		c.MustCall("clock__sleep", obj{"ms": 3000})
		// With pauses that double, this bound holds however long the test is held up.
		const most = 20
		if lists, notices := len(restless.Received("tools/list")), len(c.Received("notifications/tools/list_changed")); lists > most || notices > most {
			t.Errorf("the server was listed %d times, and the client got %d notices", lists, notices)
		}
		restless.Wait("tools/list", 3)
		c.MustCall("restless__echo", nil)
	})
}

func TestARestartThatWaitsForAHungCallStallsNoOtherServer(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	hung := h.Fake("hung")
	h.Servers(obj{"hung": hung.Entry(), "healthy": h.Fake("healthy").Entry()})
	same, another := h.Connect(options{}), h.Connect(options{})
	before := same.Whoami("healthy").PID
	held := same.StartCall("hung__hold", obj{"gate": "late"})
	hung.Wait("tools/call", 1)
	restart := h.Start(h.Command("mcpctl", "restart"))
	h.WaitStatus("the restart to begin", func(s harness.Status) bool { return s.GetDaemon().GetStopping() })
	if status := h.MustCtl("status"); !strings.Contains(status, "stopping") {
		t.Errorf("the status is %s", status)
	}

	fresh := h.Connect(options{})
	for name, c := range map[string]*harness.Client{"the same": same, "another": another, "a new": fresh} {
		if c.Whoami("healthy").PID != before {
			t.Errorf("%s session had to wait for the next daemon", name)
		}
	}
	h.Release("late")
	if reply := same.Reply(held); reply.Text() != "released" {
		t.Errorf("the call was given up before the others were answered: %s", reply)
	}
	if code := restart.Wait(); code != 0 {
		t.Errorf("mcpctl restart exited with %d: %s", code, restart.Stderr())
	}
	for _, c := range []*harness.Client{same, another, fresh} {
		if c.Whoami("healthy").PID == before {
			t.Error("the server was not restarted")
		}
	}
}

func TestAnIdleServerStaysUntilItsTaskIsFetchedOrExpires(t *testing.T) {
	inBothEras(t, func(t *testing.T, h *harness.Home, client options, flags ...string) {
		const task = `"taskId":"t1","status":"working","createdAt":"2026-01-01T00:00:00Z","lastUpdatedAt":"2026-01-01T00:00:00Z"`
		capability, fetch := `"tasks":{"requests":{"tools":{"call":{}}}}`, "tasks/result"
		params := func(ttl string) string {
			return `{"name":"a__raw","task":{},"arguments":{"result":{"task":{` + task + `,"ttl":` + ttl + `}}}}`
		}
		if client.Version == harness.Modern {
			capability, fetch = `"extensions":{"`+harness.MetaPrefix+`tasks":{}}`, "tasks/get"
			params = func(ttl string) string {
				return `{"name":"a__raw","arguments":{"result":{"resultType":"task",` + task + `,"ttlMs":` + ttl + `}}}`
			}
		}
		fake := h.Fake("a", append(flags, "-capabilities", `{"tools":{},`+capability+`}`)...)
		h.Servers(obj{"a": fake.Entry(obj{"idleStopMs": 100}), "clock": h.Fake("clock").Entry()})
		client.Capabilities = "{" + capability + "}"
		c := h.Connect(client)
		c.WaitTool("a__raw")
		outlastIdleTime := func() { c.MustCall("clock__sleep", obj{"ms": 600}) }

		c.MustRequest("tools/call", params("600000"))
		pid := fake.Received("tools/call")[0].PID
		outlastIdleTime()
		if !c.Modern() {
			// The client learns that the task has ended, but does not have its result yet.
			c.MustRequest("tasks/get", obj{"taskId": "t1"})
			outlastIdleTime()
		}
		c.MustRequest(fetch, obj{"taskId": "t1"})
		if got := fake.Received(fetch)[0].PID; got != pid {
			t.Fatalf("process %d has the task, and %d was asked for its result", pid, got)
		}
		h.WaitGone(pid)

		c.MustRequest("tools/call", strings.Replace(params("300"), "working", "completed", 1))
		h.WaitGone(fake.Received("tools/call")[1].PID)
	})
}

func TestAnErrorWithoutAnIDAnswersTheOnlyCall(t *testing.T) {
	inBothEras(t, func(t *testing.T, h *harness.Home, client options, flags ...string) {
		fake := oneServer(h, flags...)
		c := h.Connect(client)
		c.WaitTool("a__stdout")
		reply := c.Call("a__stdout", obj{"then": "never", "text": `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error","data":[1]}}`})
		if reply.Code() != -32700 || reply.Text() != "Parse error" || reply.Get("error.data").Raw != "[1]" {
			t.Errorf("got %s", reply)
		}
		if c.MustCall("a__echo", nil); len(fake.Starts()) != 1 {
			t.Error("the server was restarted")
		}
	})
}
