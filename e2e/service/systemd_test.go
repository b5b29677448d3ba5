//go:build linux

package service_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

const userManager = "/lib/systemd/systemd"

// underSystemd runs body as an ordinary user with a systemd --user of their own.
// To get there, the test starts itself again inside as-logged-in-user.
func underSystemd(t *testing.T, folder string, body func(user)) {
	t.Helper()
	if os.Getenv(releaseVariable) == "" {
		t.Parallel()
		rerunAsUser(t)
		return
	}
	h := harness.New(t)
	h.SetHome(h.Path("home 100%h $HOME"))
	u := user{h, t, h.Path(folder)}
	u.must("cp", "-R", release(t, "my prefix/bin"), u.bin)
	u.must("cp", release(t, t.Name()+"/fake"), h.Mkdir("tools 5%t $PATH"))
	h.Env = append(h.Env, "XDG_RUNTIME_DIR=/run/user/"+strconv.Itoa(os.Getuid()))
	h.Start(h.Command(userManager, "--user"))
	harness.Eventually(t, "systemd", func() bool {
		state := strings.TrimSpace(u.run("systemctl", "--user", "is-system-running").Stdout)
		return state == "running" || state == "degraded"
	})
	h.Env = append(h.Env, "PATH="+h.Path("tools 5%t $PATH")+":/usr/bin:/bin")
	body(u)
}

func rerunAsUser(t *testing.T) {
	t.Helper()
	harness.Need(t, userManager)
	if os.Geteuid() != 0 {
		harness.Missing(t, "a private systemd needs root")
	}
	// The user may not be allowed into the checkout.
	dir := release(t, t.Name())
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-ec",
		`install -D "$1" "$0/test"; install "$2" "$0/fake"; cd "$0"; exec "$3" ./test -test.v -test.timeout=5m -test.run "^$4\$"`,
		dir, self, harness.Build(t, "e2e/servers/fake"), harness.Repo("e2e/service/as-logged-in-user"), t.Name())
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "CI=true", releaseVariable + "=" + releaseDir}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, out)
	}
}

func (u user) unit(property string) string {
	u.t.Helper()
	return strings.TrimSpace(u.must("systemctl", "--user", "show", "--value", "--property="+property, "mcpmuxd"))
}

func (u user) unitFile() string { return filepath.Join(u.Dir, ".config/systemd/user/mcpmuxd.service") }

// waitService waits for a new daemon with its sessions, on which mcpctl and systemd agree.
func (u user) waitService(previous, sessions int) (pid int) {
	u.t.Helper()
	return int(u.WaitStatus("a new daemon under systemd", func(s harness.Status) bool {
		pid := int(s.GetDaemon().GetPid())
		return pid != previous && s.GetDaemon().GetOrigin() == "service" && len(s.GetSessions()) >= sessions &&
			u.unit("MainPID") == strconv.Itoa(pid) && u.unit("ActiveState") == "active"
	}).GetDaemon().GetPid())
}

func (u user) waitStopped() {
	u.t.Helper()
	harness.Eventually(u.t, "a clean stop", func() bool { return u.unit("ActiveState") == "inactive" })
	if code := u.run("mcpctl", "service", "status").Code; code != 3 || u.DaemonPID() != 0 {
		u.t.Errorf("after the stop: exit status %d, daemon %d", code, u.DaemonPID())
	}
}

// onPath is found through the PATH that the installation recorded, and for a session through the login shell's.
var onPath = harness.Obj{"command": "fake"}

func TestServiceLifecycle(t *testing.T) {
	underSystemd(t, "bin 50%n", func(u user) {
		u.Servers(harness.Obj{"docs": onPath})
		u.Write(u.unitFile(), "[Service]\nExecStart=/gone/mcpmuxd\n")
		u.wantIn(u.must("mcpctl", "service", "install"), "starts at login", "enable-linger")
		pid := u.waitService(0, 0)
		u.verify(u.unitFile())
		u.wantIn(u.must("mcpctl", "service", "status"), "active, enabled")
		u.wantIn(u.unit("WantedBy"), "default.target")
		harness.Eventually(u.t, "a status line", func() bool { return u.unit("StatusText") != "" })
		u.WaitState("docs", "ready")
		u.Write(u.Dir+"/.profile", "PATH='"+u.Path("tools 5%t $PATH")+"':$PATH\n")
		u.must("mcpctl", "restart")
		pid = u.waitService(pid, 0)
		harness.Eventually(u.t, "the profile's PATH", func() bool { return strings.Contains(u.Read(u.Layout.State("login-path.json")), "tools 5") })
		session := u.connect()
		server := session.Whoami("docs").PID
		own := u.Stdio(u.Command(filepath.Join(u.bin, "mcpmux"), "--", "fake"), harness.Options{})
		own.Handshake()
		tally := func() string {
			own.Tools()
			return own.MustCall("echo", `{"tally":true}`)
		}
		tally()

		u.Servers(harness.Obj{"docs": onPath, "more": onPath})
		u.must("systemctl", "--user", "reload", "mcpmuxd")
		session.WaitTool("more__echo")
		u.Config(`{"servers": {`)
		if u.run("systemctl", "--user", "reload", "mcpmuxd").Code == 0 || session.Whoami("docs").PID != server {
			u.t.Error("reloading a broken config succeeded, or replaced a server")
		}
		u.Servers(harness.Obj{"docs": onPath})

		for n, replace := range []func(){
			func() { u.Kill(pid) },
			func() { u.must("mcpctl", "restart") },
			func() { u.must("systemctl", "--user", "restart", "mcpmuxd") },
			func() { u.must("mcpctl", "service", "install") },
		} {
			replace()
			pid = u.waitService(pid, 0)
			next := session.Whoami("docs").PID
			if u.Alive(server) || u.DaemonPID() != pid {
				u.t.Errorf("server %d is alive: %v; daemon %d, want %d", server, u.Alive(server), u.DaemonPID(), pid)
			}
			server = next
			u.wantIn(tally(), "#"+strconv.Itoa(n+2))
		}
		own.Close()
		session.Close()

		u.must("mcpctl", "stop")
		u.waitStopped()
		session = u.connect() // Without XDG_RUNTIME_DIR.
		pid = u.waitService(pid, 1)
		u.must("systemctl", "--user", "stop", "mcpmuxd")
		u.waitStopped()
		u.must("mcpctl", "start")
		u.waitService(pid, 0)

		u.must("mcpctl", "service", "uninstall")
		u.waitStopped()
		if u.Read(u.unitFile()) != "" || u.unit("LoadState") != "not-found" || u.Read(u.Layout.ConfigFile) == "" {
			u.t.Error("the unit is left, or the config is gone")
		}
		u.wantIn(u.must("mcpctl", "service", "uninstall"), "not installed")
		session.Tools()
		if origin := u.Status().GetDaemon().GetOrigin(); origin != "on-demand" {
			u.t.Errorf("without the service, the daemon's origin is %s", origin)
		}
	})
}

func TestServiceTakesOverOpenSessions(t *testing.T) {
	underSystemd(t, `it's "${HOME}" \ {{100%}}`, func(u user) {
		u.Servers(harness.Obj{"docs": harness.Obj{"command": u.Path("tools 5%t $PATH/fake")}})
		session := u.connect()
		first := u.DaemonPID()
		session.Whoami("docs")
		call := session.StartCall("docs__sleep", `{"ms":1500}`)
		u.WaitStatus("the call", func(s harness.Status) bool { return s.Server("docs").GetCallsInFlight() == 1 })

		u.must("mcpctl", "service", "install")
		u.wantIn(session.Reply(call).Text(), "slept")
		session.Whoami("docs")
		u.waitService(first, 1)
		u.must("systemctl", "--user", "reload", "mcpmuxd")
	})
}

func TestWatchdogReplacesAHungDaemon(t *testing.T) {
	underSystemd(t, "bin", func(u user) {
		u.Write(u.unitFile()+".d/quick.conf", "[Service]\nWatchdogSec=3\nWatchdogSignal=SIGKILL\n")
		u.must("mcpctl", "service", "install")
		pid := u.waitService(0, 0)
		fed := u.unit("WatchdogTimestampMonotonic")
		harness.Eventually(u.t, "a sign of life", func() bool { return u.unit("WatchdogTimestampMonotonic") != fed })
		if u.DaemonPID() != pid {
			u.t.Fatal("a healthy daemon was replaced")
		}
		u.Signal(pid, syscall.SIGSTOP)
		u.WaitGone(pid)
		u.waitService(pid, 0)
	})
}

func TestABrokenServiceLeavesNoClientWithoutTools(t *testing.T) {
	underSystemd(t, "bin", func(u user) {
		u.Write(u.unitFile(), "[Service]\nType=notify\nExecStart=/bin/false\n")
		u.must("systemctl", "--user", "daemon-reload")
		u.wantIn(strings.Join(u.connect().Tools(), " "), "gateway_status")
		u.wantIn(u.run("mcpctl", "service", "status").Stdout, "runs outside it")
	})
}
