//go:build unix

package settings

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/privacy"
)

const patience = 20 * time.Second

// await does as the daemon does, planning again on each signal, until the server runs the command.
func (h *home) await(want string) {
	h.t.Helper()
	for {
		select {
		case <-h.Changed():
		case <-time.After(patience):
			h.t.Fatalf("no change to %q was announced", want)
		}
		p := h.plan()
		h.Watch(p.Watch)
		if entryRunning(p) == want {
			return
		}
	}
}

func TestWatchingSurvivesEveryWayOfSaving(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.Watch(h.plan().Watch)

	h.write("mux/config.json", running("new folder"))
	h.await("new folder")
	for _, name := range []string{"rename", "second rename"} {
		h.write("mux/draft", running(name))
		h.check(os.Rename(h.at("mux/draft"), h.layout.ConfigFile))
		h.await(name)
	}
	h.check(os.RemoveAll(h.at("mux")))
	h.await("")
	h.write("mux/config.json", running("folder again"))
	h.await("folder again")

	h.write("dotfiles/v1/c.json", running("linked"))
	h.link("v1", "dotfiles/current")
	h.link("../dotfiles/current/c.json", "mux/config.json")
	h.await("linked")
	h.write("dotfiles/v1/c.json", running("behind the link"))
	h.await("behind the link")
	h.write("dotfiles/v2/c.json", running("other folder"))
	h.link("v2", "dotfiles/current")
	h.await("other folder")
	h.check(os.Rename(h.at("dotfiles/v2"), h.at("dotfiles/old")))
	h.write("dotfiles/v2/c.json", running("swapped folder"))
	h.await("swapped folder")
	h.write("dotfiles/v2/c.json", running("in place"))
	h.await("in place")
}

func TestProjectFilesApprovalsAndTheirFilesAreWatched(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.Watch(h.plan().Watch)
	h.write("p/.mcp-mux.json", `{"servers":{"a":{"command":"${A}${file:deep/er/b}","envFile":".env"}}}`)
	h.write("p/.env", "A=1")
	h.await("withheld")
	h.approve()
	h.await("withheld")
	h.write("p/deep/er/b", "2")
	h.await("12")
	h.write("p/.env", "A=3")
	h.await("withheld")
	h.approve()
	h.await("32")
	h.write("p/deep/er/b", "4")
	h.await("34")
}

func TestASaveBetweenPlanAndWatchIsNotLost(t *testing.T) {
	h := newHome(t)
	p := h.plan()
	h.write("mux/config.json", running("x"))
	h.Watch(p.Watch)
	h.await("x")
}

func TestOtherFilesInTheStateFolderAreOfNoConcern(t *testing.T) {
	h := newHome(t)
	h.write("mux/config.json", running("x"))
	h.link("loop", "p/loop")
	h.Watch(append(h.plan().Watch, h.at("p/loop")))
	for name, want := range map[string]bool{
		"mux/config.json": true, "mux/approvals.json": true, "p/loop": true,
		"mux/logs": false, "mux/approvals.lock": false, "mux/.config.json.1.tmp": false, "mux": false, "p/main.go": false,
	} {
		if got := h.watcher.concerns(fsnotify.Event{Name: h.at(name), Op: fsnotify.Write}); got != want {
			t.Errorf("a write to %s: got %v", name, got)
		}
	}
	h.Watch(nil)
	if left := h.watcher.events.WatchList(); len(left) > 0 {
		t.Errorf("still watching %v", left)
	}
}

func TestTheHomeFolderIsNeverWatchedOnMacOS(t *testing.T) {
	h := newHome(t)
	if privacy.ClosedFolder("linux", h.dir) != "" {
		t.Error("the home folder is closed on Linux")
	}
	h.watcher.closed = privacy.ClosedFolder("darwin", h.dir)
	h.write(".env", "A=1")
	h.write("dotfiles/config.json", `{"servers":{"a":{"command":"${A}","envFile":"~/.env"}}}`)
	h.link("dotfiles", "mux")
	h.Watch(append(h.plan().Watch, h.Plan(plan.Session{Dir: h.dir}).Watch...))
	for _, value := range []string{"2", "3"} {
		if watched := h.watcher.events.WatchList(); slices.Contains(watched, h.dir) {
			t.Fatalf("watching %v", watched)
		}
		h.write("draft", "A="+value)
		h.check(os.Rename(h.at("draft"), h.at(".env")))
		h.await(value)
	}
}
