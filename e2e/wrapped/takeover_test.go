//go:build unix

package wrapped

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// crashDaemon returns once the next daemon has the session's server.
func crashDaemon(h *harness.Home, c *harness.Client) {
	h.Kill(h.DaemonPID())
	c.Tools()
}

func wantsText(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %s", what, part, text)
		}
	}
}

func TestSubscriptionsAndTasksOutliveTheDaemon(t *testing.T) {
	t.Parallel()
	for _, era := range []string{"legacy", "modern"} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			h := harness.New(t)
			fake := h.Fake("a", "-era", era, "-capabilities", `{"tools":{},"resources":{"subscribe":true},"tasks":{"requests":{"tools":{"call":{}}}}}`)
			c := h.Connect(wrapping(fake))
			c.MustRequest("resources/subscribe", `{"uri":"file:///hello.txt"}`)
			if era == "legacy" {
				c.MustRequest("tools/call", `{"name":"raw","task":{},"arguments":{"result":{"task":{"taskId":"t1","status":"working"}}}}`)
			}
			setUp := func() (count int) {
				for _, method := range []string{"fake/start", "initialize", "server/discover", "resources/subscribe", "subscriptions/listen"} {
					count += len(fake.Received(method))
				}
				return count
			}
			whoami(t, c)
			before := setUp()
			h.MustCtl("restart")
			crashDaemon(h, c)
			if subscribers := c.MustCall("update", `{"uri":"file:///hello.txt"}`); subscribers != "1" || setUp() != before {
				t.Errorf("it has %s subscribers, and has received %v", subscribers, fake.Journal())
			}
			c.Next("notifications/resources/updated")
			if era == "legacy" {
				c.MustRequest("tasks/get", `{"taskId":"t1"}`)
			}
		})
	}
}

func TestALateReplyAndAnOpenQuestionAreTakenForNothingElse(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	fake := h.Fake("a")
	c := h.Connect(wrapping(fake))
	late := c.StartCall("echo", `{"text":"late","gate":"late"}`)
	asking := c.StartCall("ask", `{"method":"sampling/createMessage"}`)
	c.Next("sampling/createMessage")
	c.MustCall("echo", nil)
	crashDaemon(h, c)
	if !c.Reply(late).Failed() || !c.Reply(asking).Failed() {
		t.Error("a call that ran at the crash has succeeded")
	}
	wantsText(t, "the answer that the server gets", fake.Wait("", 1)[0].Raw, "mcpmuxd ended")

	var next []string
	for range 8 {
		next = append(next, c.StartCall("echo", `{"text":"own","gate":"own"}`))
	}
	fake.Wait("tools/call", 11)
	h.Release("late")
	c.MustCall("sleep", `{"ms":50}`)
	h.Release("own")
	for _, id := range next {
		if reply := c.Reply(id); reply.Text() != "own" {
			t.Errorf("got %s", reply)
		}
	}
}

func TestHalfALineInEitherPipeIsTakenForNothingElse(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	fake := h.Fake("a")
	c := h.Connect(wrapping(fake))
	server := whoami(t, c).PID
	c.MustCall("stop_reading", `{"until":"read"}`)
	torn := c.StartCall("echo", harness.Obj{"text": strings.Repeat("x", 1<<20)})
	h.WaitStatus("the call", func(s harness.Status) bool { return s.Server("a").GetCallsInFlight() == 1 })
	h.Kill(h.DaemonPID())
	if !c.Reply(torn).Failed() {
		t.Error("the call that was cut short has succeeded")
	}
	h.Release("read")
	if got := c.MustCall("echo", `{"text":"whole"}`); got != "whole" {
		t.Errorf("got %.80s", got)
	}

	// The rest of this line looks like a request, which a daemon would refuse.
	half := c.StartCall("stdout", harness.Obj{"text": `{"jsonrpc":"2.0","method":"x","params":` + strings.Repeat(" ", 1<<18), "rest": `{"id":7,"method":"y"}}`, "after": "rest"})
	fake.Wait("fake/half", 1)
	h.Kill(h.DaemonPID())
	c.Reply(half)
	h.Release("rest")
	if got := c.MustCall("echo", `{"text":"whole"}`); got != "whole" || len(fake.Received("")) > 1 || whoami(t, c).PID != server {
		t.Errorf("got %.80s, and the server has been sent %v", got, fake.Received(""))
	}
}

func TestAServerThatSpeaksBringsADaemonBack(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	fake := h.Fake("a")
	c := h.Connect(wrapping(fake))
	c.MustCall("notify", `{"method":"notifications/message","params":{"level":"error","data":"later"},"after":"speak"}`)
	daemon := h.DaemonPID()
	h.Signal(daemon, syscall.SIGTERM)
	h.WaitGone(daemon)
	h.Release("speak")
	wantsText(t, "the message", c.Next("notifications/message").Raw, "later")
}

func TestAServerThatDiesWithNoDaemonIsMissed(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	c := h.Connect(wrapping(h.Fake("a")))
	server, daemon := whoami(t, c).PID, h.DaemonPID()
	h.Signal(daemon, syscall.SIGTERM)
	h.WaitGone(daemon)
	h.Signal(server, os.Kill)
	h.WaitGone(server)
	wantsText(t, "the next call", c.Call("whoami", nil).Text(), "killed by signal 9", "state is gone")
	whoami(t, c)
}

func TestStatusAndEventsShowACrash(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	c := h.Connect(wrapping(h.Fake("a")))
	crashDaemon(h, c)
	wantsText(t, "the status", h.MustCtl("status"), "crashed or was killed")
	wantsText(t, "the events", h.MustCtl("events"), "crashed or was killed")
	if h.MustCtl("restart"); strings.Contains(h.MustCtl("status"), "crashed") {
		t.Error("a restart passes for a crash")
	}
}
