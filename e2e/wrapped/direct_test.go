//go:build unix

package wrapped

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func whoami(t *testing.T, c *harness.Client) (identity harness.Identity) {
	t.Helper()
	if err := json.Unmarshal([]byte(c.MustCall("whoami", nil)), &identity); err != nil {
		t.Fatal(err)
	}
	return identity
}

func wrapping(fake *harness.Fake) harness.Options {
	return harness.Options{Args: append([]string{"--name", "a", "--", fake.Path}, fake.Args...), Capabilities: `{"sampling":{}}`}
}

// blockDaemon puts a folder where a new daemon needs a file.
func blockDaemon(t *testing.T, h *harness.Home) {
	if err := os.RemoveAll(h.Layout.State("watcher.lock")); err != nil {
		t.Fatal(err)
	}
	h.Mkdir(h.Layout.State("watcher.lock"))
}

func TestWithoutADaemonTheShimBecomesTheCommand(t *testing.T) {
	h := harness.New(t)
	blockDaemon(t, h)
	c := h.Connect(wrapping(h.Fake("a")))
	if got := whoami(t, c); got.PID != c.PID() || got.Dir != h.Work || !strings.Contains(c.Stderr(), "directly: mcpmuxd exited") {
		t.Errorf("the shim is %d, the server %d in %s, and stderr has %q", c.PID(), got.PID, got.Dir, c.Stderr())
	}

	// cat fails on a pipe that has been left non-blocking.
	piped := h.Run(h.Command("/bin/sh", "-c", `(printf 'any '; sleep 0.2; printf 'bytes') | HOME= "$0" -- cat`, harness.Bin(t, "mcpmux")))
	if piped.Code != 0 || piped.Stdout != "any bytes" {
		t.Errorf("without a home: %+v", piped)
	}
	if missing := h.Run(h.Command("mcpmux", "--", "no-such-program")); missing.Code != 127 || !strings.Contains(missing.Stderr, "not found") {
		t.Errorf("a missing program: %+v", missing)
	}
}

func TestWithoutADaemonNoRestrictionIsLifted(t *testing.T) {
	h := harness.New(t)
	blockDaemon(t, h)
	h.Config(harness.Obj{
		"servers":    harness.Obj{"off": harness.Obj{"disabled": true}, "echo": harness.Obj{"excludeTools": []string{"drop"}}, "capped": harness.Obj{"maxMemoryMb": 100}},
		"disabledIn": harness.Obj{h.Work: []string{"here"}},
	})
	for flags, want := range map[string]string{"--name off": "disables it", "--name here": "disables it", "": "filters", "--name capped": ""} {
		got := h.Run(h.Command("mcpmux", strings.Fields(flags+" -- echo ran")...))
		if runs := want == ""; (got.Stdout == "ran\n") != runs || (got.Code == 0) != runs || !strings.Contains(got.Stderr, want) {
			t.Errorf("mcpmux %s: %+v", flags, got)
		}
	}
}

func TestWithNobodyToReadTheConfigNothingRuns(t *testing.T) {
	h := harness.New(t)
	alone := h.Path("mcpmux")
	h.Run(h.Command("cp", harness.Bin(t, "mcpmux"), alone))
	if got := h.Run(h.Command(alone, "--", "echo", "ran")); got.Stdout != "ran\n" {
		t.Errorf("without a config: %+v", got)
	}
	h.Servers(harness.Obj{"echo": harness.Obj{"disabled": true}})
	if got := h.Run(h.Command(alone, "--", "echo", "ran")); got.Stdout != "" || got.Code == 0 || !strings.Contains(got.Stderr, "may restrict it") {
		t.Errorf("with one: %+v", got)
	}
}

func TestASessionThatLosesItsDaemonAndItsStateIsTold(t *testing.T) {
	h := harness.New(t)
	fake := h.Fake("a")
	c := h.Connect(harness.Options{Args: []string{"--mode", "shared", "--", named(h, "bin/mcp-server-sequential-thinking", fake, "")}, Capabilities: `{"sampling":{}}`})
	c.MustRequest("resources/subscribe", `{"uri":"file:///hello.txt"}`)
	whoami(t, c)
	daemon := h.DaemonPID()
	blockDaemon(t, h)
	h.Signal(daemon, os.Kill)
	hears(t, c, "directly")
	wantsRefusal(t, fake, c, "mcpmuxd has ended")
	if after := whoami(t, c); !strings.Contains(string(after.Initialize), "sampling") || len(c.Replies(c.Opening.ID())) != 1 {
		t.Errorf("the new server is %+v", after)
	}
	c.MustCall("update", `{"uri":"file:///hello.txt"}`)
	c.Next("notifications/resources/updated")
}

func TestASessionThatLosesItsDaemonForGoodKeepsItsServer(t *testing.T) {
	h := harness.New(t)
	fake := h.Fake("a")
	c := h.Connect(wrapping(fake))
	c.MustRequest("resources/subscribe", `{"uri":"file:///hello.txt"}`)
	before, daemon := whoami(t, c), h.DaemonPID()
	blockDaemon(t, h)
	h.Signal(daemon, os.Kill)
	harness.Eventually(t, "the shim to go on by itself", func() bool { return strings.Contains(c.Stderr(), "directly") })

	after := whoami(t, c)
	if after.PID != before.PID || !strings.Contains(string(after.Initialize), "sampling") || len(c.Replies(c.Opening.ID())) != 1 {
		t.Errorf("the server is %+v", after)
	}
	c.MustCall("update", `{"uri":"file:///hello.txt"}`)
	c.Next("notifications/resources/updated")
	c.Signal(syscall.SIGTERM)
	if status := c.Wait(); status != -1 {
		t.Errorf("the exit status is %d", status)
	}
}

func TestADaemonThatDiesInTheHandshakeCostsNoServer(t *testing.T) {
	h := harness.New(t)
	fake := h.Fake("a", "-start-gate", "start")
	c := h.Shim(wrapping(fake))
	id := c.Start("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}`)
	fake.Wait("fake/start", 1)
	h.Signal(h.DaemonPID(), os.Kill)
	h.Release("start")
	if reply := c.Reply(id); reply.Get("result.serverInfo.name").Str != "a" {
		t.Errorf("got %s", reply)
	}
}

func TestAServerThatCannotStartShowsItsErrorAndItsStatus(t *testing.T) {
	h := harness.New(t)
	c := h.Shim(harness.Options{Args: []string{"--", h.Script("server", "echo 'API_KEY is not set' >&2; exit 3")}})
	_, _ = c.TryHandshake()
	if status := c.Wait(); status != 3 || !strings.Contains(c.Stderr(), "API_KEY is not set") || strings.Contains(c.Stderr(), "directly") {
		t.Errorf("exit status %d, and stderr has %q", status, c.Stderr())
	}
}

func TestAnEditedServerShowsItsNewToolsToANewSession(t *testing.T) {
	h := harness.New(t)
	fake := h.Fake("a")
	server := h.Script("server/main.sh", `. "${0%/*}/lib/tools.sh"; . ./.env; exec "$@" -tools "$tool$more"`)
	h.Write("work/.env", "")
	for _, edit := range []struct{ file, text, tools string }{
		{"server/lib/tools.sh", "tool=echo", "echo"}, {"server/lib/tools.sh", "tool=whoami", "whoami"}, {"work/.env", "more=,echo", "echo whoami"},
	} {
		h.Write(edit.file, edit.text)
		c := h.Connect(harness.Options{Args: append([]string{"--", server, fake.Path}, fake.Args...)})
		if got := strings.Join(slices.Sorted(slices.Values(c.Tools())), " "); got != edit.tools {
			t.Errorf("with %s: the tools are %s", edit.text, got)
		}
		c.Close()
	}
}

func TestLongLinesThatArePipedInAreAnswered(t *testing.T) {
	h := harness.New(t)
	c, text := h.Connect(wrapping(h.Fake("a"))), strings.Repeat("x", 1<<20)
	id := c.StartCall("echo", harness.Obj{"text": text})
	c.Send(`{"jsonrpc":"2.0","id":1,"method":"m","params":["` + text + `"]}`)
	c.Send(`{"jsonrpc":"2.0","id":2,"method":"m","params":"` + text)
	c.Close()
	if c.Reply(id).Text() != text || c.Reply("1").Code() != -32602 || c.Reply("null").Code() != -32700 {
		t.Errorf("got %v", c.Messages())
	}
}

func TestAWrongCommandLineIsNamed(t *testing.T) {
	h := harness.New(t)
	for line, want := range map[string]string{
		"--name a":               "--name NAME -- COMMAND",
		"--name a npx -y server": "put -- before",
		"--":                     "must be followed by",
		"--mode fast -- cat":     "shared, per-project or per-session",
		"--name= -- cat":         "--name needs a value",
		"--search -- cat":        "cannot go with -- COMMAND",
	} {
		if got := h.Run(h.Command("mcpmux", strings.Fields(line)...)); got.Code != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("mcpmux %s: %+v", line, got)
		}
	}
}
