package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/daemon/internal/transport/transporttest"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func hasEnded(w *world, p *transporttest.Process) bool {
	w.Pass(0)
	select {
	case <-p.Ended():
		return true
	default:
		return false
	}
}

// joinLater is for a session that is newer than all that runs.
func joinLater(w *world) *session {
	w.Pass(time.Millisecond)
	return join(w)
}

func wrapUnknown(w *world) {
	w.Launch.Wrapped, w.Launch.Mode, w.Launch.Policy.Sleeps = true, config.PerSession, true
}

func wrapStateless(w *world) {
	w.Launch.Wrapped, w.Launch.Known, w.Launch.Renews = true, true, true
	w.Launch.Policy.Lazy, w.Launch.Policy.Overlaps, w.Launch.Policy.RequestTimeout = true, true, 0
}

func TestAServerSleepsOnlyAfterAMinuteInWhichItWasSeenToDoNothing(t *testing.T) {
	simulate(t, func(w *world) {
		wrapUnknown(w)
		s := join(w)
		for range 10 {
			w.Set(func() { w.Activity.Wakeups++ })
			w.Pass(59 * second)
		}
		s.expect(instance.Ready, 1)
		w.Set(func() { w.Activity.Busy = "it holds a socket" })
		if w.Pass(time.Hour); s.snapshot.Awake != "it holds a socket" {
			t.Fatalf("it is %+v", s.snapshot.Status)
		}
		w.Set(func() { w.Activity.Busy = "" })
		w.Pass(10 * time.Minute)
		if s.waitsToList() || !s.has("query") {
			t.Error("its tools are not listed while it sleeps")
		}
		s.expect(server.Asleep, 1)

		s.call()
		w.Last().Finish(0)
		w.Pass(time.Hour)
		s.expect(instance.Ready, 2)
	})
}

func TestAllButAListOfToolsOrPromptsWakesIt(t *testing.T) {
	simulate(t, func(w *world) {
		wrapUnknown(w)
		w.Silent = true
		s := join(w)
		open := func() *transporttest.Process {
			p := w.Last()
			p.Wake()
			p.Answers(call.ListResources, `{"resources":[]}`)
			p.Answers(call.ListTemplates, `{"resourceTemplates":[]}`)
			p.Answer(call.Initialize, 0, `{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"resources":{},"logging":{}}}`)
			return p
		}
		open()
		for n, wake := range []func() (method string){
			func() string { s.binding.AwaitList(catalog.Resources, second, func() {}); return call.ListResources },
			func() string { s.binding.Notify("x/hello", jsonrpc.Object{}); return "x/hello" },
			func() string { s.binding.AdmitLogs("debug"); return call.SetLogLevel },
		} {
			w.Pass(5 * time.Minute)
			s.expect(server.Asleep, n+1)
			if method := wake(); len(open().Got(method)) != 1 {
				t.Fatalf("the new process was not sent %s", method)
			}
		}
	})
}

func TestAWrappedServerIsAskedForEachList(t *testing.T) {
	simulate(t, func(w *world) {
		wrapUnknown(w)
		s := join(w)
		s.waitsToList()
		w.Last().Answers(call.ListTools, listOf(`"new"`))
		if s.waitsToList(); !s.has("new") || len(w.Last().Got(call.ListTools)) != 2 {
			t.Errorf("it was asked %d times for two lists", len(w.Last().Got(call.ListTools)))
		}
	})
}

func TestAWrappedProcessEndsWithItsLastSession(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Wrapped = true
		first, last := join(w), join(w)
		first.leave()
		last.expect(instance.Ready, 1)
		if last.leave(); !hasEnded(w, w.Last()) {
			t.Error("it runs on")
		}
	})
}

func TestANewerSessionsFirstCallGetsANewProcessWhileTheOldOneFinishes(t *testing.T) {
	simulate(t, func(w *world) {
		wrapStateless(w)
		older := join(w)
		slow, old := older.call(), w.Last()
		newer := joinLater(w)
		newer.expect(instance.Ready, 2)
		first, next := newer.call(), older.call()
		if newer.expect(instance.Ready, 3); len(w.Last().Got(call.CallTool)) != 2 {
			t.Fatalf("the calls were sent at %v and %v", first.Sent, next.Sent)
		}
		w.Pass(time.Hour)
		old.Finish(0)
		if older.expectReply(slow, ""); !hasEnded(w, old) {
			t.Error("the old process runs on")
		}
		newer.call()
		newer.expect(instance.Ready, 3)
	})
}

func TestAStreamOfNewSessionsStarvesNoCall(t *testing.T) {
	simulate(t, func(w *world) {
		wrapStateless(w)
		older := join(w)
		w.Set(func() { w.Silent = true })
		c, starting := older.call(), w.Last()
		joinLater(w).call()
		starting.Wake()
		starting.Answer(call.Initialize, 0, `{"protocolVersion":"2025-11-25","capabilities":{}}`)
		starting.Finish(0)
		if older.expectReply(c, ""); len(starting.Got(call.CallTool)) != 1 || w.Last() == starting {
			t.Error("the newer session was served by the older process")
		}
	})
}

func TestAChangedProgramIsReplacedForANewSessionOnceItsCallsHaveEnded(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.RequestTimeout = 0
		older := join(w)
		joinLater(w).expect(instance.Ready, 1)
		slow, old := older.call(), w.Last()
		w.Set(func() { w.Launch.Stamps.Env = "rotated" })
		newer := joinLater(w)
		held := newer.call()
		if !newer.waitsToList() {
			t.Error("it would get the old process's list")
		}
		w.Pass(time.Hour)
		newer.expect(instance.Ready, 1)
		old.Finish(0)
		older.expectReply(slow, "")
		w.Last().Finish(0)
		newer.expectReply(held, "")
		joinLater(w).expect(instance.Ready, 2)
	})
}

func TestANewSessionJoinsNoStartThatMayHang(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Wrapped, w.Silent, w.Launch.Policy.StartTimeout = true, true, 0
		first := join(w)
		beside := joinLater(w)
		beside.expect(instance.Starting, 1)
		first.leave()
		beside.expect(instance.Starting, 2)
		w.Pass(5 * second)
		w.Set(func() { w.Silent = false })
		join(w).expect(instance.Ready, 3)
	})
}

func TestOnlyTheLatestProcessesAreKeptForSessionsThatHaveGone(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.IdleTimeout = time.Hour
		var processes []*transporttest.Process
		for n := range 10 {
			w.Set(func() { w.Launch.Identity = fmt.Sprint("project ", n) })
			joinLater(w).leave()
			processes = append(processes, w.Last())
		}
		for n, p := range processes {
			if hasEnded(w, p) != (n < 6) {
				t.Errorf("process %d has ended: %v", n, hasEnded(w, p))
			}
		}
	})
}

func TestAFailedListingFailsAllWhoWaitForItAtOnce(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.Lazy, w.Launch.Mode, w.Launch.Wrapped, w.Silent = true, config.PerSession, true, true
		sessions := []*session{join(w), join(w), join(w), join(w)}
		w.Last().Exit(1)
		sessions[3].expect(instance.Starting, 4)
	})
}

func TestASharedServerIsToldOfAppsOnlyIfAllItsClientsShowThem(t *testing.T) {
	withApps := &call.Client{Revision: client.Revision, Capabilities: `{"extensions":{"` + call.AppsExtension + `":{}}}`}
	toldOfApps := func(w *world) bool {
		return strings.Contains(string(w.Last().Got(call.Initialize)[0].Params.Get("capabilities")), call.AppsExtension)
	}
	simulate(t, func(w *world) {
		w.Launch.Wrapped = true
		if joinAs(w, withApps); !toldOfApps(w) {
			t.Error("a wrapped server is not told")
		}
		if join(w).expect(instance.Ready, 2); toldOfApps(w) {
			t.Error("it is told for a client without")
		}
	})
	simulate(t, func(w *world) {
		shows, plain := joinAs(w, withApps), join(w)
		if plain.expect(instance.Ready, 1); toldOfApps(w) {
			t.Error("a server of the config is told, though it has no App")
		}
		w.Last().Answers(call.ListTools, `{"tools":[{"name":"form","inputSchema":{},"_meta":{"ui":{"resourceUri":"ui://form"}}}]}`)
		w.Last().Say(toolsChanged)
		if shows.expect(instance.Ready, 2); !toldOfApps(w) || shows.binding.Server == plain.binding.Server {
			t.Error("a server that has an App is not told, or of both clients")
		}
	})
}

func TestAServerThatIsKeptStaysKeptThroughItsReplacementAndThenEnds(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.Overlaps, w.Launch.Policy.IdleTimeout = true, time.Hour
		join(w).leave()
		w.Set(func() { w.Launch.Stamps.Code = "rebuilt" })
		s := joinLater(w)
		s.expect(instance.Ready, 2)
		w.Set(func() { w.Launch.Policy.MaxMemoryBytes, w.Memory = 100e6, 150e6 })
		w.Reload(func() {})
		s.call()
		w.Last().Finish(0)
		s.leave()
		if w.Pass(time.Minute); len(w.Starts) != 3 || hasEnded(w, w.Last()) {
			t.Fatalf("it has started at %v, or is not kept", w.Starts)
		}
		if w.Pass(time.Hour); !hasEnded(w, w.Last()) {
			t.Error("it runs on")
		}
	})
}

func TestAServerOfTheConfigThatReadsItsClientIsOpenedAsThatWouldOpenIt(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.ReadsClient = true
		named := &call.Client{Revision: "2025-06-18", Capabilities: `{"elicitation":{}}`, Info: `{"name":"editor","version":"1"}`}
		joinAs(w, named)
		joinAs(w, named).expect(instance.Ready, 1)
		told := w.Last().Got(call.Initialize)[0].Params
		if len(w.Last().Got(call.Discover)) > 0 || told.Get("clientInfo") != named.Info || told.Get("protocolVersion").Text() != named.Revision {
			t.Errorf("it was told %s", told.Raw())
		}
	})
}
