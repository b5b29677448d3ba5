//go:build linux

package service_test

import (
	"debug/elf"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestMakeInstallAndAnUpgrade(t *testing.T) {
	h := harness.New(t)
	u := user{h, t, h.Path("prefix/bin")}
	u.must("cp", "-R", release(t, "my prefix"), h.Path("prefix"))
	u.wantIn(h.Read("prefix/share/man/man1/mcpctl-service-install.1"), "Open sessions go on")
	u.wantIn(h.Read("prefix/share/bash-completion/completions/mcpctl"), "__start_mcpctl")
	session := u.shareAServer()

	u.must("sh", "-c", `install "$0"/* "$1"`, release(t, archive+"/bin"), u.bin)
	u.wantIn(u.run("mcpctl", "status").Output(), older, "mcpctl restart")
	u.must("mcpctl", "restart")
	session.MustCall("docs__echo", `{"text":"hi"}`)
	status := h.Status()
	if daemon, shim := status.GetDaemon().GetVersion(), status.GetSessions()[0].GetShimVersion(); daemon != newer || shim != older {
		t.Errorf("daemon %s, shim %s", daemon, shim)
	}

	// The shims' own file is gone now, and they must still find the daemon beside it.
	pid := h.DaemonPID()
	h.Kill(pid)
	h.WaitStatus("another daemon", func(s harness.Status) bool { return len(s.GetSessions()) > 0 })
	session.MustCall("docs__echo", `{"text":"hi"}`)
}

func TestDeb(t *testing.T) {
	h := harness.New(t)
	u := user{h, t, h.Path("root/usr/bin")}
	u.must(harness.Need(t, "dpkg-deb"), "--extract", release(t, "dist/mcpmux_"+newer+"_"+runtime.GOARCH+".deb"), h.Path("root"))
	u.shareAServer()
	u.wantIn(u.must("gzip", "-dc", h.Path("root/usr/share/man/man1/mcpmuxd.1.gz")), "MCPMUXD")
	u.wantIn(h.Read("root/usr/share/zsh/vendor-completions/_mcpctl"), "#compdef mcpctl")

	unit := h.Read("root/usr/lib/systemd/user/mcpmuxd.service")
	u.wantIn(unit, `ExecStart="/usr/bin/mcpmuxd"`)
	h.Env = append(h.Env, "XDG_RUNTIME_DIR="+h.Mkdir("run"))
	u.verify(h.Write("mcpmuxd.service", strings.ReplaceAll(unit, "/usr/bin", u.bin)))
}

func (u user) verify(unit string) {
	u.t.Helper()
	u.must(harness.Need(u.t, "systemd-analyze"), "--user", "--recursive-errors=no", "verify", unit)
}

func TestReleaseFiles(t *testing.T) {
	h := harness.New(t)
	u := user{Home: h, t: t}
	h.Work = release(t, "dist")
	u.wantIn(u.must("sha256sum", "--check", "checksums.txt"), ".tar.gz: OK", ".deb: OK", ".rpm: OK", ".tgz: OK")
	sum, _, _ := strings.Cut(u.must("sha256sum", archive+".tar.gz"), " ")
	u.wantIn(h.Read(filepath.Join(h.Work, "mcpmux.rb")), archive+".tar.gz\"\n      sha256 \""+sum)
	for _, program := range []string{"mcpmuxd", "mcpmux", "mcpctl"} {
		path := release(t, archive+"/bin/"+program)
		u.wantIn(u.must(path, "--version"), newer)
		binary, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if binary.Section(".interp") != nil {
			t.Errorf("%s is not static", program)
		}
		_ = binary.Close()
	}
}

func TestWithoutAServiceManager(t *testing.T) {
	h := harness.New(t)
	u := user{h, t, release(t, "my prefix/bin")}
	h.Script("tools/systemctl", "echo Failed to connect to bus >&2; exit 1")
	h.Env = append(h.Env, "PATH="+h.Path("tools")+":/usr/bin:/bin")
	unit := filepath.Join(h.Dir, ".config/systemd/user/mcpmuxd.service")
	result := u.run("mcpctl", "service", "install")
	u.wantIn(result.Output(), "no service manager", "Failed to connect to bus", "the first client starts the daemon")
	if result.Code != 1 || h.Read(unit) != "" {
		t.Errorf("exit status %d; unit: %q", result.Code, h.Read(unit))
	}

	// A home that a container shares with its host has the unit, and no manager.
	h.Write(unit, "[Service]\n")
	u.must("mcpctl", "start")
	if origin := h.Status().GetDaemon().GetOrigin(); origin != "detached" {
		t.Errorf("origin %s", origin)
	}
	if u.must("mcpctl", "service", "uninstall"); h.Read(unit) != "" {
		t.Error("the unit is left")
	}

	h.Env = append(h.Env, "MCPMUX_HOME="+h.Mkdir("separate"))
	u.wantIn(u.run("mcpctl", "service", "install").Stderr, "MCPMUX_HOME")
}

func TestTheDaemonsCommandLine(t *testing.T) {
	h := harness.New(t)
	u := user{Home: h, t: t}
	daemon := release(t, "my prefix/bin/mcpmuxd")
	u.wantIn(u.must(daemon, "--help"), "--origin")
	for mistake, want := range map[string]string{"--origin=cron": "want foreground", "status": "mcpctl", "--daemonize": "--help"} {
		if result := u.run(daemon, mistake); result.Code != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: exit status %d: %s", mistake, result.Code, result.Stderr)
		}
	}
}
