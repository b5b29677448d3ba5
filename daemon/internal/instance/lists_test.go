package instance_test

import (
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const toolsChanged = jsonrpc.Raw(`{"method":"` + call.ToolsChanged + `"}`)

// answerList answers the last tools/list with one tool.
func (p *process) answerList(tool jsonrpc.Raw) {
	lists := p.got(call.ListTools)
	p.say(`{"id":` + lists[len(lists)-1].ID + `,"result":{"tools":[{"name":` + tool + `,"inputSchema":{}}]}}`)
}

func TestListThatKeepsChangingIsStaleSinceItsFirstChange(t *testing.T) {
	simulate(t, func(w *world) {
		inst := w.begin()
		p, first := w.last(), time.Now()
		p.silent = true
		p.say(toolsChanged)
		for n := range int64(20) {
			w.pass(second / 2)
			p.say(toolsChanged)
			p.answerList(`"` + jsonrpc.Int(n) + `"`)
		}
		w.pass(0)
		if since := inst.Offer().StaleSince[catalog.Tools]; !since.Equal(first) {
			t.Errorf("stale for %v of %v, so a session's list would still wait", time.Since(since), time.Since(first))
		}
	})
}

func TestServerThatAnnouncesAChangeWithEachListIsNotAskedWithoutPause(t *testing.T) {
	for name, before := range map[string]bool{"before its reply": true, "after its reply": false} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				inst := w.begin()
				p := w.last()
				p.silent = true
				p.say(toolsChanged)
				for answered := 1; answered < len(p.got(call.ListTools)); answered++ {
					if answered > 20 {
						t.Fatalf("asked %d times in no time", answered)
					}
					if before {
						p.say(toolsChanged)
					}
					p.answerList(`"query"`)
					if w.pass(0); !before {
						p.say(toolsChanged)
					}
				}
				if !inst.Offer().StaleSince[catalog.Tools].IsZero() {
					t.Error("a session's list would wait")
				}
				w.pass(2 * second)
				p.answerList(`"new"`)
				w.pass(0)
				if _, found := inst.Offer().Catalog.Lists[catalog.Tools].Find("new"); !found {
					t.Error("a real change was missed")
				}
			})
		})
	}
}
