//go:build unix

package control

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestHelpVersionAndUnknownFlagsStartNothing(t *testing.T) {
	h := harness.NewParallel(t)
	for _, program := range []string{"mcpmuxd", "mcpmux", "mcpctl"} {
		help, version, unknown := h.Run(h.Command(program, "--help")), h.Run(h.Command(program, "--version")), h.Run(h.Command(program, "--no-such"))
		harness.Equal(t, program+" --help", help.Code, 0)
		harness.Contains(t, program+" --help", help.Stdout, program, "version")
		harness.Equal(t, program+" --version", version.Code, 0)
		if !regexp.MustCompile(`\d+\.\d+\.\d+`).MatchString(version.Stdout) {
			t.Errorf("%s --version: %q", program, version.Stdout)
		}
		harness.Differ(t, program+" --no-such", unknown.Code, 0)
		harness.Contains(t, program+" --no-such", unknown.Stderr, "no-such")
		harness.Equal(t, program+" --no-such on stdout", unknown.Stdout, "")
	}
	harness.Equal(t, "status of no daemon", h.Ctl("status").Code, 3)
	harness.Equal(t, "status --json of no daemon", h.Ctl("status", "--json").Code, 3)
	harness.Equal(t, "processes", len(h.Processes()), 0)
}

func TestDaemonServesHealthAndReflection(t *testing.T) {
	h := harness.NewParallel(t)
	h.Daemon()
	conn := h.GRPC()
	health, err := healthv1.NewHealthClient(conn).Check(t.Context(), &healthv1.HealthCheckRequest{})
	if err != nil || health.GetStatus() != healthv1.HealthCheckResponse_SERVING {
		t.Errorf("health: %v, %v", health, err)
	}
	stream, err := reflectionv1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	if err == nil {
		err = stream.Send(&reflectionv1.ServerReflectionRequest{MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{}})
	}
	if err != nil {
		t.Fatal(err)
	}
	services, err := stream.Recv()
	if err != nil {
		t.Fatal(err)
	}
	harness.Contains(t, "the services", services.String(), "mcpmux.v1.ControlService", "mcpmux.v1.SessionService", "grpc.health.v1.Health")
}

func TestForegroundDaemonStartsServersSideBySideAndStopsThemOnASignal(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			h := harness.NewParallel(t)
			a, b := h.Fake("a", "-start-gate", "go"), h.Fake("b", "-start-gate", "go", "-child")
			h.Servers(obj{"a": a.Entry(), "b": b.Entry()})
			daemon := h.Daemon()
			a.Wait("fake/start", 1)
			b.Wait("fake/child", 1)
			h.Release("go")
			h.WaitState("a", "ready")

			second := h.Run(h.Command("mcpmuxd"))
			harness.Differ(t, "a second daemon's exit status", second.Code, 0)
			harness.Contains(t, "a second daemon's complaint", second.Stderr, "running", "mcpctl")
			harness.Equal(t, "the daemon afterwards", h.DaemonPID(), daemon.PID())

			daemon.Signal(signal)
			harness.Equal(t, "the exit status", daemon.Wait(), 0)
			harness.Equal(t, "processes of the servers", len(a.Running())+len(b.Running()), 0)
			harness.Equal(t, "ends of input", len(a.Received("fake/eof")), 1)
		})
	}
}

func TestStatusShowsServersSessionsAndUptime(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil, "-tools", "whoami,echo,third")
	c := h.Connect(options{Name: "an-editor"})
	pid := c.Whoami("a").PID
	c.MustCall("a__echo", nil)

	status := gjson.Parse(h.MustCtl("status", "--json"))
	harness.Equal(t, "the daemon's pid", status.Get("daemon.pid").Raw, strconv.Itoa(h.DaemonPID()))
	harness.Equal(t, "the server", status.Get("servers.0.[name,state,mode,pid,tools,calls,restarts]").Raw, `["a","ready","shared",`+strconv.Itoa(pid)+`,3,2,0]`)
	harness.Equal(t, "the sessions", status.Get("sessions.#.pid").Raw, "["+strconv.Itoa(c.PID())+"]")

	table := strings.ToLower(h.MustCtl("status") + h.MustCtl("status", "a"))
	harness.Contains(t, "the table", table, "state", "mode", "pid", "tools", "calls", "restarts", "ready", "shared", strconv.Itoa(pid), "an-editor", "up")
	c.Close()
	harness.WaitSessions(h, 0)
	harness.Equal(t, "no sessions", gjson.Get(h.MustCtl("status", "--json"), "sessions").Raw, "[]")
}

func TestStartStopAndRestartOfTheDaemonAndOfOneServer(t *testing.T) {
	h := harness.NewParallel(t)
	a, b := h.Fake("a"), h.Fake("b")
	h.Servers(obj{"a": a.Entry(), "b": b.Entry()})
	h.MustCtl("stop")
	h.MustCtl("start")
	daemon := h.DaemonPID()
	h.MustCtl("start")
	harness.Equal(t, "the daemon after a second start", h.DaemonPID(), daemon)
	c := h.Connect(options{})
	first, other := c.Whoami("a").PID, c.Whoami("b").PID

	h.MustCtl("restart", "a")
	harness.Equal(t, "the state after a restart", h.Status().Server("a").GetState(), "ready")
	harness.Differ(t, "the pid after a restart", c.Whoami("a").PID, first)

	h.MustCtl("stop", "a")
	harness.Equal(t, "processes after a stop", len(a.Running()), 0)
	harness.Fails(t, c.Call("a__echo", nil), "mcpctl start a")
	h.Connect(options{}).Tools()
	harness.Equal(t, "the state after a stop", h.Status().Server("a").GetState(), "stopped")
	h.MustCtl("start", "a")
	c.Whoami("a")
	harness.Equal(t, "the other server", c.Whoami("b").PID, other)

	for _, verb := range []string{"start", "stop", "restart"} {
		result := h.Ctl(verb, "nobody")
		harness.Differ(t, verb+" of an unknown server", result.Code, 0)
		harness.Contains(t, verb+" of an unknown server", result.Stderr, "nobody")
	}
	h.MustCtl("stop")
	harness.Equal(t, "processes after the daemon's stop", len(a.Running())+len(b.Running()), 0)
	harness.Equal(t, "status", h.Ctl("status").Code, 3)
}

func TestStartGivesThisProjectAnInstanceAndRestartDoesNot(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, obj{"mode": "per-project"})
	h.Connect(options{Dir: h.Mkdir("elsewhere")}).Whoami("a")
	h.MustCtl("restart", "a")
	harness.Equal(t, "processes after a restart", len(fake.Running()), 1)
	h.MustCtl("start", "a")
	h.MustCtl("start", "a")
	harness.Equal(t, "processes after a start", len(fake.Running()), 2)
	h.Connect(options{}).Whoami("a")
	harness.Equal(t, "processes with a session here", len(fake.Running()), 2)
}

func TestCommandsWithConfigActOnThatFileAlone(t *testing.T) {
	h := harness.NewParallel(t)
	user, project := harness.OneServer(h, nil), h.Fake("project")
	h.Write("work/other.json", obj{"servers": obj{"a": project.Entry()}})
	h.MustCtl("start", "--config", "other.json")
	rows := h.CtlStatus("--config", "other.json").GetServers()
	if len(rows) != 1 || rows[0].GetState() != "ready" || rows[0].GetConfigFile() != h.Path("work/other.json") {
		t.Fatalf("the file's servers: %v", rows)
	}
	c := h.Connect(options{Args: []string{"--config", "other.json"}})
	harness.Equal(t, "the session's instance", c.Whoami("a").PID, int(rows[0].GetPid()))
	h.MustCtl("restart", "--config", "other.json")
	harness.Differ(t, "the instance after a restart", c.Whoami("a").PID, int(rows[0].GetPid()))
	h.MustCtl("stop", "--config", "other.json")
	harness.Equal(t, "the file's processes", len(project.Running()), 0)
	harness.Equal(t, "the user's instance", h.Connect(options{}).Whoami("a").PID, user.Starts()[0])
	c.Whoami("a")
}

func TestShimHandsOverToMcpctl(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil)
	harness.Equal(t, "status of no daemon", h.Run(h.Command("mcpmux", "status")).Code, 3)
	first := h.Daemon().PID()
	harness.Equal(t, "status --json", gjson.Get(h.Run(h.Command("mcpmux", "status", "--json")).Stdout, "daemon.pid").Int(), int64(first))
	harness.Equal(t, "restart", h.Run(h.Command("mcpmux", "restart")).Code, 0)
	harness.Differ(t, "the daemon after a restart", int(h.Status().GetDaemon().GetPid()), first)
	harness.Equal(t, "stop", h.Run(h.Command("mcpmux", "stop")).Code, 0)
	harness.Equal(t, "the daemon after a stop", h.DaemonPID(), 0)
}

func TestShimOnATerminalSaysWhatItIsFor(t *testing.T) {
	h := harness.NewParallel(t)
	args := []string{"-q", "/dev/null", harness.Bin(t, "mcpmux")}
	if runtime.GOOS == "linux" {
		args = []string{"-qc", "'" + harness.Bin(t, "mcpmux") + "'", "/dev/null"}
	}
	harness.Contains(t, "the terminal", h.Run(h.Command(harness.Need(t, "script"), args...)).Output(), "MCP", "client", "mcpctl")
	harness.Equal(t, "the daemon", h.DaemonPID(), 0)
}

func TestShimDeliversTheRepliesOwedWhenStdinEnds(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil)
	h.Daemon()
	h.WaitState("a", "ready")
	piped := h.Shim(options{Version: harness.Modern})
	id := piped.StartCall("a__sleep", `{"ms":200}`)
	piped.CloseStdin()
	harness.Equal(t, "the reply", piped.Reply(id).Text(), "slept")
	harness.Equal(t, "the exit status", piped.Wait(), 0)

	// Once nobody can read them, what is still owed is cancelled.
	stuck := h.Connect(options{})
	harness.Hold(stuck, fake, "a", "never")
	stuck.CloseStdin()
	stuck.CloseStdout()
	harness.Equal(t, "the exit status without a reader", stuck.Wait(), 0)
	fake.Wait("notifications/cancelled", 1)

	listening := h.Connect(options{Version: harness.Modern})
	listening.Listen()
	listening.Close()
}

func TestStateIsPrivateWhateverTheUmask(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil, "-stderr", "a log line")
	c := h.Stdio(h.Command("/bin/sh", "-c", `umask 0; exec "$0"`, harness.Bin(t, "mcpmux")), options{})
	c.Handshake()
	c.Whoami("a")
	harness.WaitLog(t, h, "a", "a log line")
	harness.WaitCatalog(t, h, "whoami")
	err := filepath.WalkDir(h.Layout.StateDir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
