//go:build linux

package sandbox

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestARefusalSaysHowToMendIt(t *testing.T) {
	r := newRig(t)
	r.Write("home/startup", "")
	odd := r.Write("home/a $(b), {c}/file", "odd")
	r.Servers(obj{"probe": r.entry(nil), "early": r.entry(obj{"env": obj{"READ_AT_START": "1"}, "maxRestarts": 0})})
	r.Env = append(r.Env, "PATH=/usr/bin:/bin:"+filepath.Dir(harness.Bin(t, "mcpctl")))
	mend := func(output string) {
		t.Helper()
		_, line, found := strings.Cut(output[strings.LastIndex(output, "it is confined"):], ", run ")
		line, _, _ = strings.Cut(line, "\n")
		if done := r.Run(r.Command("sh", "-c", line)); !found || done.Code != 0 {
			t.Fatalf("the remedy in %s gave %s", output, done.Output())
		}
	}
	for _, attempt := range [][2]string{{"read", odd}, {"write", odd}, {"write", r.Mkdir("home/out") + "/new"}} {
		r.open(harness.Options{}).isRefused(attempt[0], attempt[1])
		wantIn(t, r.MustCtl("status", "probe"), "it is confined", "mcpctl set probe")
		mend(r.MustCtl("calls"))
		r.open(harness.Options{}).gets(attempt[0], attempt[1])
	}
	wantIn(t, r.MustCtl("status", "probe"), "reads: ", "/usr", "writes: ", r.Dir+"/out", "network: yes", "variables: ")

	// No remedy opens the home folder, or mcpmux's own files.
	p := r.open(harness.Options{})
	for _, path := range []string{r.Dir + "/new", r.Layout.ConfigFile} {
		p.isRefused("write", path)
		if calls := r.MustCtl("calls"); !strings.HasSuffix(calls, "mcpmux: it is confined\n") {
			t.Errorf("%s got %s", path, calls)
		}
	}

	r.Connect(harness.Options{})
	r.WaitState("early", "failed")
	mend(r.Ctl("status", "early").Stdout)
	r.WaitState("early", "ready")
}
