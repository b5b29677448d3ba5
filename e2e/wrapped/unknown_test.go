//go:build unix

package wrapped

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

const lively = "e2e/wrapped/testdata/lively.cjs"

func (r trial) lively(does ...string) []string {
	harness.Node(r.t)
	return slices.Concat(r.shim, []string{"node", harness.Repo(lively)}, does)
}

func (r trial) has(name string) bool {
	_, err := os.Stat(filepath.Join(r.out, name))
	return err == nil
}

func (r trial) await(name string) {
	harness.Eventually(r.t, "the file "+name, func() bool { return r.has(name) })
}

func (r trial) starts() int { return len(strings.Fields(r.Read("out/starts"))) }

func TestAServerListensBeforeItsFirstCallAndStartsOnceForAClientThatFallsBack(t *testing.T) {
	sameEffects(t, "-32601, You are in s1, as old of 2025-06-18., hello, starts: 1", func(r trial) string {
		c := r.start(append([]string{"CLAUDE_CODE_SESSION_ID=s1"}, r.lively("listens")...), harness.Options{Version: harness.Modern})
		refusal := c.Request("server/discover", nil).Code()
		c.Send(`{"jsonrpc":"2.0","id":"i","method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"old","version":"1"}}}`)
		instructions := c.Reply(`"i"`).Get("result.instructions").Str
		plugin, err := net.Dial("unix", filepath.Join(r.out, "plugin"))
		if err != nil {
			return err.Error()
		}
		defer plugin.Close()
		greeting, _ := io.ReadAll(plugin)
		return fmt.Sprintf("%d, %s, %s, starts: %d", refusal, instructions, greeting, r.starts())
	})
}

func TestAServerFinishesTheIndexThatItBuildsAtItsStart(t *testing.T) {
	sameEffects(t, "v1, starts: 1", func(r trial) string {
		c := r.open(r.lively("indexes"))
		c.Tools()
		r.Write("out/indexed", "yes")
		harness.Eventually(r.t, "the lock to go", func() bool { return !r.has("lock") })
		return fmt.Sprint(c.MustCall("v1", nil), ", starts: ", r.starts())
	})
}

func TestAServerIsHeardBetweenCalls(t *testing.T) {
	sameEffects(t, "an editor has opened true, changes: 1", func(r trial) string {
		c := r.open(r.lively("pushes"))
		c.Tools()
		r.Write("out/editor", "open")
		logged := c.Next("notifications/message").Get("params.data").Str
		c.Next("notifications/tools/list_changed")
		return fmt.Sprint(logged, " ", slices.Contains(c.Tools(), "edit"), ", changes: ", len(c.Received("notifications/tools/list_changed")))
	})
}

func TestAServerListsWhatALoginElsewhereHasAdded(t *testing.T) {
	sameEffects(t, "false true true", func(r trial) string {
		lists := func(c *harness.Client) bool { return slices.Contains(c.Tools(), "deploy") }
		first := r.open(r.lively())
		before := lists(first)
		r.Write("out/login", "deploy")
		return fmt.Sprint(before, lists(r.open(r.lively())), lists(first))
	})
}

func TestEachSessionGetsItsOwnInstructions(t *testing.T) {
	sameEffects(t, "[s1 s2]", func(r trial) string {
		var ids []string
		for _, id := range []string{"s1", "s2"} {
			c := r.open(append([]string{"CLAUDE_CODE_SESSION_ID=" + id}, r.lively()...))
			ids = append(ids, strings.TrimSuffix(strings.Fields(c.Opening.Get("result.instructions").Str)[3], ","))
		}
		return fmt.Sprint(ids)
	})
}

func TestAServerMayAskForRootsBeforeItLists(t *testing.T) {
	sameEffects(t, "true", func(r trial) string {
		c := r.start(r.lively("roots"), harness.Options{Capabilities: `{"roots":{}}`})
		c.Handshake()
		listed := c.Start("tools/list", nil)
		for {
			m := c.WaitFor("a question or the list", func(m harness.Message) bool {
				return m.Method() == "roots/list" || m.Method() == "" && m.ID() == listed
			})
			if m.Method() == "" {
				return fmt.Sprint(slices.Contains(m.Strings("result.tools.#.name"), "v1"))
			}
			c.Answer(m, `{"roots":[]}`)
		}
	})
}

// No process fails before all ten run, so starts that come one after another never end.
func TestTenSessionsLearnOfAFailedStartTogether(t *testing.T) {
	sameEffects(t, "[3 3 3 3 3 3 3 3 3 3]", func(r trial) string {
		var clients []*harness.Client
		for range 10 {
			c := r.start(r.lively("fails"), harness.Options{})
			c.Start("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}`)
			clients = append(clients, c)
		}
		var statuses []int
		for _, c := range clients {
			statuses = append(statuses, c.Wait())
		}
		return fmt.Sprint(statuses)
	})
}

func TestLazyWinsInEveryMode(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	eager, lazy := h.Fake("eager"), h.Fake("lazy")
	h.Servers(harness.Obj{"eager": eager.Entry(harness.Obj{"mode": "per-session", "lazy": false}), "a": harness.Obj{"lazy": true}})
	h.Connect(harness.Options{})
	h.WaitState("eager", "ready")

	for range 2 {
		h.Connect(wrapping(lazy)).Tools()
	}
	h.WaitGone(lazy.Starts()...)
	if len(lazy.Starts()) != 1 || len(eager.Running()) != 1 {
		t.Errorf("the lazy server started as %v, and the other runs as %v", lazy.Starts(), eager.Running())
	}
}
