//go:build linux

package sandbox

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestNoLessConfinedProcessGoesOnServing(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*rig){
		"in use": func(r *rig) { r.MustCtl("set", "probe", "sandbox=true") },
		"kept by its shim": func(r *rig) {
			daemon := r.DaemonPID()
			r.Signal(daemon, syscall.SIGSTOP)
			r.Servers(obj{"probe": obj{"sandbox": true}})
			r.Kill(daemon)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			p := r.open(harness.Options{Args: r.wrapping()})
			wantIn(t, p.gets("read", r.key), canary)
			before, _ := strconv.Atoi(p.gets("pid", ""))
			change(r)
			// The first calls may fail with the daemon, or bring the news that the server's state is gone.
			harness.Eventually(t, "a refusal", func() bool {
				reply := p.Call("read", obj{"of": r.key}).String()
				if strings.Contains(reply, canary) {
					t.Fatal("the unconfined process has answered")
				}
				return strings.Contains(reply, "EACCES")
			})
			r.WaitGone(before)
		})
	}
}
