//go:build unix

package recovery

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestTwentyShimsAtOnceYieldOneDaemon(t *testing.T) {
	h := harness.New(t)
	fake := harness.OneServer(h, nil)
	clients := make([]*harness.Client, 20)
	for i := range clients {
		// Each waits for a line, so that all start in the same instant.
		clients[i] = h.Stdio(h.Command("/bin/sh", "-c", `read -r go; exec "$0"`, harness.Bin(t, "mcpmux")), options{Version: harness.Eras[i%2]})
	}
	var handshakes sync.WaitGroup
	for _, c := range clients {
		c.Send("go")
		handshakes.Go(func() {
			if _, err := c.TryHandshake(); err != nil {
				t.Error(err)
			}
		})
	}
	handshakes.Wait()
	for _, c := range clients {
		harness.Equal(t, "the instance", c.Whoami("a").PID, fake.Wait("fake/start", 1)[0].PID)
	}
	harness.Equal(t, "sessions", len(h.Status().GetSessions()), 20)
	harness.Eventually(t, "a single daemon", func() bool { return len(daemons(t, h)) == 1 })
	harness.Equal(t, "starts of the server", len(fake.Starts()), 1)
}

func TestShimAndMcpctlMeetInAVeryLongHome(t *testing.T) {
	h := harness.NewParallel(t)
	h.SetHome(h.Path(strings.Repeat("long home ", 20)))
	harness.OneServer(h, nil)
	shim := h.Command("mcpmux")
	shim.Env = []string{"HOME=" + h.Dir, "PATH=/usr/bin:/bin"}
	c := h.Stdio(shim, options{})
	c.Handshake()
	pid := c.Whoami("a").PID
	for _, name := range []string{"TMPDIR", "XDG_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME"} {
		h.Env = append(h.Env, name+"="+h.Mkdir(name))
	}
	harness.Equal(t, "the instance that mcpctl sees", int(h.CtlStatus().Server("a").GetPid()), pid)
	h.MustCtl("stop")
}

func TestMcpmuxHomeGivesASeparateDaemon(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil)
	h.Write("apart/config.json", obj{"servers": obj{"a": h.Fake("apart").Entry()}})
	apart := "MCPMUX_HOME=" + h.Path("apart")
	usual, separate := h.Connect(options{}), h.Connect(options{Env: []string{apart}})
	harness.Equal(t, "the usual server", usual.Whoami("a").Name, "a")
	harness.Equal(t, "the separate server", separate.Whoami("a").Name, "apart")
	stop := h.Command("mcpctl", "stop")
	stop.Env = append(stop.Env, apart)
	harness.Equal(t, "stop", h.Run(stop).Code, 0)
	harness.Equal(t, "the usual daemon's sessions", len(h.Status().GetSessions()), 1)
}

func TestACommandOnTheLoginShellsPathIsFound(t *testing.T) {
	h := harness.NewParallel(t)
	fake := h.Fake("a")
	h.Script("manager/bin/launcher", fmt.Sprintf(`exec '%s' "$@"`, fake.Path))
	h.Write("home/.profile", fmt.Sprintf("echo welcome\nexport PATH='%s':$PATH\n", h.Path("manager/bin")))
	h.Servers(obj{"a": fake.Entry(obj{"command": "launcher"})})
	h.Daemon()
	h.WaitState("a", "ready")
}

// Clients end a shim by signalling its whole process group.
func TestDaemonOutlivesTheGroupOfTheShimThatStartedIt(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil)
	shim := h.Command("mcpmux")
	shim.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	first := h.Stdio(shim, options{})
	first.Handshake()
	pid := first.Whoami("a").PID
	if err := syscall.Kill(-first.PID(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	first.Wait()
	harness.Equal(t, "the instance", h.Connect(options{}).Whoami("a").PID, pid)
}

func TestASlowServerCostsOnlyItselfAndJoinsWhenReady(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		h.Servers(obj{"quick": h.Fake("quick", "-tools", "echo").Entry(), "slow": h.Fake("slow", "-tools", "echo", "-start-gate", "up").Entry()})
		c := h.Connect(client)
		c.Listen()
		harness.Equal(t, "the quick server", c.MustCall("quick__echo", `{"text":"now"}`), "now")
		harness.Offers(t, c, "quick__echo")
		harness.Equal(t, "the slow server's state", harness.GatewayStatus(c, "slow").Get("state").Str, "starting")
		told := len(c.Received(harness.ToolsChanged))
		h.Release("up")
		harness.Eventually(t, "word of the change", func() bool { return len(c.Received(harness.ToolsChanged)) > told })
		harness.Offers(t, c, "quick__echo", "slow__echo")
	})
}

func TestAClientThatGaveUpOnAListIsToldWhenTheServerJoins(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil, "-tools", "echo", "-start-gate", "up")
	c := h.Connect(options{})
	c.Cancel(c.Start("tools/list", nil))
	c.MustRequest("ping", nil)
	h.Release("up")
	c.Next(harness.ToolsChanged)
	harness.Offers(t, c, "a__echo")
}

func TestAMissingOrBrokenServerCostsOnlyItself(t *testing.T) {
	h := harness.NewParallel(t)
	once := obj{"maxRestarts": 0}
	h.Servers(obj{
		"good":     h.Fake("good", "-tools", "echo").Entry(),
		"missing":  once.With(obj{"command": "no-such-program"}),
		"plain":    once.With(obj{"command": h.Write("plain.txt", "not a program")}),
		"nowhere":  h.Fake("nowhere").Entry(once, obj{"cwd": h.Path("no-such-folder")}),
		"exits":    h.Fake("exits", "-fail-until", "never", "-stderr", "password authentication failed").Entry(once),
		"refuses":  h.Fake("refuses", "-refuse", "initialize").Entry(once),
		"colorful": h.Fake("colorful", "-fail-until", "never", "-stderr", "\x1b]0;title\a\x1b[31mred alert").Entry(once),
	})
	c := h.Connect(options{})
	harness.Offers(t, c, "good__echo")
	for server, cause := range map[string]string{
		"missing": "no-such-program", "plain": "plain.txt", "nowhere": "no-such-folder",
		"exits": "password authentication failed", "refuses": "refused on request", "colorful": "red alert",
	} {
		harness.Contains(t, "the last error of "+server, h.WaitState(server, "failed").GetLastError(), cause)
		harness.Contains(t, "gateway_status of "+server, harness.GatewayStatus(c, server).Raw, cause)
	}
	table := h.MustCtl("status")
	harness.Contains(t, "the table", table, "password authentication failed", "mcpctl logs exits")
	harness.Lacks(t, "the table", table, "\x1b", "\a")
	harness.Contains(t, "a later session's instructions", harness.Instructions(h.Connect(options{})), "exits", "missing", "mcpctl")
}

func TestServersThatDislikeDiscoverWork(t *testing.T) {
	h := harness.NewParallel(t)
	exits, strict := h.Fake("exits", "-on-discover", "exit"), h.Fake("strict")
	h.Servers(obj{"exits": exits.Entry(obj{"maxRestarts": 0}), "strict": strict.Entry()})
	for _, era := range harness.Revisions {
		c := h.Connect(options{Version: era})
		c.Whoami("exits")
		c.Whoami("strict")
	}
	harness.Equal(t, "initialize requests", len(strict.Received("initialize")), 1)
	harness.Equal(t, "restarts", h.Status().Server("exits").GetRestarts(), 0)
}
