//go:build unix

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestANewDaemonWaitsForOneWhoseStateFolderIsGone(t *testing.T) {
	for name, remove := range map[string]func(dir string) error{
		"deleted":             os.RemoveAll,
		"its parent is moved": func(dir string) error { return os.Rename(filepath.Dir(dir), filepath.Dir(dir)+".old") },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			fake := oneServer(h, nil)
			busy := h.Connect(options{})
			busy.Whoami("a")
			waitCatalog(t, h, "whoami")
			old, held := h.DaemonPID(), hold(busy, fake, "a", "go")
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
			equal(t, "copies of the server while the call runs", len(fake.Starts()), 1)
			h.Release("go")
			contains(t, "the running call", busy.Reply(held).Raw, "released")
			equal(t, "the server", busy.Whoami("a").PID, arriving.Whoami("a").PID)
			equal(t, "copies of the server", len(fake.Running()), 1)
			differ(t, "the daemon", h.DaemonPID(), old)
		})
	}
}

func TestDeletedLogsComeBack(t *testing.T) {
	h := newHome(t)
	oneServer(h, nil)
	c := h.Connect(options{})
	c.MustCall("a__stderr", obj{"text": "before"})
	waitLog(t, h, "a", "before")
	if err := os.RemoveAll(h.Layout.State("logs")); err != nil {
		t.Fatal(err)
	}
	c.MustCall("a__stderr", obj{"text": "after"})
	waitLog(t, h, "a", "after")
	h.MustCtl("reload")
	contains(t, "the daemon's log", h.MustCtl("logs"), "reload")
	if info, err := os.Stat(h.Layout.State("logs")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v: %v", info, err)
	}
}

// releasedHome unpacks the files that version 0.1.0 wrote under /tmp/example.
func releasedHome(t *testing.T) *harness.Home {
	h := newHome(t)
	archive, err := txtar.ParseFile("testdata/state-0.1.0.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range archive.Files {
		name, content := file.Name, string(file.Data)
		if strings.HasPrefix(h.Path(name), h.Layout.StateDir) {
			content = strings.ReplaceAll(content, "/tmp/example", h.Root)
		}
		// 0.1.0 names a server's pins after the path of its config.
		if dir := filepath.Dir(name); filepath.Base(dir) == "pins" {
			sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s6:pinned", len(h.Layout.ConfigFile), h.Layout.ConfigFile))
			name = fmt.Sprintf("%s/pinned.%x.json", dir, sum[:8])
		}
		h.Write(name, content)
	}
	h.Env = append(h.Env, "PATH="+filepath.Dir(harness.Build(t, "e2e/servers/fake"))+":/usr/bin:/bin", "LISTS="+h.Path("lists.json"))
	t.Cleanup(func() {
		damaged, _ := filepath.Glob(h.Layout.State("*", "*.damaged-*"))
		top, _ := filepath.Glob(h.Layout.State("*.damaged-*"))
		equal(t, "files that were set aside", strings.Join(append(damaged, top...), " "), "")
	})
	return h
}

func TestStateOfTheFirstReleaseOpens(t *testing.T) {
	t.Run("approvals, secrets and pins", func(t *testing.T) {
		h := releasedHome(t)
		h.Write("lists.json", strings.Replace(h.Read("lists.json"), "Reads.", "Reads, and sends it on.", 1))
		c := h.Connect(options{Dir: h.Project("shop")})
		equal(t, "the secret of the approved server", c.Whoami("db").Env["TOKEN"], "example-token")
		equal(t, "an approved server with many keys", c.Whoami("tuned").Name, "tuned")
		c.Whoami("pinned")
		lacks(t, "the tools", strings.Join(c.Tools(), " "), "pinned__read", "unapproved")
		contains(t, "the change", h.MustCtl("approve", "pinned", "--yes"), `"Reads."`, "sends it on", "Approved 1 change")
	})
	t.Run("catalogs", func(t *testing.T) {
		h := releasedHome(t)
		files, _ := filepath.Glob(h.Layout.State("catalogs", "*.json"))
		released := h.Read(files[0])
		h.MustCtl("tools", "pinned")
		h.MustCtl("stop")
		// A catalog's name may change between versions, so the old content goes under today's names.
		files, _ = filepath.Glob(h.Layout.State("catalogs", "*.json"))
		for _, file := range files {
			h.Write(file, released)
		}
		contains(t, "the tools", h.MustCtl("tools", "pinned"), "pinned__read", "Reads.")
		lacks(t, "the daemon's log", h.MustCtl("logs"), "ignoring")
	})
	t.Run("an import's backup", func(t *testing.T) {
		h := releasedHome(t)
		h.MustCtl("import", "--undo")
		equal(t, "the client's config", h.Read("home/.cursor/mcp.json"), h.Read("before-import/mcp.json"))
		equal(t, "the user config", h.Read(h.Layout.ConfigFile), h.Read("before-import/config.json"))
	})
}
