//go:build unix

package wrapped

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// A trial is one run of a script, with a server either alone or behind the shim.
type trial struct {
	*harness.Home
	t *testing.T
	// shim is the start of each command line. It is empty without the gateway.
	shim []string
	out  string
}

// sameEffects plays a script both ways, and wants it to see the same, which must be want.
func sameEffects(t *testing.T, want string, script func(trial) string) {
	t.Parallel()
	for _, way := range []string{"directly", "wrapped"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			h := harness.New(t)
			r := trial{Home: h, t: t, out: h.Mkdir("out")}
			if h.Env = append(h.Env, "OUT="+r.out, "TMPDIR="+h.Mkdir("tmp")); way == "wrapped" {
				r.shim = []string{harness.Bin(t, "mcpmux"), "--name", "probe", "--"}
			}
			if got := script(r); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func (r trial) probe(does ...string) []string {
	harness.Node(r.t)
	return slices.Concat(r.shim, []string{"node", harness.Repo("e2e/wrapped/testdata/probe.cjs")}, does)
}

// start runs a command line through env, which finds the program on the scratch home's PATH and then is that program.
func (r trial) start(argv []string, options harness.Options) *harness.Client {
	return r.Stdio(r.Command("/usr/bin/env", argv...), options)
}

func (r trial) open(argv []string) *harness.Client {
	c := r.start(argv, harness.Options{})
	c.Handshake()
	return c
}

func (r trial) pid(c *harness.Client, tool string) int {
	pid, _ := strconv.Atoi(c.MustCall(tool, nil))
	r.t.Cleanup(func() { r.Signal(pid, os.Kill) })
	return pid
}

// upsets are what may happen to a daemon. Without the gateway, nothing does.
func (r trial) upsets() []func() {
	if r.shim == nil {
		return []func(){func() {}, func() {}, func() {}}
	}
	signal := func(signal os.Signal) {
		daemon := r.DaemonPID()
		r.Signal(daemon, signal)
		r.WaitGone(daemon)
	}
	return []func(){func() { r.MustCtl("restart") }, func() { signal(syscall.SIGTERM) }, func() { signal(os.Kill) }}
}

func hears(t *testing.T, c *harness.Client, text string) {
	t.Helper()
	harness.Eventually(t, text+" on stderr", func() bool { return strings.Contains(c.Stderr(), text) })
}

func TestAServerNoticesNothingOfTheDaemonsEnd(t *testing.T) {
	sameEffects(t, "1 2 3 4, handshakes: 1", func(r trial) string {
		c := r.open(r.probe())
		counts := []string{c.MustCall("count", nil)}
		for _, upset := range r.upsets() {
			upset()
			// A call that is sent as the daemon dies fails, since it may have run.
			c.Tools()
			counts = append(counts, c.MustCall("count", nil))
		}
		return strings.Join(counts, " ") + ", handshakes: " + c.MustCall("handshakes", nil)
	})
}

func TestSequentialThinkingKeepsItsChain(t *testing.T) {
	sameEffects(t, "[1 2 3 4]", func(r trial) string {
		c := r.open(append(r.shim, harness.NodeModule(r.t, ".bin", "mcp-server-sequential-thinking")))
		var lengths []int64
		for _, upset := range append(r.upsets(), func() {}) {
			c.Tools()
			reply := c.Call("sequentialthinking", `{"thought":"t","thoughtNumber":1,"totalThoughts":9,"nextThoughtNeeded":true}`)
			lengths = append(lengths, reply.Get("result.structuredContent.thoughtHistoryLength").Int())
			upset()
		}
		return fmt.Sprint(lengths)
	})
}

func TestAServersStderrReachesItsClient(t *testing.T) {
	sameEffects(t, "enter the code START-1234\nenter the code CALL-1234: ", func(r trial) string {
		c := r.open(r.probe("login"))
		c.MustCall("login", nil)
		hears(r.t, c, "CALL-1234")
		if r.shim != nil {
			harness.Eventually(r.t, "the log", func() bool { return strings.Contains(r.Read(r.Layout.ServerLog("probe")), "START-1234") })
		}
		return c.Stderr()
	})
}

func TestAServerInheritsFromItsClient(t *testing.T) {
	const want = `{"findsItsClient":true,"sharesItsGroup":true,"name":"node","nice":"19","umask":23,"limits":"123456\n999\n900\n","descriptor":"handed down"} "yes\n"`
	sameEffects(t, want, func(r trial) string {
		keys, terminal, err := pty.Open()
		if err != nil {
			r.t.Fatal(err)
		}
		defer keys.Close()
		defer terminal.Close()
		client := r.Command("nice", slices.Concat([]string{"-n", "40", "sh", "-c",
			`ulimit -f 123456; ulimit -t 999; ulimit -n 900; umask 027; CLIENT=$$ "$@" 7<"$0"; exit`, r.Write("handed", "handed down")}, r.probe())...)
		client.ExtraFiles, client.SysProcAttr = []*os.File{terminal}, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 3}
		c := r.Stdio(client, harness.Options{})
		c.Handshake()
		defer c.Close()
		_, _ = io.WriteString(keys, "yes\n")
		return c.MustCall("inherited", nil) + " " + c.MustCall("approve", nil)
	})
}

func TestADetachedHubOutlivesItsServer(t *testing.T) {
	sameEffects(t, "alive: true", func(r trial) string {
		c := r.open(r.probe())
		hub, server := r.pid(c, "hub"), r.pid(c, "pid")
		c.Close()
		r.WaitGone(server)
		if r.shim != nil {
			r.MustCtl("stop")
		}
		return fmt.Sprint("alive: ", r.Alive(hub))
	})
}

func TestAServerHasTheTimeToSaveAtItsExit(t *testing.T) {
	sameEffects(t, `5 saved "saved\n"`, func(r trial) string {
		c := r.open(r.probe("save"))
		c.MustCall("count", nil)
		c.CloseStdin()
		return fmt.Sprintf("%d %s %q", c.Wait(), r.Read("out/saved"), c.Stderr())
	})
}

func TestAServerGetsItsClientsSignals(t *testing.T) {
	sameEffects(t, "2 7 -1", func(r trial) string {
		c := r.open(r.probe("hangup", "interrupt"))
		c.MustCall("count", nil)
		c.Signal(syscall.SIGHUP)
		hears(r.t, c, "reloaded")
		count := c.MustCall("count", nil)
		c.Signal(os.Interrupt)

		plain := r.open(r.probe())
		plain.MustCall("count", nil)
		plain.Signal(syscall.SIGTERM)
		return fmt.Sprint(count, " ", c.Wait(), plain.Wait())
	})
}
