//go:build unix

package wrapped

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// known runs lively under the name of a server that the table shares, and that keeps no state.
func (r trial) known() []string {
	harness.Node(r.t)
	r.Mkdir("bin")
	return append(slices.Clone(r.shim), r.Script("bin/mcp-server-fetch", "exec node '"+harness.Repo(lively)+"'"))
}

// shared is a command that the user has chosen to share.
func (r trial) shared(command ...string) []string {
	if harness.Node(r.t); r.shim == nil {
		return command
	}
	return slices.Concat(r.shim[:1], []string{"--mode", "shared"}, r.shim[1:], command)
}

// wantsProcesses is for what only the gateway saves.
func (r trial) wantsProcesses(n int) {
	if r.shim != nil {
		harness.Eventually(r.t, fmt.Sprint(n, " processes"), func() bool {
			return len(slices.DeleteFunc(r.Processes(), func(p harness.Running) bool { return !strings.HasPrefix(p.Command, "node ") })) == n
		})
	}
}

func TestANewSessionGetsARotatedToken(t *testing.T) {
	sameEffects(t, "old new", func(r trial) string {
		command := r.shared("node", "--env-file", r.Write("gitlab.env", "TOKEN=old\n"), harness.Repo(lively))
		before := r.open(command).MustCall("token", nil)
		r.Write("gitlab.env", "TOKEN=new\n")
		defer r.wantsProcesses(1)
		return before + " " + r.open(command).MustCall("token", nil)
	})
}

func TestANewSessionOfAKnownServerSeesAnEditedModule(t *testing.T) {
	sameEffects(t, "0 errors, 1 error", func(r trial) string {
		r.Write("out/module", "0 errors")
		command := r.known()
		before := r.open(command).MustCall("found", nil)
		r.Write("out/module", "1 error")
		defer r.wantsProcesses(1)
		return before + ", " + r.open(command).MustCall("found", nil)
	})
}

func TestANewSessionListsAndRunsARebuiltProgram(t *testing.T) {
	sameEffects(t, "v1 true v2", func(r trial) string {
		source, _ := os.ReadFile(harness.Repo(lively))
		command := r.shared("node", r.Write("server.cjs", string(source)))
		before := r.open(command).MustCall("v1", nil)
		r.Write("server.cjs", strings.Replace(string(source), `"v1"`, `"v2"`, 1))
		c := r.open(command)
		defer r.wantsProcesses(1)
		return fmt.Sprint(before, " ", slices.Contains(c.Tools(), "v2"), " ", c.MustCall("v2", nil))
	})
}

func TestARestartedClientJoinsNoHungStart(t *testing.T) {
	sameEffects(t, "v1", func(r trial) string {
		command := r.shared("node", harness.Repo(lively), "connects")
		const hello = `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}`
		hung := r.start(command, harness.Options{})
		hung.Start("initialize", hello)
		r.await("hangs")
		r.Write("out/vpn", "up")
		c := r.start(command, harness.Options{})
		opening := c.Start("initialize", hello)
		hung.Kill()
		c.Reply(opening)
		return c.MustCall("v1", nil)
	})
}

func TestShortSessionsLeaveNoProcess(t *testing.T) {
	sameEffects(t, "5", func(r trial) string {
		for n := range 5 {
			c := r.open(append([]string{fmt.Sprint("ACCOUNT=", n)}, r.shared("node", harness.Repo(lively))...))
			c.MustCall("v1", nil)
			c.Close()
		}
		r.wantsProcesses(0)
		return fmt.Sprint(r.starts())
	})
}

func TestAfterAQuestionNoSessionWaitsForAnother(t *testing.T) {
	for name, command := range map[string]func(trial) []string{
		"shared by the table": trial.known, "shared by the user": func(r trial) []string { return r.shared("node", harness.Repo(lively)) },
	} {
		t.Run(name, func(t *testing.T) {
			sameEffects(t, "accept v1 done released", func(r trial) string {
				argv, options := command(r), harness.Options{Capabilities: `{"elicitation":{}}`}
				a, b := r.start(argv, options), r.start(argv, options)
				a.Handshake()
				b.Handshake()
				asking := a.StartCall("ask", nil)
				question := a.Next("elicitation/create")
				// A question that nobody has answered holds nobody up.
				b.MustCall("v1", nil)
				a.Answer(question, `{"action":"accept"}`)
				answer := a.Reply(asking).Text()
				if r.shim != nil && !slices.Contains(argv, "--mode") {
					r.WaitStatus("a process for each", func(s harness.Status) bool {
						all := s.Instances("probe")
						return len(all) == 2 && all[0].Mode == "per-session" && all[1].Mode == "per-session"
					})
				}
				waiting := a.StartCall("wait", nil)
				r.await("waits")
				return strings.Join([]string{answer, b.MustCall("v1", nil), a.MustCall("release", nil), a.Reply(waiting).Text()}, " ")
			})
		})
	}
}

func TestAServerThatHasAskedStaysPerSessionUntilItsProgramChanges(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	r := trial{Home: h, t: t, out: h.Mkdir("out"), shim: []string{harness.Bin(t, "mcpmux"), "--name", "probe", "--"}}
	h.Env = append(h.Env, "OUT="+r.out)
	argv := r.known()
	wantsMode := func(mode string) {
		t.Helper()
		c := r.open(argv)
		c.Tools()
		h.WaitStatus(mode, func(s harness.Status) bool { return s.Server("probe").GetMode() == mode })
		c.Close()
		h.MustCtl("stop")
	}
	c := r.open(argv)
	c.Call("ask", nil)
	h.WaitStatus("per-session", func(s harness.Status) bool { return s.Server("probe").GetMode() == "per-session" })
	c.Close()
	h.MustCtl("stop")
	wantsMode("per-session")
	h.Script("bin/mcp-server-fetch", "# rebuilt\nexec node '"+harness.Repo(lively)+"'")
	wantsMode("shared")
}

func TestWhatASharedServerIsToldIsTrueOfEachClient(t *testing.T) {
	sameEffects(t, "[press Submit in the form false written false written true]", func(r trial) string {
		var got []string
		for _, capabilities := range []string{`{"extensions":{"io.modelcontextprotocol/ui":{}}}`, `{}`, `{"elicitation":{}}`} {
			c := r.start(r.shared("node", harness.Repo(lively)), harness.Options{Capabilities: capabilities})
			c.Handshake()
			got = append(got, c.MustCall("write", nil), c.MustCall("elicits", nil))
		}
		return fmt.Sprint(got)
	})
}
