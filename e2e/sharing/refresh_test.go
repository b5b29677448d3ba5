//go:build unix

package sharing

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestANewDaemonRefreshesStoredListsOneAtATimeAndBehindRealCalls(t *testing.T) {
	h := harness.NewParallel(t)
	entries, fakes := obj{}, map[string]*harness.Fake{}
	for _, name := range []string{"a", "b", "called"} {
		fakes[name] = h.Fake(name, "-tools", "whoami", "-start-gate", name)
		entries[name] = fakes[name].Entry(obj{"lazy": true})
		h.Release(name)
	}
	h.Servers(entries)
	warmUp(t, h, "whoami")
	for name := range fakes {
		closeGate(t, h, name)
	}
	refreshes := func() int { return len(fakes["a"].Starts()) + len(fakes["b"].Starts()) - 2 }

	c := h.Connect(options{})
	call := c.StartCall("called__whoami", nil)
	harness.Offers(t, c, "a__whoami", "b__whoami", "called__whoami")
	fakes["called"].Wait("fake/start", 2)
	harness.Equal(t, "refreshes while a call waits for its server", refreshes(), 0)
	h.Release("called")
	c.Reply(call)
	harness.Eventually(t, "the first refresh", func() bool { return refreshes() > 0 })
	c.Whoami("called")
	harness.Equal(t, "refreshes at once", refreshes(), 1)
	h.Release("a")
	h.Release("b")
	harness.Eventually(t, "both to be refreshed, and to stop", func() bool {
		return refreshes() == 2 && len(fakes["a"].Running())+len(fakes["b"].Running()) == 0
	})
}

func TestStoredListsDoNotGrowWithEveryFolderEverSeen(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, obj{"mode": "per-session"}, "-tools", "whoami")
	for n := range 20 {
		c := h.Connect(options{Dir: h.Project(fmt.Sprint("tree", n))})
		c.WaitTool("a__whoami")
		c.Close()
	}
	h.MustCtl("stop")
	files, _ := filepath.Glob(h.Layout.State("catalogs", "*"))
	harness.Equal(t, "stored catalogs", len(files), 16)
}
