//go:build unix

package control

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestSavingTheConfigAppliesIt(t *testing.T) {
	t.Parallel()
	inPlace := func(_ *harness.Home, file, text string) error { return os.WriteFile(file, []byte(text), 0o600) }
	for name, save := range map[string]func(h *harness.Home, file, text string) error{
		"in place":  inPlace,
		"by rename": func(h *harness.Home, file, text string) error { h.Write(file, text); return nil },
		"after moving the old file away": func(h *harness.Home, file, text string) error {
			_ = os.Rename(file, file+"~") // There is none at first.
			return inPlace(h, file, text)
		},
		"behind a symlink": func(h *harness.Home, file, text string) error {
			if err := os.Symlink(h.Write("dotfiles/mcpmux.json", text), file); !errors.Is(err, os.ErrExist) {
				return err
			}
			return nil
		},
		"by pointing a symlink elsewhere": func(h *harness.Home, file, text string) error {
			return errors.Join(os.Symlink(h.Write(fmt.Sprintf("store/%d/config.json", len(text)), text), file+".new"), os.Rename(file+".new", file))
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.NewParallel(t)
			h.Mkdir(filepath.Dir(h.Layout.ConfigFile))
			entries := obj{}
			add := func(name string) *harness.Fake {
				fake := h.Fake(name, "-tools", "whoami")
				entries[name] = fake.Entry()
				if err := save(h, h.Layout.ConfigFile, harness.JSON(obj{"servers": entries})); err != nil {
					t.Fatal(err)
				}
				return fake
			}
			add("first")
			c := h.Connect(options{})
			harness.Offers(t, c, "first__whoami")
			pid := c.Whoami("first").PID
			// The second save shows that the watch survived the first. No request prompts the daemon to look.
			for _, name := range []string{"second", "third"} {
				add(name).Wait("fake/start", 1)
				c.Next(harness.ToolsChanged)
				c.WaitTool(name + "__whoami")
			}
			harness.Equal(t, "the untouched server's instance", c.Whoami("first").PID, pid)
		})
	}
}

func TestSIGHUPAndMcpctlReloadApplyWhatNoWatchSees(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil, "-tools", "whoami")
	// A write through a hard link in another folder raises no event in the config's own.
	link := filepath.Join(h.Mkdir("elsewhere"), "link.json")
	if err := os.Link(h.Layout.ConfigFile, link); err != nil {
		t.Fatal(err)
	}
	daemon := h.Daemon()
	c := h.Connect(options{})
	for name, reload := range map[string]func(){"hup": func() { daemon.Signal(syscall.SIGHUP) }, "command": func() { h.MustCtl("reload") }} {
		fake := h.Fake(name, "-tools", "whoami")
		if err := os.WriteFile(link, []byte(harness.JSON(obj{"servers": obj{name: fake.Entry()}})), 0o600); err != nil {
			t.Fatal(err)
		}
		reload()
		fake.Wait("notifications/initialized", 1)
		c.WaitTool(name + "__whoami")
		harness.Offers(t, c, name+"__whoami")
	}
	harness.Equal(t, "the daemon", h.DaemonPID(), daemon.PID())
}

func TestOnlyAChangedIdentityReplacesAProcess(t *testing.T) {
	h := harness.NewParallel(t)
	tuned, changed, private, removed := h.Fake("tuned"), h.Fake("changed"), h.Fake("private"), h.Fake("removed")
	perSession, newEnv := obj{"mode": "per-session"}, obj{"env": obj{"V": "2"}}
	h.Servers(obj{"tuned": tuned.Entry(), "changed": changed.Entry(), "private": private.Entry(perSession), "removed": removed.Entry(perSession)})
	c := h.Connect(options{})
	before := map[string]int{}
	for _, name := range []string{"tuned", "changed", "private", "removed"} {
		before[name] = c.Whoami(name).PID
	}
	held := harness.Hold(c, changed, "changed", "finish")

	h.Servers(obj{"tuned": tuned.Entry(obj{"maxRequestBytes": 2000}), "changed": changed.Entry(newEnv), "private": private.Entry(perSession, newEnv)})
	h.WaitGone(before["removed"])
	arriving := c.StartCall("changed__whoami", nil)
	harness.Equal(t, "the tuned server's instance", c.Whoami("tuned").PID, before["tuned"])
	harness.Fails(t, c.Call("tuned__echo", obj{"text": fmt.Sprintf("%3000s", "")}), "maxRequestBytes")
	harness.Equal(t, "the per-session instance", c.Whoami("private").PID, before["private"])
	harness.Equal(t, "starts while the old process drains", len(changed.Starts()), 1)

	h.Release("finish")
	harness.Equal(t, "the running call", c.Reply(held).Text(), "released")
	harness.Contains(t, "the call that arrived meanwhile", c.Reply(arriving).Text(), `"V":"2"`)
	harness.Equal(t, "whether the old process lives", h.Alive(before["changed"]), false)
	harness.Equal(t, "a new session's per-session instance", h.Connect(options{}).Whoami("private").Env["V"], "2")
}

func TestAFileThatDoesNotParseLeavesTheLastGoodOneInForce(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil)
	c := h.Connect(options{})
	pid := c.Whoami("a").PID
	h.Config("{\n\"servers\": {\n\"a\": oops")
	reload := h.Ctl("reload")
	harness.Differ(t, "the exit status of reload", reload.Code, 0)
	harness.Contains(t, "its output", reload.Output(), "config.json:3")
	harness.Contains(t, "status", h.Ctl("status").Output(), "config.json:3")
	harness.Equal(t, "the open session's instance", c.Whoami("a").PID, pid)
	harness.Equal(t, "a new session's instance", h.Connect(options{}).Whoami("a").PID, pid)

	h.Servers(obj{"a": fake.Entry()})
	h.WaitStatus("the problem to clear", func(s harness.Status) bool { return len(s.GetProblems()) == 0 })
	harness.Equal(t, "the instance afterwards", c.Whoami("a").PID, pid)
}

func TestProjectFilesAndEnvFilesAreWatchedToo(t *testing.T) {
	h := harness.NewParallel(t)
	fake := h.Fake("a")
	h.Write("conf/vars.env", "V=1\n")
	file := h.Write("conf/given.json", obj{"servers": obj{"a": fake.Entry(obj{"envFile": "vars.env"})}})
	c := h.Connect(options{Args: []string{"--config", file}})
	first := c.Whoami("a").PID
	h.Write("conf/vars.env", "V=2\n")
	h.WaitGone(first)
	second := c.Whoami("a")
	harness.Equal(t, "the variable", second.Env["V"], "2")
	h.Write(file, obj{"servers": obj{"a": fake.Entry(obj{"disabled": true})}})
	h.WaitGone(second.PID)
	harness.Offers(t, c)
}

func TestAPerSessionInstanceTakesUpAChangedEntryOnceItsProcessEnds(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*harness.Home, *harness.Client){
		"by a restart": func(h *harness.Home, _ *harness.Client) { h.MustCtl("restart", "a") },
		"by a stop":    func(h *harness.Home, _ *harness.Client) { h.MustCtl("stop", "a"); h.MustCtl("start", "a") },
		"by a crash":   func(_ *harness.Home, c *harness.Client) { c.Call("a__crash", nil) },
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.NewParallel(t)
			perSession := obj{"mode": "per-session", "restartBackoffMs": 30000}
			fake := harness.OneServer(h, perSession)
			c := h.Connect(options{})
			pid := c.Whoami("a").PID
			h.Servers(obj{"a": fake.Entry(perSession, obj{"env": obj{"V": "2"}})})
			h.MustCtl("reload")
			harness.Equal(t, "the running instance", c.Whoami("a").PID, pid)
			if end(h, c); name != "by a crash" {
				harness.Fails(t, c.Call("a__echo", nil), "state is gone")
			}
			harness.Equal(t, "the variable", c.Whoami("a").Env["V"], "2")
		})
	}
}

func TestAServerThatIsNoLongerSharedDoesNotOutliveItsSessions(t *testing.T) {
	h := harness.NewParallel(t)
	fake := h.Fake("a")
	configure := func(keys obj) { h.Config(obj{"idleTimeoutMs": 50, "servers": obj{"a": fake.Entry(keys)}}) }
	configure(obj{"inheritEnv": true})
	h.Daemon()
	c := h.Connect(options{})
	pid := c.Whoami("a").PID
	c.Close()
	harness.WaitSessions(h, 0)
	configure(obj{"mode": "per-project"})
	h.WaitGone(pid)
	h.WaitStatus("no instance", func(s harness.Status) bool { return s.Server("a").GetInstanceId() == "" })
}
