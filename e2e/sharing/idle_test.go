//go:build unix

package sharing

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestIdleStopSparesACallAndTheNextCallStartsTheServer(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, obj{"idleStopMs": 200}, "-tools", "sleep,whoami")
	c := h.Connect(options{})
	harness.Equal(t, "a call longer than the idle time", c.MustCall("a__sleep", `{"ms":600}`), "slept")
	first := fake.Received("tools/call")[0].PID
	h.WaitGone(first)
	harness.Offers(t, c, "a__sleep", "a__whoami")
	harness.Differ(t, "the instance", c.Whoami("a").PID, first)
	harness.Equal(t, "restarts", h.Status().Server("a").GetRestarts(), 0)
}

func TestInstancesEndAfterTheirLastSessionAndAForegroundDaemonStays(t *testing.T) {
	h := harness.NewParallel(t)
	h.Config(obj{"idleTimeoutMs": 100, "servers": obj{
		"shared":  h.Fake("shared").Entry(),
		"project": h.Fake("project").Entry(obj{"mode": "per-project"}),
		"session": h.Fake("session").Entry(obj{"mode": "per-session"}),
	}})
	daemon := h.Daemon()
	first, last := h.Connect(options{}), h.Connect(options{})
	shared, project, session := first.Whoami("shared").PID, first.Whoami("project").PID, first.Whoami("session").PID
	first.Close()
	h.WaitGone(session)
	last.MustCall("shared__sleep", `{"ms":300}`)
	harness.Equal(t, "the project's instance while a session remains", last.Whoami("project").PID, project)
	last.Close()
	h.WaitGone(project)
	harness.Equal(t, "the shared instance", h.Connect(options{}).Whoami("shared").PID, shared)
	harness.Equal(t, "whether the daemon has exited", daemon.Exited(), false)
}

func TestADaemonThatAShimStartedExitsWhenIdle(t *testing.T) {
	h := harness.NewParallel(t)
	h.Config(obj{"idleTimeoutMs": 100, "servers": obj{"a": h.Fake("a").Entry()}})
	c := h.Connect(options{})
	daemon := h.DaemonPID()
	c.MustCall("a__sleep", `{"ms":400}`)
	harness.Equal(t, "the daemon while a session is open", h.DaemonPID(), daemon)
	c.Close()
	harness.Eventually(t, "the end of every process", func() bool { return len(h.Processes()) == 0 })
}

func TestIdleExitNeverFailsAShimThatIsArriving(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	const idleTime = 500 * time.Millisecond
	h := harness.NewParallel(t)
	fake := h.Fake("a")
	h.Config(obj{"idleTimeoutMs": idleTime.Milliseconds(), "servers": obj{"a": fake.Entry()}})
	c := h.Connect(options{})
	// A frozen daemon's socket still takes connections. It thaws with its exit overdue and a shim
	// at the door, and nearly always decides to exit first: the round is repeated until it has.
	for round := 1; round <= 10; round++ {
		old := h.DaemonPID()
		c.Close()
		_, gone := h.TryStatus()
		if gone == nil {
			_ = syscall.Kill(old, syscall.SIGSTOP)
			// On a busy machine it may have closed its socket by now.
			if _, gone = os.Stat(h.Layout.State("mcpmuxd.sock")); gone != nil {
				_ = syscall.Kill(old, syscall.SIGCONT)
			}
		}
		if gone != nil {
			c = h.Connect(options{})
			continue
		}
		c = h.Shim(options{Version: harness.Modern})
		harness.Eventually(t, "the shim's connection", func() bool { return hasSocket(c.PID()) })
		time.Sleep(idleTime)
		_ = syscall.Kill(old, syscall.SIGCONT)
		before := harness.Runs(fake, "echo")
		harness.Equal(t, "the reply", c.MustCall("a__echo", `{"text":"served"}`), "served")
		harness.Equal(t, "calls that ran", harness.Runs(fake, "echo"), before+1)
		if h.DaemonPID() != old {
			return
		}
	}
	t.Error("no shim arrived at a daemon that was exiting")
}

// hasSocket looks past stdin, stdout and stderr.
func hasSocket(pid int) bool {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/[3-9]", pid))
	return slices.ContainsFunc(files, func(file string) bool {
		target, _ := os.Readlink(file)
		return strings.HasPrefix(target, "socket:")
	})
}
