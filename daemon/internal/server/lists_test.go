package server_test

import (
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const toolsChanged = jsonrpc.Raw(`{"method":"` + call.ToolsChanged + `"}`)

func listOf(tool jsonrpc.Raw) jsonrpc.Raw {
	return `{"tools":[{"name":` + tool + `,"inputSchema":{}}]}`
}

func (s *session) has(tool string) bool {
	if s.snapshot.Catalog == nil {
		return false
	}
	_, found := s.snapshot.Catalog.Lists[catalog.Tools].Find(tool)
	return found
}

// waitsToList reports whether a list would have to wait now.
func (s *session) waitsToList() bool {
	done := make(chan struct{}, 1)
	s.binding.AwaitList(catalog.Tools, 10*second, func() { done <- struct{}{} })
	s.w.Pass(0)
	return len(done) == 0
}

func TestLazyServersWithOneCatalogStartOnceToList(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.Lazy, w.Launch.Mode, w.Silent = true, config.PerSession, true
		sessions := []*session{join(w), join(w), join(w)}
		if !sessions[2].waitsToList() {
			t.Error("a list does not wait for the first catalog")
		}
		w.Last().Wake()
		w.Last().Answer(call.Discover, 0, `{}`)
		w.Pass(time.Hour)
		for _, s := range append(sessions, join(w)) {
			if s.expect(instance.Idle, 1); !s.has("query") {
				t.Error("a session lacks the tool")
			}
		}
	})
}

func TestCallAdoptsTheProcessThatLists(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.Lazy, w.Silent = true, true
		s := join(w)
		c := s.call()
		w.Last().Wake()
		w.Last().Answer(call.Discover, 0, `{}`)
		w.Last().Finish(0)
		s.expectReply(c, "")
		w.Pass(time.Hour)
		s.expect(instance.Ready, 1)
	})
}

func TestNewSessionHasALazyServerThatHasFailedOnlyList(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.Lazy, w.Missing = true, true
		s := join(w)
		s.expect(instance.Failed, 1)
		w.Set(func() { w.Missing = false })
		if join(w).expect(instance.Idle, 2); !s.has("query") {
			t.Error("it lists nothing")
		}
	})
}

func TestAnotherBuildIsListedAgain(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.Lazy = true
		join(w).expect(instance.Idle, 1)
		w.Set(func() { w.Launch.Build, w.Silent = "rebuilt", true })
		s := join(w)
		if s.expect(instance.Starting, 2); s.has("query") || !s.waitsToList() {
			t.Error("a new session would get the old tools")
		}
	})
}

func TestACallToAnUnlistedToolLooksAgain(t *testing.T) {
	simulate(t, func(w *world) {
		w.Launch.Policy.Lazy = true
		s := join(w)
		unlisted := func(name jsonrpc.Raw) *call.Call {
			c := &call.Call{Method: call.CallTool, Params: jsonrpc.Object{}.With("name", name), Client: client, Unlisted: true}
			s.binding.Call(c)
			return c
		}
		s.expectReply(unlisted(`"db__new"`), `unknown tool "db__new"`)
		s.expect(instance.Idle, 2)
		s.command(instance.Start)
		w.Last().Answers(call.ListTools, listOf(`"new"`))
		unlisted(`"db__new"`)
		if got := w.Last().Got(call.CallTool); len(got) != 1 || got[0].Params.Get("name") != `"new"` {
			t.Errorf("the server got %v", got)
		}
	})
}

func TestAListThatKeepsChangingIsWaitedForOnlySinceItsFirstChange(t *testing.T) {
	simulate(t, func(w *world) {
		s := join(w)
		p := w.Last()
		p.Answers(call.ListTools, "")
		if p.Say(toolsChanged); !s.waitsToList() {
			t.Error("a list does not wait for the fetch")
		}
		for n := range int64(4) {
			w.Pass(second / 2)
			p.Say(toolsChanged)
			p.Answer(call.ListTools, -1, listOf(`"`+jsonrpc.Int(n)+`"`))
		}
		if s.waitsToList() {
			t.Error("a list would still wait")
		}
	})
}

func TestAServerThatChangesItsListWheneverItIsAskedIsAskedEverMoreRarely(t *testing.T) {
	for name, before := range map[string]bool{"notice before its reply": true, "notice after its reply": false} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				s := join(w)
				p := w.Last()
				p.Answers(call.ListTools, "")
				p.Say(toolsChanged)
				answered := 1
				for range 600 {
					for ; answered < len(p.Got(call.ListTools)) && answered < 100; answered++ {
						if before {
							p.Say(toolsChanged)
						}
						if p.Answer(call.ListTools, -1, listOf(`"`+jsonrpc.Int(int64(answered))+`"`)); !before {
							p.Say(toolsChanged)
						}
					}
					w.Pass(100 * time.Millisecond)
				}
				if answered > 20 || s.waitsToList() {
					t.Errorf("it was asked %d times in a minute, or a list would wait", answered)
				}
				s.call()
				p.Answers(call.ListTools, listOf(`"new"`))
				p.Say(toolsChanged)
				if w.Pass(second / 2); !s.has("new") {
					t.Error("a change that a call made is late")
				}
			})
		})
	}
}
