package protocol

import (
	"slices"
	"strconv"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

const (
	updated      = "notifications/resources/updated"
	acknowledged = "notifications/subscriptions/acknowledged"
)

func listen(c *client, filter string) (id string, acknowledgement message) {
	id = c.Start("subscriptions/listen", `{"notifications":`+filter+`}`)
	return id, c.WaitFor("the acknowledgement of "+id, func(m message) bool {
		return m.Method() == acknowledged && m.Meta(prefix+"subscriptionId").Raw == id
	})
}

// subscribe does it in the client's era, and returns the way to undo it.
func subscribe(c *client, uri string) (unsubscribe func()) {
	if c.Modern() {
		id, _ := listen(c, `{"resourceSubscriptions":[`+strconv.Quote(uri)+`]}`)
		return func() { c.Cancel(id); settle(c) }
	}
	c.MustRequest("resources/subscribe", obj{"uri": uri})
	return func() { c.MustRequest("resources/unsubscribe", obj{"uri": uri}) }
}

// touch has the server announce an update, and reports whether it had a subscriber.
func touch(c *client, uri string) bool { return c.MustCall("docs__update", obj{"uri": uri}) != "0" }

func TestSubscriptionsAreCountedPerURI(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		docs := r.docs(nil)
		first, second, other := r.connect(), r.connect(), r.connect()
		settle(first)
		leave := subscribe(first, "docs://file:///a")
		subscribe(second, "docs://file:///a")
		subscribe(other, "docs://file:///b")
		wantUpdates := func(want ...int) {
			t.Helper()
			wantEqual(t, "the server has a subscriber", touch(other, "file:///a"), true)
			for i, c := range []*client{first, second, other} {
				settle(c)
				wantEqual(t, "updates of session "+strconv.Itoa(i), len(c.Received(updated)), want[i])
			}
		}
		wantUpdates(1, 1, 0)
		wantJSON(t, second.Next(updated), "params.uri", `"docs://file:///a"`)
		if r.server == legacy {
			wantEqual(t, "subscriptions at the server", len(docs.Received("resources/subscribe")), 2)
		}
		leave()
		wantUpdates(1, 2, 0)

		second.Kill()
		harness.Eventually(t, "the end of the last subscription", func() bool { return !touch(other, "file:///a") })
		wantEqual(t, "the other URI has a subscriber", touch(other, "file:///b"), true)
		if r.client == legacy {
			wantNever(t, other, "subscriptionId")
		}
	})
}

func TestSubscriptionsComeBack(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		docs := r.docs(obj{"restartBackoffMs": 1})
		c := r.connect()
		c.Listen()
		subscribe(c, "docs://file:///a")
		subscribe(c, "docs://file:///dropped")()
		for _, upset := range []struct {
			name string
			do   func()
		}{
			{"server_crash", func() { c.Call("docs__crash", nil) }},
			{"server_restart", func() { r.MustCtl("restart", "docs") }},
			{"daemon_kill", func() { r.Kill(r.DaemonPID()) }},
			{"daemon_restart", func() { r.MustCtl("restart") }},
		} {
			t.Log("after a", upset.name)
			starts := len(docs.Starts())
			upset.do()
			// The subscriber stays silent, as one that only waits for updates does.
			docs.Wait("fake/start", starts+1)
			other := r.connect()
			harness.Eventually(t, "the subscription", func() bool { return touch(other, "file:///a") })
			wantJSON(t, c.Next(updated), "params.uri", `"docs://file:///a"`)
			wantEqual(t, "the dropped URI has a subscriber", touch(other, "file:///dropped"), false)

			settle(c)
			before := len(c.Received("notifications/prompts/list_changed"))
			other.MustCall("docs__add", obj{"kind": "prompts", "name": upset.name})
			harness.Eventually(t, "the change notice", func() bool { return len(c.Received("notifications/prompts/list_changed")) > before })
			other.Close()
		}
		if c.Modern() {
			wantEqual(t, "acknowledgements", len(c.Received(acknowledged)), 3)
		}
	})
}

func TestEachListenGetsWhatItAskedForUnderItsOwnID(t *testing.T) {
	across(t, only(modern), harness.Eras, func(t *testing.T, r *rig) {
		r.docs(nil)
		c, deaf := r.connect(), r.connect()
		settle(c)
		tools, acknowledgement := listen(c, `{"toolsListChanged":true,"promptsListChanged":false}`)
		wantJSON(t, acknowledgement, "params.notifications.toolsListChanged", "true")
		one, acknowledgement := listen(c, `{"resourceSubscriptions":["docs://file:///a","nobody://file:///a"]}`)
		wantJSON(t, acknowledgement, "params.notifications", `{"resourceSubscriptions":["docs://file:///a"]}`)
		two, _ := listen(c, `{"resourceSubscriptions":["docs://file:///a"]}`)
		receivers := func(method string) []string {
			settle(c)
			return slices.Sorted(slices.Values(values(c.Received(method), "params."+metaPath(prefix+"subscriptionId"))))
		}

		c.MustCall("docs__add", `{"kind":"prompts","name":"new"}`)
		c.MustCall("docs__add", `{"name":"new"}`)
		wantEqual(t, "the listen of a tool change", c.Next("notifications/tools/list_changed").Meta(prefix+"subscriptionId").Raw, tools)
		touch(c, "file:///a")
		wantEqual(t, "updates", receivers(updated), []string{one, two})
		c.Cancel(one)
		touch(c, "file:///a")
		wantEqual(t, "updates after one listen ended", receivers(updated), []string{one, two, two})

		wantNever(t, c, "prompts/list_changed")
		settle(deaf)
		wantNever(t, deaf, "notifications/")
		wantEqual(t, "replies to an open listen", len(c.Replies(two)), 0)
	})
}

func TestListChangesReachEverySession(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		r.docs(nil)
		actor, watcher := r.connect(), r.connect()
		settle(actor)
		watcher.Listen()
		for kind, name := range map[string]string{"tools": "docs__new", "prompts": "docs__new", "resources": "[docs] new"} {
			wantJSON(t, watcher.Opening, "result.capabilities."+kind+".listChanged", "true")
			listed := func() bool {
				return slices.Contains(watcher.MustRequest(kind+"/list", nil).Strings("result."+kind+".#.name"), name)
			}
			for _, tool := range []string{"docs__add", "docs__remove"} {
				wantEqual(t, name+" is among the "+kind+" before "+tool, listed(), tool == "docs__remove")
				actor.MustCall(tool, obj{"kind": kind, "name": "new"})
				watcher.Next("notifications/" + kind + "/list_changed")
			}
			wantEqual(t, name+" is still among the "+kind, listed(), false)
		}
	})
}

func TestAnUpdateBelowASubscribedResourceIsDelivered(t *testing.T) {
	across(t, harness.Eras, only(legacy), func(t *testing.T, r *rig) {
		r.docs(nil)
		c := r.connect()
		subscribe(c, "docs://file:///folder")
		emit(c, updated, `{"uri":"file:///folder-of-another"}`)
		emit(c, updated, `{"uri":"file:///folder/a.txt"}`)
		settle(c)
		wantEqual(t, "updates", values(c.Received(updated), "params.uri"), []string{"docs://file:///folder/a.txt"})
	})
}

func TestARefusedSubscriptionIsNotConfirmed(t *testing.T) {
	across(t, harness.Eras, only(legacy), func(t *testing.T, r *rig) {
		r.docs(nil, "-refuse", "resources/subscribe")
		c := r.connect()
		settle(c)
		if c.Modern() {
			_, acknowledgement := listen(c, `{"resourceSubscriptions":["docs://file:///a"]}`)
			wantJSON(t, acknowledgement, "params.notifications.resourceSubscriptions.0", "")
		} else {
			wantContains(t, c.Request("resources/subscribe", `{"uri":"docs://file:///a"}`).Text(), "refused on request")
		}
	})
}

func TestASubscriptionStartsALazyServerAndFollowsItsReplacement(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		docs := r.docs(obj{"lazy": true})
		c := r.connect()
		subscribe(c, "docs://file:///a")
		wantEqual(t, "the server has a subscriber", touch(c, "file:///a"), true)
		c.Next(updated)

		r.Servers(obj{"docs": docs.Entry(obj{"lazy": true, "env": obj{"EDITION": "2"}})})
		harness.Eventually(t, "the replacement", func() bool { return c.Whoami("docs").Env["EDITION"] == "2" })
		harness.Eventually(t, "the subscription", func() bool { return touch(c, "file:///a") })
		c.Next(updated)
	})
}

func TestASubscriptionKeepsItsServerFromAnIdleStop(t *testing.T) {
	r := newRig(t, legacy, legacy)
	docs, clock := r.fake("docs"), r.fake("clock")
	r.Servers(obj{"docs": docs.Entry(obj{"idleStopMs": 100}), "clock": clock.Entry(obj{"idleStopMs": 400})})
	c := r.connect()
	subscribe(c, "docs://file:///a")
	pid := c.Whoami("docs").PID
	r.WaitGone(c.Whoami("clock").PID)
	wantEqual(t, "the process", c.Whoami("docs").PID, pid)
}
