//go:build linux

package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestARefusalSaysHowToMendIt(t *testing.T) {
	r := newRig(t)
	r.Write("home/startup", "")
	odd := r.Write("home/a $(b), {c}/it's", "odd")
	r.Servers(obj{"probe": r.entry(nil), "early": r.entry(obj{"env": obj{"READ_AT_START": "1"}, "maxRestarts": 0})})
	programs := r.Mkdir("home/bin")
	r.Env = append(r.Env, "PATH=/usr/bin:/bin:"+programs+":"+filepath.Dir(harness.Bin(t, "mcpctl")))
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

	// No remedy opens the home folder, mcpmux's own files, a credential, or a place from which programs are run.
	linked := r.Write("home/dotfiles/cloud/config", canary)
	for link, target := range map[string]string{".cloud": filepath.Dir(linked), "innocent": r.key} {
		if err := os.Symlink(target, filepath.Join(r.Dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	p := r.open(harness.Options{})
	for _, attempt := range [][2]string{
		{"write", r.Dir + "/new"}, {"write", r.Layout.ConfigFile}, {"read", r.key}, {"write", r.Dir + "/.ssh/new"}, {"read", linked},
		{"write", r.Dir + "/dotfiles/new"}, {"read", r.Dir + "/innocent"}, {"read", r.Write("home/shop/.env", canary)},
		{"read", r.Write("home/shop/server.pem", canary)}, {"write", programs + "/new"},
	} {
		p.isRefused(attempt[0], attempt[1])
		if calls := r.MustCtl("calls"); !strings.HasSuffix(calls, "mcpmux: it is confined\n") {
			t.Errorf("%s got %s", attempt, calls)
		}
	}

	r.Connect(harness.Options{})
	r.WaitState("early", "failed")
	mend(r.Ctl("status", "early").Stdout)
	r.WaitState("early", "ready")
}

func TestRemediesNameOneOfSeveralServers(t *testing.T) {
	r := newRig(t)
	args, note := r.wrapping("--sandbox"), r.Write("home/notes/a.txt", canary)
	r.Write("home/.cursor/mcp.json", obj{"mcpServers": obj{"probe": obj{"command": harness.Bin(t, "mcpmux"), "args": args}}})
	r.Servers(obj{"probe": r.entry(nil)})
	r.open(harness.Options{Args: args}).isRefused("read", note)
	wantIn(t, r.MustCtl("calls"), "mcpctl set probe@cursor ")
	r.MustCtl("set", "probe@cursor", "sandbox.read+="+note, "pin=true")
	r.open(harness.Options{Args: args}).gets("read", note)
	r.open(harness.Options{}).isRefused("read", note)

	r.Write(r.script, strings.Replace(r.Read(r.script), "const tools = {", "const tools = { added: () => 1,", 1))
	wantIn(t, r.open(harness.Options{Args: args}).Call("added", obj{}).String(), "mcpctl approve probe@cursor")
	r.MustCtl("approve", "probe@cursor", "--yes")
	r.open(harness.Options{Args: args}).gets("added", "")
}
