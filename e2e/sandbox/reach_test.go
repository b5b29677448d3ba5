//go:build linux

package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// checkReach tries each thing without a grant, with it, and with no sandbox. command prepares the shim or mcpctl.
func checkReach(r *rig, mode string, command func(program string, args ...string) *exec.Cmd, ready func()) {
	t := r.t
	named, notes := r.Mkdir("home/named"), r.Write("home/notes/a.txt", "note")
	tcp, udp := listen(t, "tcp", "127.0.0.1:0"), listen(t, "udp", "127.0.0.1:0")
	agent, abstract := listen(t, "unix", r.Path("agent.sock")), listen(t, "unix", fmt.Sprintf("@%-107s", r.Root)) // Some versions of Node pad a shorter name.
	inProject := listen(t, "unix", r.project+"/outer.sock")
	r.Servers(obj{"probe": r.entry(obj{"mode": mode, "env": obj{"OWN": "set"}}, "--data="+named)})
	r.Env = append(r.Env, "CLOUD_TOKEN="+canary)
	ready()
	open := func(changes ...string) probe {
		if done := r.Run(command("mcpctl", append([]string{"set", "probe"}, changes...)...)); done.Code != 0 {
			t.Fatal(done.Output())
		}
		c := r.Stdio(command("mcpmux", "--passthrough", "probe"), harness.Options{})
		c.Handshake()
		return probe{c, t}
	}

	p := open("sandbox.network=false")
	shim, daemonSocket := fmt.Sprint(p.PID()), r.Layout.State("mcpmuxd.sock")
	outside := [][2]string{
		{"read", r.key}, {"child", r.key}, {"write", r.Dir + "/.profile"}, {"read", notes}, {"write", notes}, {"read", r.Layout.ConfigFile},
		{"read", r.Layout.DaemonLog()}, {"write", r.script + ".new"}, {"tcp", tcp}, {"udp", udp}, {"unix", agent}, {"unix", inProject},
		{"unix", daemonSocket}, {"unix", abstract}, {"signal", shim}, {"read", "/proc/" + shim + "/environ"}, {"read", "/proc/" + shim + "/cmdline"},
	}
	for _, attempt := range outside {
		p.isRefused(attempt[0], attempt[1])
	}
	p.gets("read", "/etc/passwd")
	p.gets("read", "/proc/self/stat")
	p.gets("write", named+"/data")
	p.gets("write", p.gets("env", "XDG_CACHE_HOME")+"/cached")
	p.gets("signal", p.gets("pid", ""))
	temp := p.gets("temp", "")
	if mode == "shared" {
		p.isRefused("write", r.project+"/file")
	} else {
		p.gets("write", r.project+"/file")
	}
	if got := p.gets("env", "CLOUD_TOKEN") + " " + p.gets("env", "OWN") + " " + p.gets("env", "HOME"); got != "unset set "+r.Dir {
		t.Errorf("its variables are %q", got)
	}
	p.Close()

	p = open("sandbox.network=true", "sandbox.read+=~/.ssh", "sandbox.write+=../notes,"+agent+","+inProject, "sandbox.env+=CLOUD_*")
	wantIn(t, p.gets("read", r.key), canary)
	wantIn(t, p.gets("child", r.key), canary)
	wantIn(t, p.gets("env", "CLOUD_TOKEN"), canary)
	for _, attempt := range [][2]string{{"write", notes}, {"tcp", tcp}, {"udp", udp}, {"unix", agent}, {"unix", inProject}} {
		p.gets(attempt[0], attempt[1])
	}
	p.isRefused("write", r.key)
	p.isRefused("unix", daemonSocket)
	harness.Eventually(t, "the first temp folder to go", func() bool { _, err := os.Stat(temp); return err != nil })

	shim = fmt.Sprint(p.PID())
	free := open("sandbox=false")
	for _, attempt := range append(outside[:len(outside)-3], [2]string{"signal", shim}, [2]string{"read", "/proc/" + shim + "/environ"}) {
		free.gets(attempt[0], attempt[1])
	}
	p.Close()
	free.Close()
}

func TestEachThingIsRefusedUntilItIsGranted(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"shared", "per-session"} {
		t.Run(mode, func(t *testing.T) {
			r := newRig(t)
			checkReach(r, mode, r.Command, func() {})
		})
	}
}

func TestAnOrdinaryUserIsConfinedToo(t *testing.T) {
	if os.Getuid() != 0 {
		t.Log("all other tests are run by one")
		return
	}
	r := newRig(t)
	const nobody = 65534
	bin := r.Mkdir("bin")
	command := func(program string, args ...string) *exec.Cmd {
		cmd := r.Command(filepath.Join(bin, program), args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		return cmd
	}
	t.Cleanup(func() { r.Run(command("mcpctl", "stop")) })
	checkReach(r, "per-project", command, func() {
		r.Run(r.Command("cp", harness.Bin(t, "mcpmux"), harness.Bin(t, "mcpmuxd"), harness.Bin(t, "mcpctl"), bin))
		r.Run(r.Command("chown", "-R", fmt.Sprint(nobody), r.Root))
	})
}

func TestHomeIsNoProjectAndOwnFilesAreNoArgument(t *testing.T) {
	r := newRig(t)
	notes := r.Write("home/notes/a.txt", "note")
	r.Servers(obj{"probe": r.entry(obj{"mode": "per-project"}, ".", "/", r.Layout.StateDir)})
	for _, dir := range []string{r.Dir, "/"} {
		p := r.open(harness.Options{Dir: dir})
		p.isRefused("read", r.key)
		p.isRefused("read", r.Layout.DaemonLog())
	}

	r.Servers(obj{"probe": r.entry(nil, "~")})
	r.MustCtl("reload")
	p := r.open(harness.Options{})
	p.gets("write", notes)
	p.isRefused("read", r.Layout.ConfigFile)
	p.isRefused("write", r.Layout.State("planted"))
}

func TestALinkThatTheServerMakesGrantsNothing(t *testing.T) {
	r := newRig(t)
	r.Servers(obj{"probe": r.entry(obj{"mode": "per-session"}, "data")})
	r.open(harness.Options{}).gets("link", filepath.Dir(r.key)+" data")
	r.open(harness.Options{}).isRefused("read", r.key)
}

func TestAProjectFileCannotLoosenTheUsersSandbox(t *testing.T) {
	r := newRig(t)
	tcp := listen(t, "tcp", "127.0.0.1:0")
	r.script = r.Write(r.project+"/probe.mjs", r.Read(r.script))
	r.Servers(obj{"probe": obj{"sandbox": obj{"network": false}}})
	for _, own := range []any{false, obj{"network": true, "read": []string{"~/.ssh"}, "env": []string{"*"}}} {
		entry := r.entry(obj{"sandbox": own, "inheritEnv": []string{"CLOUD_TOKEN"}}, r.key)
		r.Write(r.project+"/.mcp-mux.json", obj{"servers": obj{"probe": entry}})
		r.MustCtl("trust", "--yes")
		p := r.open(harness.Options{Env: []string{"CLOUD_TOKEN=" + canary}})
		p.isRefused("read", r.key)
		p.isRefused("tcp", tcp)
		wantIn(t, p.gets("env", "CLOUD_TOKEN"), "unset")
		p.Close()
	}
}

func TestAWrappedServerGetsTheVariablesOfItsClientsEntry(t *testing.T) {
	r := newRig(t)
	args := r.wrapping("--sandbox")
	r.Write("home/.cursor/mcp.json", obj{"mcpServers": obj{"probe": obj{"command": harness.Bin(t, "mcpmux"), "args": args, "env": obj{"OWN": "set"}}}})
	// Started from the entry alone, it is confined as well.
	if call := r.Ctl("call", "probe__read", "of="+r.key); call.Code == 0 {
		t.Errorf("mcpctl call got %s", call.Output())
	} else {
		wantIn(t, call.Output(), "EACCES")
	}
	p := r.open(harness.Options{Args: args, Env: []string{"OWN=set", "CLOUD_TOKEN=" + canary}})
	p.isRefused("read", r.key)
	if got := p.gets("env", "OWN") + " " + p.gets("env", "CLOUD_TOKEN"); got != "set unset" {
		t.Errorf("its variables are %q", got)
	}
	if pid := fmt.Sprint(r.Status().Server("probe").Pid); pid != p.gets("pid", "") {
		t.Errorf("the process %s stands in front of the server", pid)
	}
}

func TestWhatCannotBeConfinedDoesNotRun(t *testing.T) {
	r := newRig(t)
	docker := r.Script("bin/docker", "touch "+r.Path("ran"))
	r.Servers(obj{
		"box":    obj{"command": docker, "args": []string{"run", "-i", "image"}, "sandbox": true},
		"remote": obj{"url": "http://127.0.0.1:" + listen(t, "tcp", "127.0.0.1:0"), "sandbox": true},
		"probe":  obj{"sandbox": true},
	})
	r.Connect(harness.Options{}).Close()
	for _, name := range []string{"box", "remote"} {
		wantIn(t, r.WaitState(name, "withheld").LastError, "cannot be confined")
	}
	r.MustCtl("stop")

	// A file in the state folder's place keeps every daemon from starting.
	if err := os.RemoveAll(r.Layout.StateDir); err != nil {
		t.Fatal(err)
	}
	r.Write(r.Layout.StateDir, "")
	for _, flags := range [][]string{{"--sandbox", "--name", "other"}, {"--name", "probe"}} {
		shim := r.Run(r.Command("mcpmux", append(flags, "--", docker)...))
		wantIn(t, shim.Stderr, "not running", "takes the daemon")
	}
	if _, err := os.Stat(r.Path("ran")); err == nil {
		t.Error("the command ran")
	}
}

func TestSetKeepsAServerConfined(t *testing.T) {
	r := newRig(t)
	r.Servers(obj{"probe": r.entry(nil)})
	r.MustCtl("set", "probe", "sandbox.read+=~/.ssh")
	r.MustCtl("set", "probe", "sandbox=true")
	r.open(harness.Options{}).gets("read", r.key)
	r.MustCtl("unset", "probe", "sandbox.read")
	r.open(harness.Options{}).isRefused("read", r.key)
	wantIn(t, r.Ctl("set", "probe", "sandbox.network=maybe").Stderr, "true or false")
}
