//go:build unix

package recovery

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestBytesThatAreNotUTF8BreakNothing(t *testing.T) {
	h := harness.NewParallel(t)
	dir := h.Path("caf\xe9")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Skipf("this file system takes only UTF-8: %v", err)
	}
	h.Servers(obj{
		"a":     h.Fake("a").Entry(obj{"mode": "per-project"}),
		"noisy": obj{"command": h.Script("noisy", `printf 'caf\351 closed\n' >&2; exit 1`), "maxRestarts": 0},
	})
	c := h.Connect(options{Dir: dir, Env: []string{"OLD=caf\xe9", "\xff=1"}})
	h.Write("caf\xe9/note.txt", "found")
	harness.Equal(t, "a file in the folder", c.MustCall("a__read_file", `{"path":"note.txt"}`), "found")
	c.Request("tools/call", "{\"name\":\"a__\xff\"}")
	h.Connect(options{Dir: dir}).Whoami("a")
	harness.Contains(t, "the last error", h.WaitState("noisy", "failed").GetLastError(), "closed")
	for _, command := range []string{"status", "status --json", "events", "tools a", "restart a"} {
		result := h.CtlIn(dir, strings.Fields(command)...)
		harness.Equal(t, "mcpctl "+command+": "+result.Stderr, result.Code, 0)
	}
}

func TestASessionOutlivesItsFolder(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil)
	dir := h.Project("worktree")
	c := h.Connect(options{Dir: dir})
	c.Whoami("a")
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	h.MustCtl("restart", "a")
	c.Whoami("a")
	held := harness.Hold(c, fake, "a", "never")
	h.Kill(h.DaemonPID())
	harness.Fails(t, c.Reply(held))
	c.Whoami("a")
}

func TestADeletedSocketOrStateFolderNeedsNoCleanUp(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(dir string) error{
		"folder": os.RemoveAll,
		"socket": func(dir string) error {
			entries, err := os.ReadDir(dir)
			for _, entry := range entries {
				if entry.Type()&os.ModeSocket != 0 {
					return os.Remove(dir + "/" + entry.Name())
				}
			}
			return errors.Join(err, os.ErrNotExist)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.NewParallel(t)
			fake := harness.OneServer(h, nil)
			open := h.Connect(options{})
			open.Whoami("a")
			harness.WaitCatalog(t, h, "whoami")
			if err := remove(h.Layout.StateDir); err != nil {
				t.Fatal(err)
			}
			h.Connect(options{}).Whoami("a")
			harness.Eventually(t, "one daemon and one instance", func() bool { return len(daemons(t, h)) == 1 && len(fake.Running()) == 1 })
			open.Whoami("a")
		})
	}
}

// A client that waits for the end of the shim's output would otherwise hang.
func TestTheDaemonKeepsNoPipeOfTheShim(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil)
	c := h.Stdio(h.Command("/bin/sh", "-c", `exec "$0" 7>&1`, harness.Bin(t, "mcpmux")), options{})
	c.Handshake()
	c.Whoami("a")
	c.Close()
	if _, err := c.TryReply("none"); !errors.Is(err, harness.ErrEnded) {
		t.Error(err)
	}
}

func TestAMalformedReplyFailsOnlyItsCall(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		fake := harness.OneServer(h, obj{"requestTimeoutMs": 0})
		c := h.Connect(client)
		for _, arguments := range []string{`{"result":42}`, `{"result":[]}`, `{"result":"text"}`, `{"error":null}`, `{"error":"text"}`, `{"error":{}}`, `{"broken":true}`} {
			// SDK clients drop a response of any other shape, and would wait for ever.
			reply := c.Call("a__raw", arguments)
			if !reply.Get("result").IsObject() && (reply.Code() == 0 || reply.Text() == "") {
				t.Errorf("for %s the client got %s", arguments, reply)
			}
		}
		c.Whoami("a")
		harness.Equal(t, "starts", len(fake.Starts()), 1)
	})
}

func TestARepeatedNameReachesOnlyTheToolThatWasRouted(t *testing.T) {
	h := harness.NewParallel(t)
	fake := harness.OneServer(h, nil, "-tools", "echo")
	c := h.Connect(options{})
	c.Request("tools/call", `{"name":"a__echo","name":"unlisted"}`)
	c.Request("tools/call", `{"name":"unlisted","na\u006de":"a__echo"}`)
	c.MustCall("a__echo", nil)
	harness.Lacks(t, "what the server got", fmt.Sprint(fake.Journal()), "unlisted")
}

func TestAThousandCallsInFlight(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil)
	c := h.Connect(options{})
	ids := make([]string, 1000)
	for i := range ids {
		ids[i] = c.StartCall("a__echo", obj{"text": fmt.Sprint(i), "delay": 500})
	}
	for i, id := range ids {
		harness.Equal(t, "the reply", c.Reply(id).Text(), fmt.Sprint(i))
	}
}

func TestAStoppedServerStaysStoppedForNewSessionsInEveryMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"shared", "per-project", "per-session"} {
		t.Run(mode, func(t *testing.T) {
			h := harness.NewParallel(t)
			fake := harness.OneServer(h, obj{"mode": mode})
			first := h.Connect(options{})
			first.Whoami("a")
			h.MustCtl("stop", "a")
			h.MustCtl("reload")
			later := h.Connect(options{Dir: h.Project("elsewhere")})
			harness.Fails(t, later.Call("a__echo", nil), "mcpctl start a")
			harness.Equal(t, "processes", len(fake.Running()), 0)
			h.MustCtl("start", "a")
			harness.Equal(t, "whether the first session is told of lost state", first.Call("a__echo", nil).Failed(), mode == "per-session")
			first.Whoami("a")
			later.Whoami("a")
		})
	}
}

func TestAShimThatCannotStartADaemonSaysWhy(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil)
	obstacle := h.Write(h.Layout.StateDir, "a file, where the folder should be")
	c := h.Shim(options{Version: harness.Modern})
	harness.Fails(t, c.Request("server/discover", nil), obstacle)
	if err := os.Remove(obstacle); err != nil {
		t.Fatal(err)
	}
	c.Whoami("a")
}
