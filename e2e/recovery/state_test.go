//go:build unix

package recovery

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestANewDaemonWaitsForOneWhoseStateFolderIsGone(t *testing.T) {
	for name, remove := range map[string]func(dir string) error{
		"deleted":             os.RemoveAll,
		"its parent is moved": func(dir string) error { return os.Rename(filepath.Dir(dir), filepath.Dir(dir)+".old") },
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.NewParallel(t)
			fake := harness.OneServer(h, nil)
			busy := h.Connect(options{})
			busy.Whoami("a")
			harness.WaitCatalog(t, h, "whoami")
			old, held := h.DaemonPID(), harness.Hold(busy, fake, "a", "go")
			if err := remove(h.Layout.StateDir); err != nil {
				t.Fatal(err)
			}
			arriving := h.Shim(options{Version: harness.Modern})
			harness.Eventually(t, "the new daemon to take its lock", func() bool {
				_, err := os.Stat(h.Layout.State("mcpmuxd.lock"))
				return err == nil
			})
			// Long enough for a daemon that does not wait to start its server.
			time.Sleep(300 * time.Millisecond)
			harness.Equal(t, "copies of the server while the call runs", len(fake.Starts()), 1)
			h.Release("go")
			harness.Contains(t, "the running call", busy.Reply(held).Raw, "released")
			harness.Equal(t, "the server", busy.Whoami("a").PID, arriving.Whoami("a").PID)
			harness.Equal(t, "copies of the server", len(fake.Running()), 1)
			harness.Differ(t, "the daemon", h.DaemonPID(), old)
		})
	}
}

func TestDeletedLogsComeBack(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil)
	c := h.Connect(options{})
	c.MustCall("a__stderr", obj{"text": "before"})
	harness.WaitLog(t, h, "a", "before")
	if err := os.RemoveAll(h.Layout.State("logs")); err != nil {
		t.Fatal(err)
	}
	c.MustCall("a__stderr", obj{"text": "after"})
	harness.WaitLog(t, h, "a", "after")
	h.MustCtl("reload")
	harness.Contains(t, "the daemon's log", h.MustCtl("logs"), "reload")
	if info, err := os.Stat(h.Layout.State("logs")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v: %v", info, err)
	}
}
