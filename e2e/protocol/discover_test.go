package protocol

import (
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestAServersEraIsFoundAndRemembered(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]struct {
		flags  []string
		modern bool
	}{
		"refuses server/discover":  {flags: []string{"-on-discover", "error"}},
		"exits on server/discover": {flags: []string{"-on-discover", "exit"}},
		"ignores server/discover":  {flags: []string{"-on-discover", "silence"}},
		"speaks both eras":         {flags: []string{"-era", "both"}, modern: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := harness.New(t)
			docs := h.Fake("docs", server.flags...)
			// The start must fit in the promised 15 s, and the first attempt is no failure to count.
			h.Servers(obj{"docs": docs.Entry(obj{"startTimeoutMs": 15000, "maxRestarts": 0})})
			// Both daemons are started alike, since another PATH makes another catalog.
			h.MustCtl("start")
			wantEqual(t, "restarts", int(h.WaitState("docs", "ready").GetRestarts()), 0)
			settle(h.Connect(harness.Options{}))
			wantEqual(t, "it was initialized", len(docs.Received("initialize")) > 0, !server.modern)
			wantEqual(t, "processes", len(docs.Running()), 1)

			starts := len(docs.Starts())
			h.MustCtl("restart")
			settle(h.Connect(harness.Options{Version: modern}))
			wantEqual(t, "starts under the next daemon", len(docs.Starts())-starts, 1)
			if !server.modern {
				wantEqual(t, "requests of server/discover", len(docs.Received("server/discover")), 1)
			}
		})
	}
}

func TestARememberedEraGivesWayWhenTheServerChanges(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	docs := h.Fake("docs")
	script := h.Script("server", `exec "$@" -era "$(cat '`+h.Path("era")+`')"`)
	h.Write("era", "legacy")
	h.Servers(obj{"docs": obj{"command": script, "args": append([]string{docs.Path}, docs.Args...)}})
	c := h.Connect(harness.Options{})
	settle(c)
	for _, era := range []string{"modern", "legacy"} {
		h.Write("era", era)
		h.MustCtl("restart", "docs")
		wantEqual(t, "it is legacy", string(c.Whoami("docs").Initialize) != "null", era == "legacy")
	}
}

func TestAModernServerThatStartsSlowlyIsNotTakenForLegacy(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	docs, clock := h.Fake("docs", "-era", "modern", "-start-gate", "go"), h.Fake("clock", "-on-discover", "silence")
	h.Servers(obj{"docs": docs.Entry(), "clock": clock.Entry()})
	h.Daemon()
	h.WaitState("clock", "ready") // so the wait for the answer to server/discover has run out
	h.Release("go")
	h.WaitState("docs", "ready")
	wantEqual(t, "the call", h.Connect(harness.Options{}).MustCall("docs__echo", `{"text":"hi"}`), "hi")
}
