//go:build unix

package containers

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// An engine runs the fake server, which ignores the end of its input and TERM.
type engine struct {
	*harness.Home
	// client is the program with its global options.
	client []string
	// rest follows the test's own options of run.
	rest []string
	env  harness.Obj
}

var engines = map[string]func(*testing.T, *harness.Home) engine{"stand-in": standIn}

func standIn(t *testing.T, h *harness.Home) engine {
	docker, socket := h.Mkdir("bin")+"/docker", h.Path("engine.sock")
	if err := os.Symlink(harness.Build(t, "e2e/containers/standin"), docker); err != nil {
		t.Fatal(err)
	}
	fake := h.Fake("a", "-stubborn")
	e := engine{h, []string{docker}, append([]string{"image", fake.Path}, fake.Args...), harness.Obj{"DOCKER_HOST": "unix://" + socket}}
	serve := h.Command(docker, "serve")
	serve.Env = append(serve.Env, "DOCKER_HOST=unix://"+socket)
	stdin, _ := serve.StdinPipe()
	running := h.Start(serve)
	t.Cleanup(func() {
		h.Ctl("stop")
		_ = stdin.Close()
		running.Wait()
	})
	harness.Eventually(t, "the engine's socket", func() bool { _, err := os.Stat(socket); return err == nil })
	return e
}

func (e engine) do(args ...string) *harness.Process {
	cmd := e.Command(e.client[0], append(slices.Clone(e.client[1:]), args...)...)
	for name, value := range e.env {
		cmd.Env = append(cmd.Env, name+"="+value.(string))
	}
	return e.Start(cmd)
}

func (e engine) containers(t *testing.T, filters ...string) []string {
	ps := e.do(append([]string{"ps", "-aq"}, filters...)...)
	if ps.Wait() != 0 {
		t.Fatal(ps.Stderr())
	}
	return strings.Fields(ps.Stdout())
}

func (e engine) serve(mode string) { e.serveWith(mode, "--rm", "--name", "db") }

func (e engine) serveWith(mode string, options ...string) {
	args := slices.Concat(e.client[1:], []string{"run", "-i"}, options, e.rest)
	e.Servers(harness.Obj{"a": harness.Obj{"command": e.client[0], "args": args, "env": e.env, "mode": mode}})
}

func onEachEngine(t *testing.T, test func(*testing.T, engine)) {
	t.Parallel()
	for name, setUp := range engines {
		t.Run(name, func(t *testing.T) { test(t, setUp(t, harness.New(t))) })
	}
}

func TestNoContainerIsLeftAndNoOtherIsTouched(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		stranger := e.do(append([]string{"run", "-i", "--label", "mcpmux.container=ANOTHER"}, e.rest...)...)
		defer stranger.Kill()
		var others []string
		harness.Eventually(t, "another's container", func() bool { others = e.containers(t); return len(others) == 1 })
		onlyOthers := func() bool { return slices.Equal(e.containers(t), others) }
		e.serve("shared")
		use := func() {
			c := e.Connect(harness.Options{})
			defer c.Close()
			if c.Whoami("a"); len(e.containers(t)) != 2 {
				t.Fatalf("the containers are %q", e.containers(t))
			}
		}

		use()
		e.MustCtl("restart", "a") // Under the same name.
		use()
		if e.MustCtl("stop"); !onlyOthers() {
			t.Fatalf("after stop: %q", e.containers(t))
		}

		use()
		e.Kill(e.DaemonPID())
		harness.Eventually(t, "the removal after the daemon's death", onlyOthers)

		use()
		daemon := e.DaemonPID()
		e.Signal(daemon, syscall.SIGSTOP)
		for _, watcher := range e.PIDs("mcpmux-container-watcher") {
			e.Kill(watcher)
		}
		if e.Kill(daemon); onlyOthers() {
			t.Fatal("the container ended by itself")
		}
		e.Servers(harness.Obj{})
		e.Connect(harness.Options{})
		harness.Eventually(t, "the removal at the next start", onlyOthers)
	})
}

func TestAContainerWithoutRmIsStoppedAndLeft(t *testing.T) { stoppedAndLeft(t) }

func TestANamedContainerIsLeftAndItsSuccessorGetsTheName(t *testing.T) {
	stoppedAndLeft(t, "--name", "db")
}

func stoppedAndLeft(t *testing.T, options ...string) {
	onEachEngine(t, func(t *testing.T, e engine) {
		e.serveWith("shared", options...)
		stopped := func() int { return len(e.containers(t, "--filter", "status=exited")) }
		use := func() {
			c := e.Connect(harness.Options{})
			defer c.Close()
			c.Whoami("a")
		}
		use()
		if e.MustCtl("stop"); stopped() != 1 {
			t.Fatalf("after stop: %q", e.containers(t))
		}
		use()
		e.Kill(e.DaemonPID())
		harness.Eventually(t, "the stop after the daemon's death", func() bool { return stopped() == 2 })
		use()
		if said := e.Ctl("doctor").Stdout; len(e.containers(t)) != 3 || !strings.Contains(said, "2 stopped containers") {
			t.Errorf("the containers are %q, and doctor says %s", e.containers(t), said)
		}
	})
}

func TestANamedContainerSaysWhyItCannotRunTwice(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		e.serve("per-session")
		first := e.Connect(harness.Options{})
		first.Whoami("a")
		second := e.Connect(harness.Options{})
		if reply := second.Call("a__whoami", nil); !strings.Contains(reply.Raw, `--name db`) || !strings.Contains(reply.Raw, "shared") {
			t.Errorf("got %s", reply.Raw)
		}
		first.Whoami("a")
	})
}
