package inspect

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/version"
)

func TestTopRates(t *testing.T) {
	at := func(seconds int64, daemonPID int32, calls, callTimeUs, cpuTimeMs int64) Snapshot {
		return Snapshot{taken: time.Unix(seconds, 0), Daemon: &Daemon{PID: daemonPID}, Servers: []Instance{
			{ID: "db", Name: "db", State: control.StateReady, InstanceID: "1", PID: 7, Processes: 1, Calls: calls, CallTimeUs: callTimeUs, CPUTimeMs: cpuTimeMs},
		}}
	}
	before := at(10, 1, 10, 100_000, 500)
	for name, c := range map[string]struct {
		now  Snapshot
		want string
	}{
		"ten calls in two seconds": {at(12, 1, 20, 400_000, 1500), "db ready - 50% 0 5.0 30ms 20ms"},
		"a new process":            {at(12, 1, 10, 100_000, 20), "db ready - 0% 0 0.0 - 10ms"},
		"a new daemon":             {at(12, 2, 1, 10_000, 20), "db ready - - 0 - - 10ms"},
	} {
		var out strings.Builder
		printTop(ui.NewPrinter(&out), before, c.now)
		if got := strings.Join(strings.Fields(out.String()), " "); !strings.HasSuffix(got, c.want) {
			t.Errorf("%s: got %s\nwant it to end in %s", name, got, c.want)
		}
	}
}

func TestVersionMismatch(t *testing.T) {
	for daemon, want := range map[string]string{"0.0.9": "run mcpctl restart", "99.0.0": "newer than this mcpctl"} {
		if got := control.VersionMismatch(daemon); !strings.Contains(got, want) {
			t.Errorf("a daemon of %s gave %q", daemon, got)
		}
	}
	if got := control.VersionMismatch(version.Version); got != "" {
		t.Errorf("the same version gave %q", got)
	}
}
